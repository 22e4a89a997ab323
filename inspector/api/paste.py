"""Explains a paste: finds its errors, its code and its card, and puts the answers together."""

import re
from typing import NamedTuple

from msgspec.structs import replace

from inspector.api.paste_code import BuiltPiece, build_piece, read_piece
from inspector.checks.analysis import WHAT_IS_NOT_CHECKED
from inspector.explain.causes import lookalike_character
from inspector.explain.context import Context
from inspector.explain.diagnosis import finding_of
from inspector.explain.lookalikes import straightened
from inspector.explain.paste import hints, logs, looks_like_paste, runtime, strings
from inspector.explain.paste.culprits import with_culprit
from inspector.explain.paste.fragments import MAX_PIECES, Fragment, fragments, is_cut_short
from inspector.explain.paste.lines import Line, LineKind
from inspector.explain.paste.markup import unwrapped
from inspector.explain.paste.messages import compiler_messages, with_messages
from inspector.explain.paste.sanitizer import sanitizer_findings
from inspector.explain.paste.topics import topics_in
from inspector.fit.verdict import judge
from inspector.frontend.sources import source_from_text
from inspector.frontend.target import Target
from inspector.model.build import Build, BuildSettings, Kernel
from inspector.model.codes import CODES
from inspector.model.device import Api, Device
from inspector.model.errors import InspectorError
from inspector.model.finding import Finding, in_order
from inspector.model.launch import LaunchShape, format_dimensions
from inspector.model.progress import CancelToken
from inspector.model.source import Source
from inspector.worker.machine import Machine

MAX_PASTE_CHARACTERS = 8 << 20
MAX_PASTE_LINES = 100_000
#: Each costs a run of a compiler. Further pieces are read from the source alone.
MAX_BUILDS = 4


class Explanation(NamedTuple):
    #: The first has the findings. Others are for further architectures of a log.
    builds: list[Build]
    devices: list[Device]
    shape: LaunchShape
    #: What was taken from the text, as a sentence.
    understood: str
    #: The pieces of code, mended, for the editor.
    code: list[Source]


def explain(
    text: str,
    name: str,
    machine: Machine,
    device: Device | None = None,
    settings: BuildSettings = BuildSettings(),
    token: CancelToken | None = None,
) -> Explanation:
    """`device` and the `settings` go before what the text itself says."""
    if len(text) > MAX_PASTE_CHARACTERS:
        raise InspectorError(f"{name} is larger than the limit of {MAX_PASTE_CHARACTERS >> 20} MiB.")
    if text.count("\n") > MAX_PASTE_LINES:
        raise InspectorError(f"{name} is longer than the limit of {MAX_PASTE_LINES:,} lines.")
    if not text.strip():
        raise InspectorError(
            f"{name} is empty. Give an error message, a build log, code, or a mixture of them."
        )
    paste = _Paste(text, name, device, settings)
    findings, whole = paste.check_code(machine, token)
    messages = compiler_messages(paste.text, paste.lines, paste.target, name)
    logged = logs.logged_builds(paste.text, name, paste.card_for_logs, paste.settings.shape)
    parts = _joined([*logged, *((piece.build, piece.device) for piece in whole)]) or [
        (paste.nothing_built(), paste.target.device)
    ]
    first, card = parts[0]
    findings = with_messages([*findings, *first.findings], messages)
    errors = runtime.runtime_errors_in(paste.text, paste.lines, paste.api)
    if not first.kernels:
        findings += paste.impossible_launch(failed=bool(errors))
    findings += (reports := sanitizer_findings(paste.text, name))
    for seen in errors:
        findings.append(with_culprit(runtime.finding_for(seen, name), seen.error, findings, reports))
    said = {finding.code for finding in findings}
    findings += [
        topic for topic in topics_in(paste.text, paste.lines, paste.target, name) if topic.code not in said
    ]
    findings = in_order(findings, name)
    if all(finding.severity == "note" for finding in findings):
        findings.append(paste.limits(bool(logged), findings, bool(whole)))
    exhausted = any("OUT_OF_RESOURCES" in "".join(seen.error.names) for seen in errors)
    if logged and card and (ending := logs.conclusion(first, card, exhausted)):
        findings.append(ending)
    builds = [replace(first, findings=findings), *(build for build, _ in parts[1:])]
    devices = [device for _, device in parts if device]
    return Explanation(builds, devices, paste.settings.shape, paste.understood(devices), paste.code())


