"""Finds the routines that take and release a user's lock: functions, methods or macros, by their names."""

import re
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

from tree_sitter import Node

from inspector.frontend import walk
from inspector.frontend.parse import Parsed
from inspector.model.errors import InspectorError

Purpose = Literal["run", "init", "release", "acquire"]

#: In the order in which they are tried, because `lock_release` and `init_lock` have "lock" in them too.
_PURPOSES: dict[Purpose, re.Pattern[str]] = {
    "run": re.compile(r"^(run|with lock|locked|run locked|critical( section)?|synchroni[sz]ed?)$"),
    "init": re.compile(r"\binit"),
    "release": re.compile(r"release|unlock|\b(leave|exit|drop|give|signal|post)\b|^free \w+$"),
    "acquire": re.compile(r"ac?quire|(?<![bc])lock(?!ed)|\b(enter|take|grab|wait)\b|^get (mutex|sem)"),
}
_EXAMPLES = {
    "cuda": "__device__ void acquire(int *lock) and __device__ void release(int *lock)",
    "opencl": "void acquire(volatile __global int *lock) and void release(volatile __global int *lock)",
}
LOOPS = ("while_statement", "do_statement", "for_statement", "goto_statement")
CLASSES = ("struct_specifier", "class_specifier")


class Routine(NamedTuple):
    name: str
    node: Node
    #: The struct or class that it is a method of.
    owner: Node | None

    @property
    def is_macro(self) -> bool:
        return self.node.type == "preproc_function_def"


class LockRoutines(NamedTuple):
    #: With no `release`, it takes the section as a callable.
    enter: Routine
    release: Routine | None
    init: Routine | None


def find_routines(parsed: Parsed, file: str) -> LockRoutines:
    found: dict[Purpose, list[Routine]] = {purpose: [] for purpose in _PURPOSES}
    routines = _routines(parsed)
    for routine in routines:
        if purpose := next((key for key, names in _PURPOSES.items() if names.search(_words(routine))), None):
            found[purpose].append(routine)
    runner = next((one for one in found["run"] if not one.is_macro and takes_callable(parsed, one)), None)
    if runner:
        return LockRoutines(runner, None, _partner(runner, found["init"]))
    if not (found["acquire"] and found["release"]):
        lacking = " or ".join(name for name in ("acquire", "release") if not found[name])
        names = ", ".join(list(dict.fromkeys(routine.name for routine in routines))[:8])
        has = f"It has {names}." if names else "It has no function besides kernels."
        raise InspectorError(
            f"{file} has no function to {lacking} a lock. {has} "
            f"Write {_EXAMPLES[parsed.api]}, on a word that starts at zero. "
            "They may also be called lock and unlock."
        )
    enter = _outermost(parsed, found["acquire"])[0]
    release = _partner(enter, _outermost(parsed, found["release"])) or found["release"][0]
    return LockRoutines(enter, release, _partner(enter, found["init"]))


def takes_callable(parsed: Parsed, routine: Routine) -> bool:
    return any(is_callable(parsed, routine, parameter) for parameter in walk.parameters(routine.node))


def is_callable(parsed: Parsed, routine: Routine, parameter: Node) -> bool:
    """Its type is one of the function's own template parameters, and it is not a pointer."""
    is_pointer = any(layer.type == "pointer_declarator" for layer in walk.declarators(parameter))
    return not is_pointer and parsed.text_of(parameter.child_by_field_name("type")) in template_types(
        parsed, routine
    )


def template_types(parsed: Parsed, routine: Routine) -> set[str]:
    template = routine.node.parent
    listed = (
        template.child_by_field_name("parameters")
        if template and template.type == "template_declaration"
        else None
    )
    names = (next(walk.descendants(one, "type_identifier"), None) for one in walk.operands(listed))
    return {parsed.text_of(name) for name in names if name}


def class_named(parsed: Parsed, name: str) -> Node | None:
    """The definition of a struct or class, by its own name or that of the typedef around it."""
    for node in walk.descendants(parsed.root, *CLASSES):
        if node.child_by_field_name("body") and name == class_name(parsed, node):
            return node
    return None


def class_name(parsed: Parsed, node: Node) -> str:
    if node.parent and node.parent.type == "type_definition":
        return parsed.text_of(walk.declared_name(node.parent))
    return parsed.text_of(node.child_by_field_name("name"))


def _routines(parsed: Parsed) -> list[Routine]:
    routines = []
    for node in walk.functions(parsed):
        *scope, name = parsed.text_of(walk.declared_name(node)).split("::")
        owner = class_named(parsed, scope[-1].strip()) if scope else walk.enclosing(node, *CLASSES)
        is_structor = owner and name.lstrip("~") == class_name(parsed, owner)
        if name and not is_structor and not walk.is_kernel(parsed, node):
            routines.append(Routine(name.strip(), node, owner))
    for node in walk.descendants(parsed.root, "preproc_function_def"):
        routines.append(Routine(parsed.text_of(node.child_by_field_name("name")), node, None))
    return routines


def _words(routine: Routine) -> str:
    return " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", routine.name)).lower()


def _outermost(parsed: Parsed, routines: list[Routine]) -> list[Routine]:
    """The likeliest first: one that no other calls, with a plain name, that waits, and a function."""
    called = {
        walk.callee_name(parsed, call)
        for routine in routines
        for call in walk.descendants(routine.node, "call_expression")
        if walk.callee_name(parsed, call) != routine.name
    }

    def rank(routine: Routine) -> tuple[bool, ...]:
        words = _words(routine)
        is_plain = words in ("acquire", "release", "lock", "unlock")
        is_named = bool(re.search(r"(^| )(acquire|release)( |$)|lock$", words))
        return routine.is_macro, routine.name in called, not is_plain, not is_named, "try" in words

    return sorted(routines, key=rank)


def _partner(routine: Routine, candidates: list[Routine]) -> Routine | None:
    """`ticket_unlock` for `ticket_lock`, and a method for a method of the same class."""

    def stem(one: Routine) -> str:
        return re.sub(r"ac?quire|release|(un)?lock|init\w*|try| ", "", _words(one))

    fellows = [candidate for candidate in candidates if candidate.owner == routine.owner]
    return max(fellows, key=lambda one: SequenceMatcher(None, stem(routine), stem(one)).ratio(), default=None)
