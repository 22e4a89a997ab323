"""Compares a launch's buffers with what was expected of them."""

from dataclasses import dataclass

import numpy as np

from inspector.launching import arguments
from inspector.launching.arguments import Contents, Given
from inspector.launching.outputs import Output, format_item, plain
from inspector.launching.values import leaves_of
from inspector.model.errors import InspectorError
from inspector.model.launch_run import Difference
from inspector.model.units import counted

#: The relative difference that rounding may cause, by the bytes of a float.
DEFAULT_TOLERANCES = {2: 1e-2, 4: 1e-5, 8: 1e-12}
LISTED_DIFFERENCES = 10
#: A typical item's size is taken from about this many.
SAMPLED_ITEMS = 4096
#: Below this, a relative difference is more likely to be rounding than a mistake.
_LIKE_ROUNDING = 1e-3


@dataclass(frozen=True)
class Comparison:
    output: Output
    expected: np.ndarray
    #: From the first run or schedule that was wrong, if any was.
    actual: np.ndarray
    #: For each expected item.
    wrong: np.ndarray
    #: Relative, over the wrong items. Infinite where an integer or a NaN is wrong.
    largest_error: float
    #: The first run was right, and a later run or schedule was not.
    only_later: bool = False
    #: Of a large buffer the arrays hold only a part, which begins at this index. These are for the whole.
    start: int = 0
    whole: tuple[int, int] | None = None

    @property
    def count(self) -> int:
        """How many items were wrong."""
        return self.whole[0] if self.whole else int(self.wrong.sum())

    @property
    def total(self) -> int:
        """How many items were compared."""
        return self.whole[1] if self.whole else len(self.wrong)

    @property
    def differences(self) -> list[Difference]:
        return [
            Difference(
                index=self.start + index,
                expected=plain(self.expected[index]),
                actual=plain(self.actual[index]),
            )
            for index in np.flatnonzero(self.wrong)[:LISTED_DIFFERENCES].tolist()
        ]

    def item_name(self, index: int) -> str:
        shape = self.output.contents.shape
        if self.output.contents.parameter.kind == "variable" and not self.output.contents.parameter.shape:
            return self.output.name
        return self.output.name + "".join(
            f"[{each}]" for each in (np.unravel_index(index, shape) if shape else [index])
        )

    def sentences(self) -> tuple[str, str, str | None]:
        """What is wrong, the details, and what to do, for a comparison that failed."""
        first, *rest = (
            f"{self.item_name(each.index)} is {format_item(each.actual)}, not {format_item(each.expected)}"
            for each in self.differences[:4]
        )
        count, total, contents = self.count, self.total, self.output.contents
        why = [f"{count:,} of {total:,} items are wrong: also {'; '.join(rest)}."] if rest else []
        why += [f"The other {total - 1:,} items are right."] if count == 1 and total > 2 else []
        size = contents.dtype.itemsize
        before = np.frombuffer(contents.read(self.start * size, len(self.wrong) * size), contents.dtype)
        if self.actual[self.wrong].tobytes() == before[self.wrong].tobytes():
            why.append(f"{'They hold what they' if rest else 'It holds what it'} held before the launch.")
        if self.only_later:
            why.append("The first run was right, so the result depends on the order of the threads.")
        fix = None
        if self.largest_error < _LIKE_ROUNDING:
            among = " among the first of them" if total > len(self.wrong) else ""
            why.append(f"The largest relative difference{among} is {self.largest_error:.1e}.")
            fix = "If another order of arithmetic explains that, raise the tolerance."
        return first, " ".join(why), fix


def check_length(contents: Contents, expected: Given) -> None:
    """Refuses, before the launch, an expectation that cannot be read or that is longer than its buffer."""
    sized = arguments.sized_contents(contents.parameter, expected)
    if sized is None:
        arguments.filled(contents.parameter, 1, str(expected))
    elif sized.size > contents.size:
        advice = "" if contents.exact else f" Give it that length: {contents.name}=zeros:{sized.length}."
        raise InspectorError(
            f"{counted(sized.length, 'item')} of {contents.name} are expected, "
            f"and it has {contents.length:,}.{advice}"
        )


def expected_items(output: Output, expected: Given) -> np.ndarray:
    """A form with no length stands for the whole buffer or, where that has none, for all that was written."""
    contents = output.contents
    check_length(contents, expected)
    if sized := arguments.sized_contents(contents.parameter, expected):
        return np.frombuffer(sized.data, contents.dtype, len(sized.data) // contents.dtype.itemsize)
    count = output.length if contents.exact or not output.reached else output.reached
    return arguments.filled(contents.parameter, count, str(expected))


def compare(output: Output, expected: np.ndarray, tolerance: float | None) -> Comparison:
    """Every run and schedule must be right."""
    results = [
        output.first_items(len(expected)),
        *(each for each in output.others if len(each) >= len(expected)),
    ]
    for number, actual in enumerate(results):
        wrong, error = wrong_items(actual[: len(expected)], expected, tolerance)
        if wrong.any():
            return Comparison(output, expected, actual[: len(expected)], wrong, error, only_later=number > 0)
    return Comparison(output, expected, results[0], wrong, 0.0)


def wrong_items(
    actual: np.ndarray, expected: np.ndarray, tolerance: float | None
) -> tuple[np.ndarray, float]:
    wrong, largest = np.zeros(len(expected), bool), 0.0
    for (_, got), (_, wanted) in zip(leaves_of(actual), leaves_of(expected), strict=True):
        unequal = got != wanted
        if unequal.any():
            is_float = got.dtype.kind == "f"
            errors = _relative_errors(got, wanted, unequal) if is_float or tolerance else np.full(1, np.inf)
            allowed = DEFAULT_TOLERANCES[got.itemsize] if tolerance is None and is_float else tolerance or 0
            if is_float or tolerance:
                unequal[unequal] = errors > allowed
            wrong |= unequal.reshape(len(wrong), -1).any(axis=1)
            largest = max(largest, float(errors.max()))
    return wrong, largest


def typical_size(numbers: np.ndarray) -> float:
    sample = np.abs(numbers.reshape(-1)[:: numbers.size // SAMPLED_ITEMS + 1].astype("f8"))
    sizes = sample[np.isfinite(sample) & (sample > 0)]
    return float(np.median(sizes)) if sizes.size else 1.0


def _relative_errors(got: np.ndarray, wanted: np.ndarray, where: np.ndarray) -> np.ndarray:
    """An item that is small because its terms cancel is measured against a typical item's size."""
    typical = typical_size(wanted)
    a, b = got[where].astype("f8"), wanted[where].astype("f8")
    with np.errstate(all="ignore"):
        errors = np.abs(a - b) / np.maximum(np.abs(b), typical)
    return np.where(np.isnan(a) & np.isnan(b), 0.0, np.nan_to_num(errors, nan=np.inf, posinf=np.inf))
