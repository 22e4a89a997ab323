"""What `inspector peaks` measured."""

from inspector.model.device import Device, Peak
from inspector.model.document import DatedDocument
from inspector.model.driver import Sensors
from inspector.model.peaks import CurvePoint


class PeaksReport(DatedDocument, frozen=True, kw_only=True, tag="peaks"):
    device: Device
    peaks: list[Peak]
    curve: list[CurvePoint] = []
    #: As they were straight after the arithmetic.
    sensors: Sensors | None = None
    #: What may have spoiled the figures.
    cautions: list[str] = []
