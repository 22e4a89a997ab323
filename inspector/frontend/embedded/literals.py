"""The string literals of Python, C and JSON: reading what they hold, and writing text into them."""

import json
import re
from collections.abc import Callable, Iterator

import regex

from inspector.frontend.embedded.traced import TracedText
from inspector.frontend.lexical import COMMENT
from inspector.model.source import Quoting

_PYTHON = regex.compile(
    r"#[^\n]*|(?<!\w)(?P<prefix>[rRbBuUfF]{0,2})"
    r"(?:(?P<quote>\"\"\"|''')(?P<body>(?:[^\\\"']++|\\[\s\S]|(?!(?P=quote))[\"'])*+)(?P=quote)"
    r"|(?P<quote>[\"'])(?P<body>(?:[^\\\"'\n]++|\\[\s\S]|(?!(?P=quote))[\"'])*+)(?P=quote))"
)
_C = regex.compile(
    rf"{COMMENT}|'(?:\\.|[^'\\\n]){{1,8}}'"
    r'|\bR"(?P<mark>[^\s()\\]{0,16})\((?P<raw>[\s\S]*?)(?:\)(?P=mark)"|\Z)'
    r'|"(?P<body>(?:[^"\\\n]++|\\[\s\S])*+)"'
)
_BETWEEN_C_LITERALS = regex.compile(rf"(?:[\s\\]|{COMMENT})*+")
_ESCAPE = re.compile(r"\\(?:u[0-9a-fA-F]{4}|[\s\S])")
_MEANINGS = {"n": "\n", "t": "\t", "r": "", "\n": "", "0": "", "\\": "\\", '"': '"', "'": "'", "/": "/"}

_ESCAPED: dict[Quoting, Callable[[str], str]] = {
    "raw": lambda text: text,
    "long": lambda text: text.replace("\\", "\\\\"),
    "short": lambda text: re.sub(r"[\\\"']", r"\\\g<0>", text).replace("\n", "\\n"),
    "json": lambda text: json.dumps(text, ensure_ascii=False)[1:-1],
    "braces": lambda text: text.replace("{", "{{").replace("}", "}}"),
    "percent": lambda text: text.replace("%", "%%"),
    "dollar": lambda text: text.replace("$", "$$"),
}


def escaped(text: str, quoting: tuple[Quoting, ...]) -> str:
    for each in quoting:
        text = _ESCAPED[each](text)
    return text


def unescaped(body: TracedText, quoting: Quoting) -> TracedText:
    def meaning(match: re.Match[str], escape: TracedText) -> TracedText:
        code = match[0][1:]
        if len(code) > 1:
            character = chr(int(code[1:], 16))
            return escape.standing_for("?" if "\ud800" <= character <= "\udfff" else character)
        return escape.standing_for(_MEANINGS[code]) if code in _MEANINGS else escape

    return (body if quoting == "raw" else body.substituted(_ESCAPE, meaning)).quoted(quoting)


def python_literals(code: TracedText) -> Iterator[tuple[TracedText, bool]]:
    """What each literal holds, and whether it is an f-string. The code need not be valid."""
    for match in _PYTHON.finditer(code.text):
        if match["quote"]:
            prefix = match["prefix"].lower()
            quoting: Quoting = "raw" if "r" in prefix else "long" if len(match["quote"]) == 3 else "short"
            yield unescaped(code.part(*match.span("body")), quoting), "f" in prefix


def c_strings(code: TracedText) -> list[TracedText]:
    """Literals that follow each other are one string."""
    runs: list[list[TracedText]] = []
    end = 0
    for match in _C.finditer(code.text):
        group = "raw" if match["raw"] is not None else "body"
        if match[group] is not None:
            if not (runs and _BETWEEN_C_LITERALS.fullmatch(code.text, end, match.start())):
                runs.append([])
            runs[-1].append(unescaped(code.part(*match.span(group)), "raw" if group == "raw" else "short"))
            end = match.end()
    return [TracedText.joined(run) for run in runs]
