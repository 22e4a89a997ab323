"""What a paste tells of the build and the launch: the language, the card, the flags and the block."""

import re
from math import prod

from inspector.frontend.launches import LaunchSite
from inspector.frontend.target import Target
from inspector.frontend.unit import TranslationUnit
from inspector.hardware import catalogue
from inspector.model.device import Api, Device
from inspector.model.launch import Dimensions, LaunchShape
from inspector.model.source import Source

_OPENCL = re.compile(
    r"\b(?:_*kernel +void|get_(?:global|local|group)_\w+|cl[A-Z]\w+|CLK?_[A-Z]\w+|cl_\w+|atom(?:ic)?_(?!ref"
    r"|thread)\w+"
    r"|(?i:\w*opencl)|__(?:global|local)\b|cl-std|address space)"
)
_CUDA = re.compile(
    r"\b(?:__(?:global|device|shared)__|(?:thread|block)Idx|cuda[A-Z:]\w+|CUDA_ERROR\w+|atomic[A-Z]\w+|nvcc"
    r"|_*syncthreads"
    r"|__(?:shfl|ballot|threadfence)\w*|\w+\.cu\b)|<<<"
)
_FLAGS = (
    re.compile(r"-cl-std ?= ?CL\d\.\d", re.IGNORECASE),
    re.compile(r"-(?:arch|-gpu-architecture|gencode[ =]arch)[ =]+(?:sm|compute)_\d{2,3}\b"),
)
#: A question comes before its logs, and need not be sought in megabytes of them.
_SEARCHED = 100_000
_NUMBER = r"\d{1,2},?\d{3}|\d{1,3}"
_SIZE = rf"((?:{_NUMBER})(?: ?[x*] ?\d{{1,4}}){{0,2}})(?![\d,.]\d)"
_LIST = r"(\d{1,4}(?: ?, ?\d{1,4}){0,2})"
#: The surest first.
_BLOCKS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"\bdim3 +(?!\w*(?:grid|blocks))\w*(?:block|thread)\w* *(?:= *dim3 *)?[({{] *{_LIST} *[)}}]",
        rf"\bblock(?:Dim)? ?= ?\({_LIST}\)",
        rf"(?<![\d*,.]){_SIZE}(?: ?= ?[\d,]{{1,6}})?[ -](?:threads?|work[ -]?items?) ?(?:per|/|in each|in a"
        r"|a) ?(?:block|work[ -]?group)",
        rf"\b(?:blocks?|work[ -]?groups?) (?:of|with|has|have) {_SIZE}(?![ -]*(?:reg|bytes|KB|block))",
        r"\b(?:block ?(?:size|dim\w*)|threads ?per ?block|(?:local|work[ -]?group) size) ?(?:of|is|are|=|:"
        rf"|to)? ?\(?{_SIZE}",
        r"(?<![\d*,.])(\d{1,4}(?: ?[x*] ?\d{1,4}){1,2})(?:(?: ?= ?[\d,]{1,6})? threads| (?:thread )?block\b)",
        rf"\blaunch\w* (?:it |this )?with {_SIZE} threads",
    )
]

#: An architecture that a message asks for is not the one that the user has.
_REQUIRED = re.compile(r"\b(?:sm|compute)_\d{2,3} (?:and|or) (?:higher|later|newer|above|up)\b")
_CARD_LIKE = re.compile(
    r"\b(?:GeForce|GTX|RTX|Quadro|Tesla|Radeon|FirePro|Mali|Adreno|PowerVR)(?:[ -][A-Z]{2,3})?[ -]?"
    r"[A-Z]{0,3}\d{2,5}[A-Z]{0,2}(?: Ti)?\b"
)
_DEFINITION = re.compile(
    r"#define +(\w+) +([\w *()]{1,80}?) *(?://.*)?$|\b(\w+) *= *([^;=\n]{1,80});"
    r"|\bdim3 +(\w+) *(\([^;\n]{1,80}\))",
    re.MULTILINE,
)
_CONFIGURATION = re.compile(r"<< ?<([^<>\n]{1,200})>> ?>")
_MOST_LAUNCHES = 20
_MOST_DEFINITIONS = 200
_REGISTERS = re.compile(
    r"\b(?:uses|using|with|needs|takes|requires) (\d{1,3}) registers\b(?! (?:or|at most))"
)


