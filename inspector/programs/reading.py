"""What reading a program's sources adds to running it: the rules' warnings, causes, and arrays' shapes."""

import contextlib
from collections.abc import Sequence

from inspector.building.diagnostics import Diagnostic
from inspector.checks.analysis import Analysis
from inspector.frontend.limits import TooComplex
from inspector.frontend.sources import source_from_text
from inspector.frontend.target import Target
from inspector.frontend.unit import TranslationUnit
from inspector.model.device import Device
from inspector.model.errors import InspectorError
from inspector.model.finding import Finding
from inspector.model.progress import CancelToken
from inspector.model.simulation import Array
from inspector.programs.sources import Program

#: The run checks these parts of the code, whatever the rules made of them.
_ABOUT_THE_RULES = ("not-checked", "suspect-loop")


class Reading:
    """A source that is past the front end's limits is still built and run."""

    def __init__(self, program: Program, device: Device, token: CancelToken) -> None:
        self._analyses: dict[str, Analysis] = {}
        self.warnings: list[Finding] = []
        self.arrays: dict[str, Array] = {}
        for name in (each for each in program.compiled if each.endswith(".cu")):
            with contextlib.suppress(TooComplex, InspectorError):
                options = program.options_for(name)
                source = source_from_text(name, program.text(name), "cuda", options, program.unsaved)
                unit = TranslationUnit(source, Target("cuda", device, options), token)
                analysis = self._analyses[name] = Analysis(unit)
                found = analysis.findings(with_silenced=True)
                self.warnings += [
                    each for each in found if each.code not in _ABOUT_THE_RULES and each not in self.warnings
                ]
                self._add_arrays(unit)

    def explained(self, name: str, diagnostics: Sequence[Diagnostic]) -> list[Finding]:
        """The compiler's errors, with their causes where those are known."""
        from inspector.explain.brackets import with_bracket_error
        from inspector.explain.context import Context
        from inspector.explain.diagnosis import diagnose

        findings = [each.finding for each in diagnostics]
        with contextlib.suppress(TooComplex):
            if analysis := self._analyses.get(name):
                return with_bracket_error(
                    diagnose(Context(analysis), findings, diagnostics, "own"), diagnostics, analysis.unit
                )
        return findings

    def _add_arrays(self, unit: TranslationUnit) -> None:
        for variable in filter(unit.space_of, unit.variables):
            type, shape = unit.type_of(variable), []
            layout = unit.layout_of(type)
            while layout and layout.element and layout.element.size and type.is_array:
                shape.append(layout.size // layout.element.size)
                type, layout = type.inner, layout.element
            if layout and layout.size:
                self.arrays.setdefault(variable.name, Array(item_bytes=layout.size, shape=tuple(shape)))
