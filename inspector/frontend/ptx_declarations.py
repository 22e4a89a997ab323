"""C declarations for the kernels of a PTX file, so that it can be built and launched like any source."""

import re

from inspector.binaries.demangle import base_name, demangle, signature
from inspector.frontend.lexical import Lines, split_arguments, without_comments, words_in
from inspector.frontend.types import is_built_in

_ENTRY = re.compile(r"\.entry\s+([\w$]+)\s*(?:\(([^)]*)\))?")
_PARAMETER = re.compile(
    r"\.param\s+(?:\.align\s+\d+\s+)?\.(\w+)\s+((?:\.\w+\s+|\d+\s+)*)([\w$]+)(?:\[(\d+)\])?"
)
_GLOBAL_ACCESS = re.compile(r"\b(?:ld|st|atom|red)\.global[\w.:]*\.([busf]\d+)\s")
_SCALARS = {
    "f32": "float",
    "f64": "double",
    "f16": "half",
    "8": "char",
    "16": "short",
    "32": "int",
    "64": "long long",
}


def declarations_of(ptx: str) -> str:
    """Each kernel is declared, with an empty body, on the line of its `.entry`."""
    code, lines = without_comments(ptx), Lines(ptx)
    entries = list(_ENTRY.finditer(code))
    declared = [""] * len(lines.starts)
    for entry, following in zip(entries, [*entries[1:], None], strict=False):
        body = code[entry.end() : following.start() if following else len(code)]
        name, parameters = demangle(entry[1]), _PARAMETER.findall(entry[2] or "")
        mangled = split_arguments(signature(entry[1])[len(name) + 1 : -1])
        mangled = mangled if len(mangled) == len(parameters) else [""] * len(parameters)
        listed = (
            f"{written if _is_plain(written) else _type_of(parameter, body)} arg{index}"
            for index, (written, parameter) in enumerate(zip(mangled, parameters, strict=True))
        )
        declared[lines.position(entry.start())[0] - 1] += (
            f"__global__ void {base_name(name)}({', '.join(listed)}) {{}}"
        )
    return "\n".join(declared)


def _is_plain(type: str) -> bool:
    words = words_in(type) - {"const", "volatile", "restrict"}
    return bool(words) and all(map(is_built_in, words))


def _type_of(parameter: tuple[str, str, str, str], body: str) -> str:
    """An `extern "C"` kernel's symbol has no types, so they come from how the code uses each parameter."""
    kind, attributes, name, length = parameter
    if length:
        return f"struct {{ unsigned char bytes[{length}]; }}"
    loaded = re.search(rf"ld\.param\.\w+\s+(%\w+),\s*\[{re.escape(name)}\]", body)
    if ".ptr" in attributes or (loaded and re.search(rf"cvta\.to\.global\.\w+\s+%\w+,\s*{loaded[1]};", body)):
        accessed = set(map(_scalar, _GLOBAL_ACCESS.findall(body)))
        return f"{accessed.pop() if len(accessed) == 1 else 'void'} *"
    return _scalar(kind)


def _scalar(kind: str) -> str:
    return _SCALARS.get(kind) or _SCALARS.get(kind[1:], "void")