def api_of(text: str, otherwise: Api) -> Api:
    lead = len(_OPENCL.findall(text)) - len(_CUDA.findall(text))
    return "opencl" if lead > 0 else "cuda" if lead < 0 else otherwise


def card_in(text: str, api: Api) -> Device | None:
    """The first card that is named is the asker's. Where none is, the first architecture."""
    mentioned = catalogue.mentioned_in(_REQUIRED.sub("", text[:_SEARCHED]), api)
    return next((device for device in mentioned if api == "opencl" or device.api == "cuda"), None)


def unknown_card_in(text: str) -> str | None:
    """The first card that is named, if the catalogue lacks it."""
    named = _CARD_LIKE.search(text, 0, _SEARCHED)
    if named is None or catalogue.mentioned_in(text[named.start() : named.end() + 20]):
        return None
    return named[0]


def options_in(text: str) -> list[str]:
    """The first of each kind: later ones tend to be other people's advice."""
    language, architecture = (flag.search(text) for flag in _FLAGS)
    return [
        *([f"-cl-std=CL{language[0][-3:]}"] if language else []),
        *([f"-arch=sm_{architecture[0].rpartition('_')[2]}"] if architecture else []),
    ]


def registers_in(text: str) -> int | None:
    said = _REGISTERS.search(text, 0, _SEARCHED)
    return int(said[1]) if said else None


def shape_in(text: str) -> LaunchShape:
    """From the first launch whose block can be worked out, or else from what the text says in words."""
    text = text[:_SEARCHED]
    launch = next((site for site in _launches_in(text) if site.block), None)
    if launch is None:
        return LaunchShape(block=_block_in(text))
    opt_in = bool(launch.shared) and "MaxDynamicSharedMemorySize" in text
    return LaunchShape(block=launch.block, dynamic_shared=launch.shared, shared_opt_in=opt_in)


def _launches_in(text: str) -> list[LaunchSite]:
    """A paste's lines are scattered among prose, so those that bear on a launch are put into one program.

    A name counts if it gets one value in the whole text, and that value is a product, as sizes are.
    """
    if not (launches := _CONFIGURATION.findall(text)[:_MOST_LAUNCHES]):
        return []
    values: dict[str, set[str]] = {}
    for match in _DEFINITION.finditer(text):
        name, value = filter(None, match.groups())
        values.setdefault(name, set()).add(f"dim3{value}" if match[5] else value)
    known = [(name, value) for name, (value, *others) in values.items() if not others and _is_product(value)]
    program = "".join(f"#define {name} {value}\n" for name, value in known[:_MOST_DEFINITIONS])
    program += "__global__ void __kernel() {}\n"
    program += "".join(
        f"void __host{i}() {{ __kernel<<<{sizes}>>>(); }}\n" for i, sizes in enumerate(launches)
    )
    unit = TranslationUnit(Source(name="", text=program, api="cuda"), Target("cuda"))
    return [site for kernel in unit.kernels for site in unit.launches_of(kernel)] if unit.is_readable else []


def _is_product(value: str) -> bool:
    return bool(re.fullmatch(r"[\w *(),]+", value)) and value.count("(") == value.count(")")


def _block_in(text: str) -> Dimensions | None:
    for pattern in _BLOCKS:
        if match := pattern.search(text):
            written = match[match.lastindex or 0]
            is_list = "(" in match[0] and "," in written and not re.search(r"[x*]", written)
            x, y, z, *_ = [
                *map(int, re.findall(r"\d+", written if is_list else written.replace(",", ""))),
                1,
                1,
            ]
            if prod((x, y, z)):
                return x, y, z
    return None
