"""Reads one requirement: `NAME`, `not NAME`, `NAME OP VALUE` or `ATOMIC(WORDS)`."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from inspector.devices.requirements import sizes, values
from inspector.devices.requirements.named_atomics import atomic_names, cells_named
from inspector.devices.requirements.quantities import (
    ALIASES,
    QUANTITIES,
    Quantity,
    driver_as_meant,
    yes_or_no,
)
from inspector.devices.requirements.requirement import SILENT, Evaluation, Requirement, suggestion
from inspector.devices.requirements.tools import TOOL_ALIASES, TOOL_NAMES, tool_reader
from inspector.hardware import capabilities, properties
from inspector.hardware.properties.display import format_value
from inspector.hardware.properties.tables import constants
from inspector.model.device import API_NAMES, Api, Device
from inspector.model.errors import InspectorError

MAX_LENGTH = 500

_FORM = re.compile(
    r"(?P<negated>!\s*|not\s+)?(?P<name>[A-Za-z_](?:\w|::)*(?:\+\+)?)\s*"
    r"(?:\((?P<arguments>[^()]*)\)|(?P<op>[<>!=]=|[<>=~])\s*(?P<value>[^<>=!~]+))?",
    re.ASCII,
)
# Web pages and word processors replace a requirement's characters with these.
_LOOKALIKES = str.maketrans(
    {"≥": ">=", "≤": "<=", "≠": "!=", "\u00a0": " ", "\u202f": " "} | dict.fromkeys("“”‘’", '"')
)
_WITH_UNIT = re.compile(r"[0-9]{1,6}(?:\.[0-9]{1,9})? *[kmgt]i?b?", re.IGNORECASE)
_BARE = {"gpu": "type", "cpu": "type", "cuda": "api", "opencl": "api"}
_EXTENSION_PREFIXES = ("cl_", "cles_", "__opencl_c_")
_PROPERTY_PREFIXES = ("CL_", "CU_", "CUDA_", "NVIDIA_")


def parse_requirement(expression: str) -> Requirement:
    """`check_names` checks extensions and properties later, since a device may know more than we do."""
    if len(expression) > MAX_LENGTH:
        raise InspectorError(f"The requirement {expression[:40]!r}… is longer than {MAX_LENGTH} characters.")
    try:
        form = _FORM.fullmatch(_unquoted(expression.translate(_LOOKALIKES).strip()))
        if form is None:
            raise InspectorError(
                "Write one name or comparison, such as cl_khr_fp64, cc>=7.0 or atomicAdd(double)."
            )
        name = (ALIASES | TOOL_ALIASES).get(form["name"].lower(), form["name"])
        op, text = "==" if form["op"] == "=" else form["op"], _unquoted((form["value"] or "").strip())
        if name.lower() in _BARE and op is None:
            name, op, text = _BARE[name.lower()], "==", name
        blank = Requirement(expression.strip(), name, bool(form["negated"]), api=_api_of(name, op, text))
        return _filled(blank, form["arguments"], op, text)
    except InspectorError as error:
        raise InspectorError(f"Cannot read the requirement {expression!r}. {error}") from error


def check_names(requirements: Sequence[Requirement], devices: Iterable[Device]) -> None:
    """Refuses a name that neither our tables nor any of the devices know, where it may be a slip."""
    open_ended = [
        one for one in requirements if one.name.startswith(_EXTENSION_PREFIXES + _PROPERTY_PREFIXES)
    ]
    if not open_ended:
        return
    known = _documented_names()
    for device in devices:
        known.update(device.extensions, device.properties, device.names("CL_DEVICE_OPENCL_C_FEATURES") or [])
    for one in (one for one in open_ended if one.name not in known):
        # New extensions appear all the time. One that resembles no other is simply not there.
        hint = suggestion(one.name, known, 0.8)
        if hint or one.negated or one.name.startswith(_PROPERTY_PREFIXES):
            raise InspectorError(
                f"Cannot read the requirement {one.expression!r}. {_unknown(one.name, known)}"
            )


def _filled(blank: Requirement, arguments: str | None, op: str | None, text: str) -> Requirement:
    name = blank.name
    if name in atomic_names():
        words = [word.strip() for word in (arguments or "").split(",") if word.strip()]
        return _or_negated(blank, op, text)._replace(cells=cells_named(name, words))
    if arguments is not None:
        raise InspectorError(f"{name} is not an atomic.{suggestion(name, atomic_names())}")
    if name.lower() == "devices":
        counts = _test(Quantity(len, values.number, "devices>=2"), op, text)  # type: ignore[arg-type]
        return blank._replace(counts=lambda count: bool(counts(count)) != blank.negated)
    if name.lower() in TOOL_NAMES:
        return blank._replace(tools=tool_reader(name.lower(), op, text))
    if quantity := QUANTITIES.get(name.lower()):
        if name.lower() == "driver":
            quantity = quantity._replace(of=driver_as_meant(text))
        return blank._replace(read=_reader(quantity, op, text))
    if name.startswith(_PROPERTY_PREFIXES):
        return blank._replace(read=_reader(_property(name, op), op, text))
    if name.startswith(_EXTENSION_PREFIXES):
        return _or_negated(blank, op, text)._replace(read=lambda device: _extension(device, name))
    if any(capabilities.need_of(name, api) for api in API_NAMES):
        return _or_negated(blank, op, text)._replace(read=lambda device: _intrinsic(device, name))
    raise InspectorError(_unknown(name, _documented_names()))


def _api_of(name: str, op: str | None, text: str) -> Api | None:
    if name.lower() == "api":
        return next((api for api in API_NAMES if (op, text.lower()) == ("==", api)), None)
    if name.lower() in ("cc", "cuda") or name.startswith(("CU_", "CUDA_", "NVIDIA_")):
        return "cuda"
    if name.lower() in ("opencl", "opencl_c") or name.startswith(("CL_", *_EXTENSION_PREFIXES)):
        return "opencl"
    apis = [api for api in API_NAMES if capabilities.need_of(name, api) or capabilities.function(name, api)]
    return apis[0] if len(apis) == 1 else None


def _or_negated(blank: Requirement, op: str | None, text: str) -> Requirement:
    """`NAME==false` is `not NAME`."""
    return blank._replace(negated=not blank.negated) if op and values.truth(op, text)(False) else blank


def _test(quantity: Quantity, op: str | None, text: str) -> values.Test:
    if op:
        return quantity.kind(op, text)
    if quantity.kind is values.truth:
        return bool
    raise InspectorError(
        f"It needs a comparison, such as '{quantity.example}'. In a shell, quote it, or > makes a file."
    )


def _reader(quantity: Quantity, op: str | None, text: str) -> Callable[[Device], Evaluation]:
    test = _test(quantity, op, text)

    wanted = values.ungrouped(text)
    has_unit = quantity.in_bytes and _WITH_UNIT.fullmatch(wanted)

    def read(device: Device) -> Evaluation:
        value = quantity.of(device)
        if value is None:
            return Evaluation(None, quantity.absent)
        met = test(value)
        if not (op and has_unit and isinstance(value, int)):
            return Evaluation(met, quantity.show(value))
        missed = not met and value == device.global_memory
        hint = sizes.near_miss(device, value, op, wanted) if missed else ""
        return Evaluation(met, sizes.describe_size(value, wanted) + hint)

    return read


def _property(name: str, op: str | None) -> Quantity:
    row = properties.describe(name)
    kind: values.TestFactory = values.anything if op else values.truth
    if row and row.family and op in ("==", "!="):
        kind = values.one_of([constant.name for constant in constants()[row.family]])
    show: Callable[[Any], str] = (lambda value: format_value(row, value)) if row else str
    return Quantity(
        lambda device: device.properties.get(name), kind, name, show, bool(row and row.kind == "bytes")
    )


def _extension(device: Device, name: str) -> Evaluation:
    if device.api == "cuda" and not device.extensions:
        neutral = name.removeprefix("cl_khr_")
        hint = f" (for CUDA, write {neutral})" if neutral in QUANTITIES else ""
        return Evaluation(None, f"not listed under OpenCL{hint}")
    has = capabilities.has_feature if name.startswith("__") else capabilities.has_extension
    present = has(device, name)
    return SILENT if present is None else Evaluation(present, yes_or_no(present))


def _intrinsic(device: Device, name: str) -> Evaluation:
    need = capabilities.need_of(name, device.api)
    if need is None:
        return Evaluation(None, f"not in {API_NAMES[device.api]}")
    met = capabilities.meets(need, device)
    return SILENT if met is None else Evaluation(met, "yes" if met else f"needs {need.describe()}")


def _documented_names() -> set[str]:
    names = {*QUANTITIES, *ALIASES, *TOOL_NAMES, "devices", *atomic_names(), *properties.extension_names()}
    for api in API_NAMES:
        names.update(properties.table(api), capabilities.names(api))
    return names


def _unknown(name: str, known: set[str]) -> str:
    # People leave out the prefix: WARP_SIZE for CU_DEVICE_ATTRIBUTE_WARP_SIZE.
    longer = sorted((other for other in known if other.lower().endswith(f"_{name.lower()}")), key=len)
    hint = suggestion(name, known, 0.8) or suggestion(name, longer[:1], 0) or suggestion(name, known)
    return f"Nothing is called {name}." + (
        hint or f" The short names are {', '.join([*QUANTITIES, *TOOL_NAMES])} and devices."
    )


def _unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 2 and text[0] == text[-1] and text[0] in "\"'" else text
