"""Devices side by side."""

from msgspec import Struct

from inspector.model.check import MachineVerdict
from inspector.model.device import Api, MachineProblem, PropertyValue
from inspector.model.document import DatedDocument


class ComparedDevice(Struct, frozen=True, kw_only=True):
    #: This tells it from the other devices.
    heading: str
    id: str
    api: Api
    name: str
    machine: str | None = None


class ComparedProperty(Struct, frozen=True, kw_only=True):
    group: str
    #: The name of the field, property or extension.
    name: str
    label: str
    #: One for each device, in the API's own units. None is not reported.
    values: list[PropertyValue]
    #: These are the same values, formatted for people.
    texts: list[str]
    differs: bool


class Comparison(DatedDocument, frozen=True, kw_only=True, tag="compare"):
    devices: list[ComparedDevice]
    rows: list[ComparedProperty]
    #: Machines that have no column, or whose columns may not be all that they have.
    problems: list[MachineProblem] = []
    #: Requirements, where the window's report has any.
    machines: list[MachineVerdict] = []
    #: Those of the requirements file.
    title: str = ""
    description: str = ""
