"""What a program's build has to tell: the compiler's messages, and what the simulator lacks."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from inspector.building.diagnostics import read_log
from inspector.model.finding import Finding
from inspector.model.program import BuiltProgram, MissingSymbol
from inspector.model.units import listed
from inspector.programs.reading import Reading

#: What is missing, by the names of its functions.
_FEATURES = {
    "CUDA graphs": r"cuda(?:Graph(?!ics)|Stream\w*Capture|ThreadExchangeStreamCapture|UserObject)",
    "graphics interoperation": r"cuda(?:Graphics|GL|EGL|VDPAU)",
    "memory that processes share": r"cuda(?:Ipc|MemPool(?:Ex|Im)port|\w*External)",
    "launches from the device": r"_*cudaCDP|cuda(?:GetParameterBuffer|LaunchDevice)",
    "mipmapped arrays": r"cuda\w*Mipmap",
    "a part of the CUDA runtime": r"_*cuda[A-Z]",
    "the driver API": r"cu[A-Z]",
}
#: Libraries, by how their functions and their headers begin.
_LIBRARIES = {
    **{
        name: name.lower()
        for name in ("cuBLAS", "cuFFT", "cuRAND", "cuSPARSE", "cuSOLVER", "cuDNN", "cuTENSOR")
    },
    **{name: name.lower() for name in ("NCCL", "NPP", "NVRTC", "nvJPEG", "NVML")},
}
_MISSING_HEADER = re.compile(r"([\w/]+\.h): No such file or directory")
_INSTEAD = "Run it on a real card, or check its kernels one at a time with `inspector launch`."


def build_findings(
    built: BuiltProgram, names: Mapping[str, str], texts: Mapping[str, str], reading: Reading
) -> list[Finding]:
    """`names` gives each of the user's files its name by its path, and `texts` its text by that name."""
    findings = []
    for path, log in built.logs.items():
        for other in sorted(names, key=len, reverse=True):
            log = log.replace(other, names[other])
        diagnostics = read_log(log, path not in built.failed, names[path], texts)
        own = [_of_header(each.finding) for each in diagnostics]
        is_mistaken = path in built.failed and own == [each.finding for each in diagnostics]
        findings += [
            each
            for each in (reading.explained(names[path], diagnostics) if is_mistaken else own)
            if each not in findings
        ]
    if not (built.executable or built.failed):
        findings += _of_link(built, names)
    return findings


def _lacks(title: str) -> str:
    return f"The program uses {title}, which the simulator does not have"


def _of_header(finding: Finding) -> Finding:
    header = match[1] if (match := _MISSING_HEADER.search(finding.message)) else ""
    if header == "curand_kernel.h":
        return replace(
            finding,
            fix="cuRAND's device functions can be simulated. Install their headers, "
            "and name the folder with -I.",
        )
    title = next((title for title, start in _LIBRARIES.items() if header.startswith(start)), None)
    return (
        replace(
            finding,
            code="unsupported",
            message=_lacks(title),
            explanation=f"It includes {header}.",
            fix=_INSTEAD,
        )
        if title
        else finding
    )


def _of_link(built: BuiltProgram, names: Mapping[str, str]) -> Iterator[Finding]:
    main, by_feature = next(iter(names.values())), defaultdict(list)

    def at(symbol: MissingSymbol, code: str, message: str, explanation: str | None, fix: str) -> Finding:
        file = names.get(symbol.file or "")
        return Finding(
            code=code,
            severity="error",
            file=file or main,
            line=symbol.line if file else None,
            message=message,
            explanation=explanation,
            fix=fix,
        )

    for symbol in built.missing:
        if title := next(
            (
                title
                for title, start in (_FEATURES | _LIBRARIES).items()
                if re.match(rf"{start}\w*$", symbol.name)
            ),
            None,
        ):
            by_feature[title].append(symbol)
        elif symbol.name == "main":
            yield at(
                symbol,
                "compiler",
                "The program has no main function",
                None,
                "Name the file that has it too. To run a kernel by itself, use `inspector launch`.",
            )
        else:
            yield at(
                symbol,
                "compiler",
                f"{symbol.name} is used, but nothing defines it",
                None,
                "Name the file that defines it too, or its library after `--`: -- -lname.",
            )
    for title, symbols in by_feature.items():
        called = [each.name for each in symbols]
        called[6:] = [f"{len(called) - 6} more"] if called[7:] else called[6:]
        first = next((each for each in symbols if each.file in names), symbols[0])
        yield at(
            first,
            "unsupported",
            _lacks(title),
            f"It calls {listed(called)}, so it was not started.",
            _INSTEAD,
        )
    if not built.missing:
        said = re.sub(r"\S*/(?=ld\b|\d+\.o)", "", built.link_log).strip()[:1500]
        yield Finding(
            code="compiler",
            severity="error",
            file=main,
            message="The program cannot be linked",
            explanation=said,
        )
