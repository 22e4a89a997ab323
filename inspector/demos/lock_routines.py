"""Finds the routines that take and release a user's lock: functions, methods or macros, by their names."""

import re
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

from inspector.frontend.symbols import Function, Record, TemplateParameter, Variable
from inspector.frontend.unit import TranslationUnit
from inspector.frontend.user_macros import MacroDefinition, macro_definitions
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


class Routine(NamedTuple):
    definition: Function | MacroDefinition
    line: int

    @property
    def name(self) -> str:
        return self.definition.name

    @property
    def function(self) -> Function | None:
        return self.definition if isinstance(self.definition, Function) else None

    @property
    def owner(self) -> Record | None:
        """The struct or class that it is a method of."""
        return self.function.owner if self.function else None


class LockRoutines(NamedTuple):
    #: With no `release`, it takes the section as a callable.
    enter: Routine
    release: Routine | None
    init: Routine | None


def find_routines(unit: TranslationUnit) -> LockRoutines:
    found: dict[Purpose, list[Routine]] = {purpose: [] for purpose in _PURPOSES}
    routines = _routines(unit)
    for routine in routines:
        if purpose := next((key for key, names in _PURPOSES.items() if names.search(_words(routine))), None):
            found[purpose].append(routine)
    runner = next((one for one in found["run"] if _takes_callable(unit, one)), None)
    if runner:
        return LockRoutines(runner, None, _partner(runner, found["init"]))
    if not (found["acquire"] and found["release"]):
        lacking = " or ".join(name for name in ("acquire", "release") if not found[name])
        names = ", ".join(list(dict.fromkeys(routine.name for routine in routines))[:8])
        has = f"It has {names}." if names else "It has no function besides kernels."
        raise InspectorError(
            f"{unit.source.name} has no function to {lacking} a lock. {has} "
            f"Write {_EXAMPLES[unit.target.api]}, on a word that starts at zero. "
            "They may also be called lock and unlock."
        )
    enter = _outermost(found["acquire"])[0]
    release = _partner(enter, _outermost(found["release"])) or found["release"][0]
    return LockRoutines(enter, release, _partner(enter, found["init"]))


def _takes_callable(unit: TranslationUnit, routine: Routine) -> bool:
    return any(is_callable(unit, each) for each in (routine.function.parameters if routine.function else ()))


def is_callable(unit: TranslationUnit, parameter: Variable) -> bool:
    """Its type is one of the function's own template parameters, and it is not a pointer."""
    type, function = unit.type_of(parameter), unit.function_at(parameter.syntax)
    of_class = function.owner.template_parameters if function and function.owner else ()
    return isinstance(type.symbol, TemplateParameter) and type.symbol not in of_class and not type.depth


def _routines(unit: TranslationUnit) -> list[Routine]:
    lines = unit.source_map.lines(unit.source.name)
    functions = [
        Routine(function, function.syntax.span.line)
        for function in unit.functions
        if not function.is_kernel
        and not (function.owner and function.name.lstrip("~") == function.owner.name)
    ]
    macros = (macro for macro in macro_definitions(unit.source.text) if macro.parameters is not None)
    return [*functions, *(Routine(macro, lines.position(macro.offset)[0]) for macro in macros)]


def _words(routine: Routine) -> str:
    return " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", routine.name)).lower()


def _outermost(routines: list[Routine]) -> list[Routine]:
    """The likeliest first: one that no other calls, with a plain name, that waits, and a function."""
    called = {
        call.name
        for routine in routines
        for call in (routine.function.syntax.find("call") if routine.function else ())
        if call.name != routine.name
    }

    def rank(routine: Routine) -> tuple[bool, ...]:
        words = _words(routine)
        is_plain = words in ("acquire", "release", "lock", "unlock")
        is_named = bool(re.search(r"(^| )(acquire|release)( |$)|lock$", words))
        return routine.function is None, routine.name in called, not is_plain, not is_named, "try" in words

    return sorted(routines, key=rank)


def _partner(routine: Routine, candidates: list[Routine]) -> Routine | None:
    """`ticket_unlock` for `ticket_lock`, and a method for a method of the same class."""

    def stem(one: Routine) -> str:
        return re.sub(r"ac?quire|release|(un)?lock|init\w*|try| ", "", _words(one))

    fellows = [candidate for candidate in candidates if candidate.owner == routine.owner]
    return max(fellows, key=lambda one: SequenceMatcher(None, stem(routine), stem(one)).ratio(), default=None)
