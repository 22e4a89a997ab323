"""What compilers' messages are about. Whatever must tell one kind of message from another asks here."""

import re
from typing import Literal

Topic = Literal[
    "undeclared",
    "undefined",
    "no-member",
    "no-overload",
    "deprecated-function",
    "about-a-call",
    "missing-header",
    "unused",
    "syntax",
    "expected",
    "closing-brace",
    "needs-mask",
    "summary",
    "noise",
    "host-function-in-nvrtc",
    "host-variable-in-nvrtc",
    "launch-in-kernel",
    "beyond-nvrtc",
    "needs-host-code",
    "depends-on-driver",
]


def _any_of(*wordings: str) -> str:
    """NAME stands for a name in any quotes or none. PoCL's messages put `_cl_` before it."""
    name = r"""["'`]?(?:_cl_)?([A-Za-z_][\w:]{0,200})(?:\([^()"'\n]{0,300}\))?["'`]?"""
    return "|".join(rf"(?:{wording.replace('NAME', name)})" for wording in wordings)


#: A pattern's one group, where it has any, is the name or the header that the message is about.
WORDINGS: dict[Topic, str] = {
    "undeclared": _any_of(
        r"[Ii]dentifier NAME is undefined",
        r"implicit declaration of function NAME(?: is invalid in \w+)?",
        r"(?:use of undeclared identifier|unknown type name|call to undeclared function) NAME",
        r"[Uu]nresolved extern function NAME",
        r"function NAME declared implicitly",
        r"use of (?:type|declaration) NAME(?: \(.{0,80}\))? requires \w+",
        r"(?<![\w:])NAME (?:was not declared in this scope|is not a template)",
        r"(?<![\w:])NAME ?: (?:identifier not found|undeclared identifier)",
        r"(?:namespace \"[\w:]+|class \"cooperative_groups::[^\"\n]{1,300})\" has no member NAME",
    ),
    # NVIDIA's own words for an undeclared name, on the host as well as on the device.
    "undefined": r'^identifier "(\w+)" is undefined$',
    "no-member": r'has no member "(\w+)"',
    "no-overload": _any_of(
        r"no instance of (?:overloaded function|function template) NAME matches the argument list",
        r"no matching function for call to NAME",
        r"call to NAME is ambiguous",
    ),
    "deprecated-function": _any_of(r"function NAME was declared deprecated"),
    # These do not say which function was called.
    "about-a-call": r"too (?:few|many) arguments|incompatible (?:with parameter|pointer)|conversion|passing",
    "missing-header": r"""[Cc]an(?:not|'t) open (?:source|include) file:? ["']([^"']+)|^(.+): No such file"""
    r"|'([^']+)' file not found",
    "unused": r'"(?:.*::)?(\w+).*(?:declared but never referenced'
    r"|set but never used|referenced but not defined)$",
    "syntax": r"\bexpected\b|extraneous closing",
    "expected": r"expected",
    "closing-brace": r"\}",
    "needs-mask": r"without '\.sync' is deprecated|\(\) is deprecated in favor of __\w+_sync",
    "summary": r"^Ptx assembly aborted",
    # Recursion has a finding of its own, and the rest come of options that we add.
    "noise": r"Stack size for entry function|Support for offline compilation"
    r"|incompatible redefinition for option|overriding global option|is being ignored due to overriding",
    "host-function-in-nvrtc": r"host functions are not allowed in JIT mode",
    "host-variable-in-nvrtc": r"host variables are not allowed in JIT mode",
    "launch-in-kernel": r"^device-side kernel launch",
    "beyond-nvrtc": r"cannot open source file|device-side kernel launch|--extended-lambda|in NVRTC",
    # These can come of leaving the host's code and library out, and not of the source.
    "needs-host-code": r'^namespace "\S+" has no member|JIT mode|incomplete type|not a template'
    r"|not a type name"
    r"|#error|must be a (?:class or )?namespace|no instance of .*(?:std|thrust|cub)::|not a class or struct"
    r"|more than one instance|no default constructor|already been (?:defined|declared)|invalid redeclaration",
    # Another compiler may give these for OpenCL that the device's own accepts.
    "depends-on-driver": r"extension|\bhalf|\bdouble|implicit declaration"
    r"|undeclared identifier '(?:atom|sub_group|work_group|memory_|intel_|amd_)"
    r"|no matching function|ambiguous|unknown type name 'atomic|\basm\b|constraint|not support|build option"
    r"|unknown argument|refused the build|Cannot find symbol",
}
_ARGUMENT_TYPES = r"argument types are: ?\(([^\n]{0,400}?)\)(?![\w,)\[])"
_OF_THE_MACHINE = (
    r"^\S.*(?:No such file or directory|[Cc]annot open (?:include|source) file|' file not found"
    r"|unsupported (?:GNU|clang|Microsoft Visual Studio) version|unrecognized command.line option).*"
    r"|^nvcc fatal.*"
)


def topics_of(message: str) -> dict[Topic, str]:
    """Each with the name that the message gives for it, or with ""."""
    matches = {topic: re.search(pattern, message) for topic, pattern in WORDINGS.items()}
    return {
        topic: match[match.lastindex].rstrip(":") if match.lastindex else ""
        for topic, match in matches.items()
        if match
    }


def argument_types(details: str) -> list[str]:
    """From the text under a message, where NVRTC and nvcc list the types of a call's arguments."""
    listed = re.search(_ARGUMENT_TYPES, details)
    return re.sub(r"<[^<>]*>", "", listed[1]).split(",") if listed else []


def is_about_halves(message: str, details: list[str]) -> bool:
    return bool(re.search(r"half|bfloat16", " ".join([message, *details])))


def machine_problem(log: str) -> str | None:
    """The line of nvcc's log that says a header or the host's compiler is missing, or does not suit it."""
    found = re.search(_OF_THE_MACHINE, log, re.MULTILINE)
    return found[0] if found else None


def ended_early(log: str) -> bool:
    """nvcc stopped at a fatal error, and so did not read the whole file."""
    return "fatal" in log
