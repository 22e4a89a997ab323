"""The names of common cards, and how to tell them in whatever spelling they come."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from inspector.hardware.properties.tables import read_rows

CardKey = tuple[str, ...]

#: The key is how the names of that maker's architectures begin.
_BRANDS_BY_MAKER = {
    "sm_": {"nvidia", "geforce", "quadro", "tesla"},
    "gfx": {"amd", "ati", "radeon", "instinct"},
    "intel": {"intel"},
}
_BRANDS = set().union(*_BRANDS_BY_MAKER.values())
_FILLERS = _BRANDS | {"graphics", "gpu", "generation", "edition", "card", "for", "opencl", "sxm"}
_SYNONYMS = {"laptop": "mobile"}
#: People leave these out: "1080 Ti", "4090".
_SERIES = {"gtx", "gt", "rtx", "rx", "arc", "jetson", "apple"}
_MARKS = re.compile(r"\((?:r|tm)\)|[®™]|['’]s\b|\b\d{1,3} ?gb\b|\b(?:sxm|hbm)\d\w?\b", re.IGNORECASE)
_ALIASES = {"intel cpu": ("cpu", "runtime"), "intel:cpu": ("cpu", "runtime")}
#: A Tesla K40c and a K40m are one chip with different coolers.
_COOLING = re.compile(r"(?:(?<=\bk[24]0)|(?<=\bk20x))[cmsdt]\b")
#: It stays apart from the same letter after a number: a Quadro M2000 is a Maxwell, and a 2000M a Fermi.
_LEADING_LETTER = re.compile(r"(?<![a-z\d])[a-z](?=[ -]?\d)|(?<=rtx)a(?=\d)|(?<=quadro)[a-z](?=\d)")
_MOST_WORDS = 7
_OWNING = re.compile(r"\b(?:my|(?:card|gpu) is an?)$", re.IGNORECASE)
_RUNNING_ON = re.compile(r"\b(?:on|have|using|with) an?$", re.IGNORECASE)
_COUNTED = {"threads", "blocks", "elements", "bytes", "lines", "items", "points", "x", "by"}


class Card(NamedTuple):
    name: str
    #: Or the name of a driver whose devices have no architecture that we know: "intel-cpu".
    architecture: str
    compute_units: int | None
    #: A rare card is found by its name, but left out of lists.
    rare: bool = False


def key_of(name: str) -> CardKey:
    """The same for "NVIDIA GeForce GTX 750 Ti", "gtx750ti" and "750 Ti GTX"."""
    plain = _COOLING.sub("", _MARKS.sub(" ", name).lower())
    parts = re.findall(r"[A-Z]|[a-z]+|\d+|\+", _LEADING_LETTER.sub(lambda letter: letter[0].upper(), plain))
    return tuple(sorted(_SYNONYMS.get(part, part) for part in parts if part not in _FILLERS))


@cache
def cards() -> dict[CardKey, Card]:
    rows = read_rows("catalogue", "cards.txt")
    return {
        key_of(name): Card(name, target, int(units) if units else None, section == "Rare")
        for section, (name, target, units) in rows
    }


def find_card(name: str) -> Card | None:
    key = key_of(name)
    for spelling in (key, tuple(part for part in key if part != "pcie"), _ALIASES.get(name.lower().strip())):
        if spelling and spelling in cards() and _fits_brand(cards()[spelling], name):
            return cards()[spelling]
    longer = [card for series in _SERIES if (card := cards().get(tuple(sorted((*key, series)))))]
    longer = [card for card in longer if _fits_brand(card, name)]
    # A lone "3" or "280" is more likely a slip than a card.
    return longer[0] if len(longer) == 1 and (len(key) > 1 or len("".join(key)) > 3) else None


def _fits_brand(card: Card, name: str) -> bool:
    """A Radeon 610M is no GeForce 610M, and "NVIDIA 4000" is no Quadro 4000."""
    named = _BRANDS.intersection(re.findall(r"[a-z]+", name.lower()))
    if "".join(key_of(card.name)).isdigit():
        return card.name.split()[0].lower() in named
    own = [brands for start, brands in _BRANDS_BY_MAKER.items() if card.architecture.startswith(start)]
    return not named or any(named & brands for brands in own)


def cards_in(text: str) -> list[Card]:
    """Finds cards in the order of their mention. The longest name wins: a GTX 750 Ti is not a GTX 750."""
    found: dict[Card, None] = {}
    for line in re.split(r"[\n,;/()\[\]\"<>=*&|]|\. ", _MARKS.sub(" ", text)):
        found |= dict.fromkeys(_cards_among(re.findall(r"[A-Za-z0-9]+\+?", line)))
    return list(found)


@cache
def _models() -> set[str]:
    """Gives the model numbers, which every mention of a card must contain."""
    numbers = {part for key in cards() for part in key if part.isdigit()}
    return numbers | {"titan", "vii", "fury", "nano", "xavier", "orin", "xe", "runtime"}


def _cards_among(words: list[str]) -> Iterator[Card]:
    parts = [key_of(word) if len(word) < 20 else ("?",) for word in words]
    end = 0
    for anchor in range(len(words)):
        if anchor < end or _models().isdisjoint(parts[anchor]):
            continue
        best = _owned(words, anchor)
        for start in range(max(end, anchor - 4), anchor + 1):
            for stop in range(anchor + 1, min(len(words), start + _MOST_WORDS) + 1):
                key = tuple(sorted(part for word in parts[start:stop] for part in word))
                if key in cards() and (not best or len(key) > best[0]) and _is_a_name(words[start:stop], key):
                    best = len(key), cards()[key], stop
        if best:
            _, card, end = best
            yield card


def _owned(words: list[str], at: int) -> tuple[int, Card, int] | None:
    """ "my 4090", "card is a 1080ti" and "on a T4" name cards, though "a 4090" or "t4" alone need not."""
    before, after = " ".join(words[max(at - 3, 0) : at]), "".join(words[at + 1 : at + 2]).lower()
    name = words[at : at + 1 + (after in ("ti", "super"))]
    if "".join(name).isdigit():
        meant = _OWNING.search(before) and after not in _COUNTED
    else:
        meant = (_OWNING.search(before) or _RUNNING_ON.search(before)) and not name[0][0].islower()
    card = find_card(" ".join(name)) if meant else None
    return (0, card, at + len(name)) if card and not card.rare else None


def _is_a_name(words: list[str], key: CardKey) -> bool:
    """ "a 100", "t4" and "L4" are ordinary prose and code, unless a brand or "GPU" stands beside them."""
    if not _fits_brand(cards()[key], " ".join(words)):
        return False
    if any(len(part) > 1 and part.isalpha() for part in key):
        return True
    model = [word for word in words if word.lower() not in _FILLERS]
    beside = {word.lower() for word in words}
    if len(model) != 1 or model[0][0].isdigit():  # "100M" is more often a count, even beside "GPU".
        return len(model) == 1 and not beside.isdisjoint(_BRANDS)
    return not beside.isdisjoint(_BRANDS | {"gpu", "card"}) or (model[0].isupper() and len(model[0]) > 3)
