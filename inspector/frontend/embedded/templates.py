"""Python's three ways of putting values into a string: `%`, braces, and `string.Template`."""

import re
from collections.abc import Callable
from itertools import count

from inspector.frontend.embedded.traced import TracedText
from inspector.model.source import Quoting

#: Gives the text for a field. It takes the field's name, position or expression, its format as a `%`
#: conversion or a `format` specification, and the field itself.
Filler = Callable[[str | int, str, TracedText], TracedText]

_FIELDS: dict[Quoting, re.Pattern[str]] = {
    "percent": re.compile(r"%%|%(?:\((?P<key>[^()\n]*)\))?(?P<format>[-#0+]*\d*(?:\.\d+)?[diuxXeEfgGsr])"),
    "braces": re.compile(
        r"\{\{|\}\}|\{(?P<key>[^{}:!\n]*(?:!=[^{}:!\n]*)?)(?:![rsa])?(?::(?P<format>[^{}\n]*))?\}"
    ),
    "dollar": re.compile(r"\$\$|\$(\{)?(?P<key>(?(1)[^{}\n]+|[A-Za-z_]\w*))(?(1)\})(?P<format>)"),
}


def filled(template: TracedText, style: Quoting, fill: Filler) -> TracedText:
    positions = count()

    def replacement(match: re.Match[str], field: TracedText) -> TracedText:
        if match[0] in ("%%", "{{", "}}", "$$"):
            return field.standing_for(match[0][0])
        key = (match["key"] or "").strip()
        form = match["format"] or ""
        return fill(key or next(positions), f"%{form}" if style == "percent" else form, field)

    return template.quoted(style).substituted(_FIELDS[style], replacement)
