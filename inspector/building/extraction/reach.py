"""Which of a program's declarations its device code needs, found by following names."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

import regex

from inspector.building.extraction import host_library
from inspector.frontend.lexical import words_in
from inspector.frontend.unexpanded import Declaration, UnexpandedProgram

_NAMESPACE = regex.compile(r"\bnamespace\s+([\w:]+)\s*[{=]")
_DEVICE_NAMESPACES = {"cooperative_groups", "nvcuda", "wmma", "cuda", "std", "thrust", "cub", "experimental"}
_DEVICE_NAMESPACES |= {"at", "c10", "torch", "native"}
_ASSERTION_WORDS = {"static_assert", "sizeof", "alignof", "true", "false", "int", "float", "double", "char"}
_STRAY_WORDS = re.compile(r"[a-z][a-z0-9_ ]*;")
_CALLED = re.compile(r"\b(\w+)\s*[(<]")
_MACRO_CALL = re.compile(r"\s*(\w+)\s*(?:\(|;|$)")


def with_members(found: Iterable[Declaration]) -> Iterator[Declaration]:
    for declaration in found:
        yield declaration
        yield from with_members(declaration.members)


def needed_code(found: Declaration) -> str:
    """Of a host function, only the signature can ever be kept."""
    return found.code[: found.body - found.start] if found.side == "host" and found.body else found.code


def has_host_code(program: UnexpandedProgram) -> bool:
    """A constant outside any function counts: it lives on the host, and only nvcc holds code to that."""
    declared = (found for listed in program.declarations.values() for found in with_members(listed))
    return any(found.side == "host" or found.is_host_constant for found in declared)


class Reach:
    def __init__(self, program: UnexpandedProgram) -> None:
        files, macros = program.files, program.macros
        self.macros, self.by_file = macros, program.declarations
        self.top = [found for listed in self.by_file.values() for found in listed]
        self._namespaces = _DEVICE_NAMESPACES.union(
            macros.uses, *(name.split("::") for text in files.values() for name in _NAMESPACE.findall(text))
        )
        self._by_name: dict[str, list[Declaration]] = defaultdict(list)
        for found in self.top:
            if self._is_macro_call(found):
                # What it declares cannot be seen, so it answers to the words that it is given.
                names = (
                    found.uses - macros.uses.keys() - {"int", "float", "double", "unsigned", "char", "bool"}
                )
            else:
                names = found.names if found.side in ("device", "constexpr", "both", "unread") else set()
            for name in names:
                self._by_name[name].append(found)

    def with_macros(self, words: set[str]) -> set[str]:
        """The words, and those of the macros among them."""
        result, pending = set(words), list(words & self.macros.uses.keys())
        while pending:
            new = self.macros.uses[pending.pop()] - result
            result |= new
            pending += new & self.macros.uses.keys()
        return result

    def device_code(self) -> set[Declaration]:
        kept = self._closure(self._roots(), set())
        return self._closure(self._dependents(kept), kept)

    def borrowed_by(self, code: str, kept: set[Declaration]) -> set[Declaration]:
        """What else `code` names. It may call host functions, of which it needs only the signatures."""
        called = set(_CALLED.findall(code))
        words = words_in(code)
        free = [found for found in self.top if _can_be_borrowed(found, called)]
        reached = self._closure([*free, *(d for word in words for d in self._by_name.get(word, ()))], kept)
        methods = [
            member
            for found in reached
            for member in found.members
            if _can_be_borrowed(member, called | ({"operator"} if found not in kept else set()))
            and (found in kept or member.names.isdisjoint(found.names))
        ]
        reached = self._closure(methods, reached)
        return {found for found in reached - kept if _is_served(found, host_library.has_stand_in)}

    def _is_macro_call(self, found: Declaration) -> bool:
        call = _MACRO_CALL.match(found.code)
        return call is not None and call[1] in self.macros.uses and found.body is None

    def _roots(self) -> Iterator[Declaration]:
        for listed in self.by_file.values():
            has_host_function = any(found.side == "host" and found.body for found in with_members(listed))
            for found in listed:
                # In a file of kernels alone, what cannot be read is a mistake for the compiler to report.
                is_mistake = found.side == "unread" and (
                    not has_host_function or _STRAY_WORDS.fullmatch(found.code)
                )
                if (is_mistake and not self._is_macro_call(found)) or self._is_root(found):
                    yield found

    def _is_root(self, found: Declaration) -> bool:
        """Device code is built even where no kernel calls it, unless it needs the host's library."""
        parts = [part for part in with_members([found]) if part.side != "host"]
        return any(part.side == "device" for part in parts) and (
            "__global__" in self.with_macros(found.uses)
            or all(_is_served(part, host_library.serves_device_code) for part in parts)
        )

    def _dependents(self, kept: set[Declaration]) -> Iterator[Declaration]:
        """Assertions, operators, instantiations and `using namespace`, where what they name stays."""
        present = {name for found in kept for name in found.names}
        absent = {name for found in self.top for name in found.names} - present
        for found in self.top:
            if found.side == "using":
                if found.uses - {"using", "namespace"} <= self._namespaces:
                    yield found
            elif "static_assert" in found.uses and found.side == "assertion":
                if self.with_macros(found.uses) <= present | self.macros.uses.keys() | _ASSERTION_WORDS:
                    yield found
            elif found.side == "assertion" or (found.side == "constexpr" and "operator" in found.uses):
                is_known = found.uses.isdisjoint(absent) and (
                    found.side == "constexpr" or found.names <= present
                )
                if is_known and _is_served(found, host_library.serves_device_code):
                    yield found

    def _closure(self, roots: Iterable[Declaration], kept: set[Declaration]) -> set[Declaration]:
        """`kept`, the roots, and all that the roots name."""
        kept, pending = set(kept), list(roots)
        seen: set[str] = set()
        while pending:
            found = pending.pop()
            if found not in kept:
                kept.add(found)
                used = words_in(needed_code(found)) if found.side == "host" else found.uses
                words = self.with_macros(used - seen) - seen
                seen |= words
                pending += [provider for word in words for provider in self._by_name.get(word, ())]
                pending += [member for member in found.members if member.side != "host"]
        return kept


def _is_served(found: Declaration, serves: host_library.Test) -> bool:
    return all(serves(*name) for name in host_library.library_names(needed_code(found)))


def _can_be_borrowed(found: Declaration, called: set[str]) -> bool:
    """A member that is defined outside its class is borrowed through its declaration inside."""
    if found.side != "host" or not found.is_function or "~" in (signature := needed_code(found)):
        return False
    is_called = not found.names.isdisjoint(called) or (
        "operator" in called and "operator" in words_in(signature)
    )
    return is_called and not re.search(r"(?<!\bstd)::\s*(?:operator\b[^(]*|\w+)\s*\(", signature)
