"""Puts the builds of a host file's programs together, as one build of that file."""

from msgspec.structs import replace

from inspector.frontend.embedded.programs import HostPlaces, programs_of
from inspector.frontend.lexical import Lines
from inspector.model.build import Build
from inspector.model.device import API_NAMES
from inspector.model.finding import Finding, in_order
from inspector.model.source import HostFile, Source
from inspector.model.units import counted


def in_host_file(source: Source, builds: list[Build]) -> Build:
    """`builds` are those of `programs_of(source)`."""
    pairs = zip(programs_of(source), builds, strict=True)
    placed = [_placed(program, program.host, built) for program, built in pairs if program.host]
    findings = [finding for built in placed for finding in built.findings]
    # Programs that share a string, or a note on the whole file, would say the same twice.
    findings = list({(f.code, f.file, f.line, f.message): f for f in findings}.values())
    if source.host and (others := len(source.host.programs) - len(builds)):
        message = f"Not built: {counted(others, 'program')} in another language than {API_NAMES[source.api]}"
        findings.append(Finding(code="left-out", severity="note", file=source.name, message=message))
    verdicts = {built.ok for built in placed}
    return replace(
        placed[0],
        ok=False if False in verdicts else None if None in verdicts else True,
        log="".join(built.log for built in placed),
        kernels=[kernel for built in placed for kernel in built.kernels],
        findings=in_order(findings, source.name),
    )


def _placed(program: Source, host: HostFile, built: Build) -> Build:
    places = HostPlaces(program, host)
    kernels = [
        replace(kernel, line=places.position(kernel.line, None)[0])
        if kernel.line and not kernel.file
        else kernel
        for kernel in built.kernels
    ]
    built = replace(built, kernels=kernels, findings=[places.finding(each) for each in built.findings])
    unknown = [each for each in host.programs[0].stretches if each.macro and each.macro not in host.given]
    if not unknown:
        return built
    names = list(dict.fromkeys(each.macro for each in unknown))
    finding = Finding(
        code="unknown-substitution",
        severity="note" if built.ok else "warning",
        file=program.name,
        message=f"Only running the Python would give the value of {', '.join(f'`{n}`' for n in names)}",
        explanation="The program built without it." if built.ok else "So this program was not built.",
        fix=f"Give each with the options: {' '.join(f'-D{name}=…' for name in names)}.",
    ).at(Lines(host.text).span(program.name, unknown[0].start, unknown[0].end))
    # The compiler's errors, and what the rules make of the gaps, are about our stand-ins.
    return (
        replace(built, findings=[*built.findings, finding])
        if built.ok
        else replace(built, ok=None, findings=[finding])
    )
