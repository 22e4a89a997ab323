"""Text that remembers which part of the host file each of its characters came from."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable
from itertools import accumulate

from msgspec.structs import replace

from inspector.model.source import Quoting, Stretch


class TracedText:
    def __init__(self, stretches: Iterable[Stretch] = ()) -> None:
        self.stretches = [stretch for stretch in stretches if stretch.text]
        self.text = "".join(stretch.text for stretch in self.stretches)
        self._offsets = [0, *accumulate(len(stretch.text) for stretch in self.stretches)]

    @classmethod
    def of_file(cls, text: str) -> "TracedText":
        return cls([Stretch(text, 0, len(text))])

    @classmethod
    def joined(cls, parts: Iterable["TracedText"]) -> "TracedText":
        return cls(stretch for part in parts for stretch in part.stretches)

    def part(self, start: int, end: int) -> "TracedText":
        first = max(bisect_right(self._offsets, start) - 1, 0)
        kept = []
        for index in range(first, len(self.stretches)):
            stretch, offset = self.stretches[index], self._offsets[index]
            if offset >= end:
                break
            begins, ends = max(start - offset, 0), min(end - offset, len(stretch.text))
            cut = replace(stretch, text=stretch.text[begins:ends])
            is_copy = stretch.is_copy
            kept.append(
                replace(cut, start=stretch.start + begins, end=stretch.start + ends) if is_copy else cut
            )
        return TracedText(kept)

    def origin(self, offset: int) -> int:
        """Where the character at an offset was written. The end of the text gives the end of its origin."""
        found = self.part(offset, offset + 1).stretches
        return found[0].start if found else self.stretches[-1].end

    def standing_for(self, text: str, *, is_substitution: bool = False) -> "TracedText":
        """Another text that has this one's place in the file, as a newline has the place of its `\\n`."""
        first, last = self.stretches[0], self.stretches[-1]
        is_fixed = is_substitution or first.is_substitution
        return TracedText([Stretch(text, first.start, last.end, first.quoting, is_fixed)])

    def substituted(
        self, pattern: re.Pattern[str], replacement: Callable[[re.Match[str], "TracedText"], "TracedText"]
    ) -> "TracedText":
        """`replacement` is given each match, and the part of this text that it covers."""
        parts, copied = [], 0
        for match in pattern.finditer(self.text):
            parts += [self.part(copied, match.start()), replacement(match, self.part(*match.span()))]
            copied = match.end()
        return TracedText.joined([*parts, self.part(copied, len(self.text))])

    def quoted(self, quoting: Quoting) -> "TracedText":
        """Notes one more way in which text must be escaped before it is put here."""
        return TracedText(replace(each, quoting=(quoting, *each.quoting)) for each in self.stretches)
