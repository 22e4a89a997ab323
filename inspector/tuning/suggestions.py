"""A first search for a kernel, for the user to change."""

import re
from typing import NamedTuple

from inspector.frontend.lexical import without_comments
from inspector.frontend.user_macros import macro_definitions
from inspector.model.source import Source
from inspector.tuning import expressions
from inspector.tuning.rewriting import template_parameters

_MOST_MACROS = 3


class SuggestedSearch(NamedTuple):
    #: As `--param` takes them.
    parameters: list[str]
    kernel: str
    block: str = ""


def suggested_search(source: Source, kernel: str | None) -> SuggestedSearch:
    """A template's integers, or else the macros that look like tile sizes, or else the block.

    The present value comes first, since the others' results are compared with its.
    """
    name, _, instance = (kernel or "").partition("<")
    name, declared = template_parameters(source.text, name or None)
    given = expressions.split(instance.removesuffix(">")) if instance else []
    parameters, arguments = [], []
    for index, part in enumerate(declared):
        declaration, _, default = (each.strip() for each in part.partition("="))
        value = given[index] if index < len(given) else default
        if re.match(r"(?:typename|class|bool)\b", declaration):
            arguments.append(value or ("true" if declaration.startswith("bool") else "float"))
        else:
            arguments.append(declaration.split()[-1])
            parameters.append(_around(arguments[-1], int(value) if value.isdecimal() else 16))
    kernel = f"{name}<{', '.join(arguments)}>" if declared else name
    words = re.findall(r"\w+", without_comments(source.text))
    sizes = {
        macro.name: int(macro.body)
        for macro in macro_definitions(source.text)
        if re.fullmatch(r"\s*(?:2|4|8|16|32|64|128|256|512)\s*", macro.body) and words.count(macro.name) > 1
    }
    parameters = parameters or [_around(*each) for each in sizes.items()][:_MOST_MACROS]
    return (
        SuggestedSearch(parameters, kernel)
        if parameters
        else SuggestedSearch(["THREADS=256,64,128,512,1024"], kernel, "THREADS")
    )


def _around(name: str, value: int) -> str:
    return f"{name}={','.join(map(str, dict.fromkeys([value, max(value // 2, 1), 2 * value])))}"