class _Paste:
    def __init__(self, raw: str, name: str, device: Device | None, settings: BuildSettings) -> None:
        self.raw, self.name, self.chosen = raw, name, device
        self.text = unwrapped(raw)
        self.lines: list[Line] = strings.classified(self.text)
        self.api: Api = hints.api_of(self.text, device.api if device else "cuda")
        options = [*hints.options_in(self.text), *settings.options]
        self.target = Target(self.api, device or hints.card_in(self.text, self.api), options)
        self.asked, guessed = settings.shape, hints.shape_in(self.text)
        shape = replace(self.asked, block=self.asked.block or guessed.block)
        if guessed.dynamic_shared and not self.asked.dynamic_shared:
            opt_in = self.asked.shared_opt_in or guessed.shared_opt_in
            shape = replace(shape, dynamic_shared=guessed.dynamic_shared, shared_opt_in=opt_in)
        self.settings = replace(settings, shape=shape, once=True)
        # The compiler finds each kernel's own launches, so a guess from one of them must not go before those.
        self.build_settings = replace(
            self.settings,
            shape=settings.shape if "<<<" in self.text else shape,
            options=[option for option in options if not option.startswith("-arch=")],
        )
        self.fragments = fragments(self.lines, self.api)

    @property
    def card_for_logs(self) -> Device | None:
        """An architecture that the text names is likely to be just one of the log's own."""
        card = self.target.device
        return card if card and (self.chosen or card.id != card.architecture) else None

    def check_code(
        self, machine: Machine, token: CancelToken | None
    ) -> tuple[list[Finding], list[BuiltPiece]]:
        if as_it_is := self._built_as_it_is(machine, token):
            return [], [as_it_is]
        findings, whole, attempts = self._lookalikes(), [], 0
        for fragment in self.fragments:
            if token:
                token.raise_if_cancelled()
            source, result = self._source(fragment), None
            if fragment.intact and attempts < MAX_BUILDS:
                in_part = replace(self.build_settings, device_code_only=True)
                result = build_piece(source, self.target, machine, in_part, token)
                attempts += result is not None
            if result and result.build.ok:
                bare = [replace(finding, edits=[]) for finding in result.build.findings]
                whole.append(result._replace(build=replace(result.build, findings=bare)))
            else:
                findings += read_piece(source, self.target, self.settings, result and result.build, token)
        if is_cut_short(self.lines):
            message = f"Only the first {MAX_PIECES} pieces of code were checked"
            findings.append(Finding(code="not-checked", severity="note", file=self.name, message=message))
        return findings, whole

    def _built_as_it_is(self, machine: Machine, token: CancelToken | None) -> BuiltPiece | None:
        """Text that is a source file and nothing else is treated as `build` would, errors and all."""
        if looks_like_paste(self.raw):
            return None
        source = source_from_text(self.name, self.raw, self.api, self.settings.options)
        result = build_piece(source, self.target, machine, self.build_settings, token)
        is_code = self.text == straightened(self.raw) and not re.search(r"(?<!, )\.\.\.", self.text)
        is_code = is_code and all(line.kind is not LineKind.PROSE for line in self.lines)
        return result if result and (result.build.ok or (is_code and not result.lacks_context)) else None

    def _source(self, fragment: Fragment) -> Source:
        return Source(name=self.name, text=fragment.text, api=self.api)

    def _lookalikes(self) -> list[Finding]:
        """They were read as their plain twins here, but will stop a compiler."""
        pairs = zip(self.raw.replace("…", "...").split("\n"), self.lines, strict=False)
        code = "\n".join(
            raw if line.kind is LineKind.CODE and straightened(raw) == line.code else ""
            for raw, line in pairs
        )
        found = lookalike_character.predict(Context.of_paste(self.target, self.name, code))
        cause = lookalike_character.CAUSE.code
        return [finding_of(cause, why._replace(edits=(), severity="note"), self.name) for why in found]

    def impossible_launch(self, *, failed: bool) -> list[Finding]:
        """With no build or log to go by. Figures read from prose are trusted only beside an error."""
        device = self.target.device or (logs.default_device() if self.api == "cuda" else None)
        shape = self.settings.shape if failed else self.asked
        registers = hints.registers_in(self.text) if failed and self.target.device else None
        kernel = Kernel(name="The kernel", registers=registers)
        return judge(kernel, device, shape, self.name)[1] if device else []

    def nothing_built(self) -> Build:
        card = self.target.device
        return Build(
            file=self.name,
            device=card.id if card else "",
            architecture=card.architecture if card else None,
            compiler=None,
            ok=None,
        )

    def limits(self, has_log: bool, notes: list[Finding], was_built: bool) -> Finding:
        """A clean result is no proof, so it says what was not looked at."""
        if self.fragments:
            other = "other " if any(CODES.get(note.code) == "rule" for note in notes) else ""
            message, because = f"No {other}mistake was found in the code", WHAT_IS_NOT_CHECKED
            if not was_built:
                because += " It was read without a compiler, so syntax, types and resources were not checked."
            if not self.target.device:
                because += " No card was named, so its own limits and features were not checked either."
        elif has_log:
            message = "Only the log's figures were checked"
            because = "There is no code here, so locks, atomics and barriers were not checked."
        elif re.fullmatch(r"-?\d{1,9}|(?:cudaError|CUDA_ERROR_|CL_)\w{1,60}", self.text.strip()):
            message = f"{self.text.strip()} is no error of the CUDA runtime, the CUDA driver or OpenCL"
            because = "So nothing was checked. Libraries such as cuBLAS and cuFFT number their errors apart."
        else:
            message = "No code, build log or known error was found in this text"
            because = "So nothing was checked" + (" but the names that it mentions." if notes else ".")
        fix = (
            None
            if self.fragments
            else "Paste the kernel too, with the error message and the name of the card."
        )
        return Finding(
            code="not-checked", severity="note", file=self.name, message=message, explanation=because, fix=fix
        )

    def understood(self, devices: list[Device]) -> str:
        card, parts = self.target.device, []
        shape = self.settings.shape
        if not self.chosen and devices == [card]:
            parts.append(f"the device {self.target.name}")
        if shape.block and not self.asked.block and devices:
            parts.append(f"a block of {format_dimensions(shape.block)}")
        if shape.dynamic_shared != self.asked.dynamic_shared and devices:
            parts.append(f"{shape.dynamic_shared:,} bytes of dynamic shared memory")
        parts += [option for option in self.target.options if option not in self.settings.options]
        sentence = f"From the text: {', '.join(parts)}." if parts else ""
        if unknown := None if self.chosen else hints.unknown_card_in(self.text):
            sentence += f" {unknown} is not in the catalogue: for its own answers, choose its architecture"
            sentence += " as the device, or import its deviceQuery or clinfo output."
        if devices and not card:
            sentence += f" With no card to go by, the figures are for {devices[0].title}."
        return sentence.strip()

    def code(self) -> list[Source]:
        name = "pasted.cu" if self.api == "cuda" else "pasted.cl"
        return [Source(name=name, text=each.text.strip("\n") + "\n", api=self.api) for each in self.fragments]


def _joined(parts: list[tuple[Build, Device]]) -> list[tuple[Build, Device | None]]:
    """One build for each device. A kernel that is in both the log and the code keeps the log's figures."""
    by_device: dict[str, tuple[Build, Device | None]] = {}
    for build, device in parts:
        if device.id in by_device:
            earlier = by_device[device.id][0]
            named = {kernel.name for kernel in earlier.kernels}
            kernels = [*earlier.kernels, *(kernel for kernel in build.kernels if kernel.name not in named)]
            build = replace(build, kernels=kernels, findings=[*earlier.findings, *build.findings])
        by_device[device.id] = build, device
    return list(by_device.values())
