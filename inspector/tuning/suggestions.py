"""A first search for a kernel, for the user to change."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from msgspec.structs import replace

from inspector.frontend.lexical import without_comments
from inspector.frontend.user_macros import macro_definitions
from inspector.model.launch import Dimensions, LaunchShape, format_dimensions
from inspector.model.source import Source
from inspector.tuning import expressions
from inspector.tuning.rewriting import template_parameters

_MOST_MACROS = 3
_SIZES = {str(1 << power) for power in range(1, 10)}
_FILE_CONSTANT = re.compile(r"^(?:static )?const(?:expr)? (?:\w+ ){1,2}(\w+) ?= ?(\d+);", re.MULTILINE)


class SuggestedSearch(NamedTuple):
    #: As `--param` takes them.
    parameters: list[str]
    kernel: str
    block: str = ""
    grid: str = ""


def suggested_search(
    source: Source, kernel: str | None, shape: LaunchShape, arguments: Mapping[str, str]
) -> SuggestedSearch:
    """A template's integers, or else the macros that look like tile sizes, or else the block.

    The present value comes first, since the others' results are compared with its. `shape` is the
    present launch, which has to follow the parameters, or every other candidate would be wrong.
    """
    name, _, instance = (kernel or "").partition("<")
    name, declared = template_parameters(source.text, name or None)
    given = expressions.split(instance.removesuffix(">")) if instance else []
    values, instance_arguments = {}, []
    for index, part in enumerate(declared):
        declaration, _, default = (each.strip() for each in part.partition("="))
        value = given[index] if index < len(given) else default
        if re.match(r"(?:typename|class|bool)\b", declaration):
            instance_arguments.append(value or ("true" if declaration.startswith("bool") else "float"))
        else:
            instance_arguments.append(declaration.split()[-1])
            values[instance_arguments[-1]] = int(value) if value.isdecimal() else 16
    kernel = f"{name}<{', '.join(instance_arguments)}>" if declared else name
    code = without_comments(source.text)
    words = re.findall(r"\w+", code)
    defined = [(macro.name, macro.body.strip()) for macro in macro_definitions(source.text)]
    sizes = [
        (name, int(value))
        for name, value in [*defined, *_FILE_CONSTANT.findall(code)]
        if value in _SIZES and words.count(name) > 1
    ]
    if values := values or dict(sizes[:_MOST_MACROS]):
        parameters = [_around(*each) for each in values.items()]
    else:
        values, parameters = _block_parameters(shape.block or (256, 1, 1))
        shape = replace(shape, block=shape.block or (256, 1, 1))
    return SuggestedSearch(parameters, kernel, *_following(shape, values, arguments))


def _block_parameters(block: Dimensions) -> tuple[dict[str, int], list[str]]:
    x, y, _ = block
    if y > 1:
        return {"BLOCK_X": x, "BLOCK_Y": y}, [_around("BLOCK_X", x), _around("BLOCK_Y", y)]
    return {"THREADS": x}, [f"THREADS={','.join(map(str, dict.fromkeys([x, 64, 128, 256, 512, 1024])))}"]


def _following(shape: LaunchShape, values: dict[str, int], arguments: Mapping[str, str]) -> tuple[str, str]:
    """A side of the block that equals a parameter is taken to be it, and the grid still covers as much."""
    block: list[str] = []
    grid: list[str] = []
    for side, blocks in zip(shape.block or (), shape.grid or (0, 0, 0), strict=False):
        equal = [name for name, value in values.items() if value == side > 1]
        name = next((each for each in equal if each not in block), equal[0] if equal else "")
        covered = str(side * blocks)
        holders = [each for each, text in arguments.items() if text == covered]
        block.append(name or str(side))
        grid.append(f"{holders[0] if len(holders) == 1 else covered}/{name}" if name else str(blocks))
    if not shape.block:
        return "", format_dimensions(shape.grid, ", ") if shape.grid else ""
    return _joined(block), _joined(grid) if shape.grid else ""


def _joined(sides: list[str]) -> str:
    return ", ".join(sides).removesuffix(", 1").removesuffix(", 1")


def _around(name: str, value: int) -> str:
    return f"{name}={','.join(map(str, dict.fromkeys([value, max(value // 2, 1), 2 * value])))}"
