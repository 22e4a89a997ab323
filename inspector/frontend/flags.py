"""nvcc's options: what each means to NVRTC, and which only steer the host's compiler or the output."""

import os
import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Literal, NamedTuple

from inspector.model.device import Api

#: "device": NVRTC takes it too. "nvcc": it matters to nvcc alone. "ignored": it cannot change a kernel's
#: figures, or it chooses the target or the output, which are ours to set.
Effect = Literal["device", "nvcc", "ignored"]


class _Flag(NamedTuple):
    short: str
    long: str
    takes_value: bool
    effect: Effect


def _table(effect: Effect, spellings: str) -> Iterator[_Flag]:
    """Each is `short/long`, or one name for both, with `=` after it where it takes a value."""
    for spelling in spellings.split():
        short, _, long = spelling.rstrip("=").partition("/")
        yield _Flag(short, long or short, spelling.endswith("="), effect)


_FLAGS = [
    *_table(
        "device",
        """D/define-macro= U/undefine-macro= I/include-path= isystem/system-include= include/pre-include=
        G/device-debug lineinfo/generate-line-info dopt= maxrregcount= std= use_fast_math ftz= prec-div=
        prec-sqrt= fmad= extra-device-vectorization restrict rdc/relocatable-device-code= dc/device-c
        ewp/extensible-whole-program Xptxas/ptxas-options= w/disable-warnings diag-suppress= diag-warn=
        diag-error= Ofc/Ofast-compile= jtd/jump-table-density= split-compile= default-device
        dD/device-as-default-execution-space""",
    ),
    *_table(
        "nvcc",
        """expt-relaxed-constexpr extended-lambda expt-extended-lambda ccbin/compiler-bindir=
        Xcompiler/compiler-options= Xcudafe= Xcicc= allow-unsupported-compiler Werror= Wreorder
        default-stream= static-global-template-stub= device-entity-has-hidden-visibility=
        Wext-lambda-captures-this Wmissing-launch-bounds Wdefault-stream-launch
        Wno-deprecated-declarations no-host-device-move-forward nohdinitlist/no-host-device-initializer-list
        ftemplate-depth= ftemplate-backtrace-limit= noeh/no-exceptions
        forward-unknown-to-host-compiler forward-unknown-opts""",
    ),
    *_table(
        "ignored",
        """arch/gpu-architecture= code/gpu-code= gencode/generate-code= o/output-file= odir/output-directory=
        c/compile cubin ptx fatbin dw/device-w dlink/device-link dlto lto link lib shared run x= m/machine=
        O/optimize= g/debug pg/profile l/library= L/library-path= Xlinker/linker-options=
        Xnvlink/nvlink-options= Xarchive/archive-options= Xfatbin/fatbin-options= cudart= cudadevrt=
        MD/generate-dependencies-with-compile MMD/generate-nonsystem-dependencies-with-compile
        MF/dependency-output= MT/dependency-target-name= MP/generate-dependency-targets
        t/threads= v/verbose keep keep-dir= save-temps res-usage/resource-usage src-in-ptx/source-in-ptx
        forward-unknown-to-host-linker
        Wno-deprecated-gpu-targets compress-mode= no-compress err-no/display-error-number
        use-local-env objtemp/objdir-as-tempdir time= frandom-seed=""",
    ),
]
_BY_NAME = {name: flag for flag in _FLAGS for name in (flag.short, flag.long)}
KNOWN_OPTIONS = [spelling for flag in _FLAGS for spelling in (f"-{flag.short}", f"--{flag.long}")]
_ATTACHED = re.compile(r"-(isystem|[DUILlOtm])(.+)", re.DOTALL)
_MACRO = re.compile(r"[A-Za-z_$][\w$]*(?:\([^()]*\))?(?:[= ]|$)")
# CMake hands these to nvcc for the host's compiler.
_HOST_FLAG = re.compile(
    r"-(?:W[a-z][\w,=+/.-]*|f(?:PI[CE]|pi[ce]|openmp|no-[\w-]+|visibility\S+)|pthread|pedantic|march=\S+)"
)
_NVRTC_SPELLINGS = {
    "system-include": "include-path",
    "default-device": "device-as-default-execution-space",
}


class GeneratedCode(NamedTuple):
    """`arch=compute_60,code=sm_70` gives the virtual architecture 60 and the real one 70."""

    #: It decides `__CUDA_ARCH__`, which features the code has, and how its warps are scheduled.
    virtual: int
    real: int
    #: Otherwise it is PTX, which the driver compiles for any later card.
    is_machine_code: bool


@dataclass
class Flags:
    #: Each known option by its long name, in order. One that takes no value has "".
    given: list[tuple[str, str]] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)
    #: Unknown options that `-forward-unknown-to-host-compiler` leaves to the host's compiler.
    forwarded: list[str] = field(default_factory=list)

    def values(self, name: str) -> list[str]:
        return [value for given, value in self.given if given == name]

    @property
    def include_folders(self) -> list[str]:
        return self.values("include-path")

    @property
    def forced_includes(self) -> list[str]:
        return self.values("pre-include")

    @property
    def relocatable(self) -> bool:
        return bool(self.values("device-c")) or self.values("relocatable-device-code")[-1:] == ["true"]

    @property
    def macro_directives(self) -> str:
        """The `#define` and `#undef` lines that -D and -U stand for, in their order."""
        return "".join(
            _definition(value) if name == "define-macro" else f"#undef {value}\n"
            for name, value in self.given
            if name in ("define-macro", "undefine-macro")
        )

    @property
    def defined(self) -> dict[str, str]:
        """What -D gives each macro."""
        definitions = (value.partition("=") for value in self.values("define-macro"))
        return {name: body if equals else "1" for name, equals, body in definitions}

    @property
    def generated_code(self) -> list[GeneratedCode]:
        """What `-arch`, `-code` and `-gencode` ask for, without those for one architecture's own features."""
        # Of several -arch, nvcc takes the last.
        arch = self.values("gpu-architecture")[-1:]
        generated = []
        for option in [",".join([*arch, *self.values("gpu-code")]), *self.values("generate-code")]:
            named = re.findall(r"(sm|compute|lto)_(\d{2,3})\b", option)
            for kind, number in named[1:] or named:
                generated.append(GeneratedCode(int(named[0][1]), int(number), kind != "compute"))
        return generated

    @property
    def architectures(self) -> tuple[str, ...]:
        return architectures_in([value for name, value in self.given if name in _TARGET_OPTIONS])

    @property
    def feature_suffixes(self) -> dict[str, str]:
        """`{"sm_90": "a"}` for `-arch=sm_90a`."""
        named = " ".join(value for name, value in self.given if name in _TARGET_OPTIONS)
        return {f"sm_{number}": suffix for number, suffix in re.findall(r"_(\d+)([af])\b", named)}

    def as_options(self, directory: Path) -> list[str]:
        """Those that matter, spelled briefly, and with paths that hold outside `directory`."""
        options = []
        for name, value in self.given:
            flag = _BY_NAME[name]
            is_path = name in ("include-path", "system-include") or (
                name == "pre-include" and (directory / value).exists()
            )
            value = os.path.normpath(directory / value) if is_path else value
            has_features = name in _TARGET_OPTIONS and re.search(r"_\d+[af]\b", value)
            value = value.replace(",", "\\,") if name == "define-macro" else value
            if flag.effect != "ignored" or has_features:
                options.append(f"-{flag.short}{'=' if value and flag.short not in 'DUI' else ''}{value}")
        return [*options, *self.forwarded]

    def for_nvrtc(self) -> list[str]:
        """Without the forced includes, which the caller links to the gathered headers."""
        # NVRTC refuses an option that is given twice, where nvcc takes the last.
        options = {
            (name, value if name in _REPEATABLE else ""): _spelled(_NVRTC_SPELLINGS.get(name, name), value)
            for name, value in self.given
            if _BY_NAME[name].effect == "device" and name not in _SET_BY_US
        }
        return [*options.values(), *(["--relocatable-device-code=true"] if self.relocatable else [])]

    def for_nvcc(self) -> tuple[list[str], str]:
        """The options, and directives for the macros that cannot be options.

        nvcc puts options into shell commands with faulty quoting, so that `-DA=$(…)` would run a program.
        Unknown options go last, as they were given: a newer nvcc may know them.
        """
        options: list[str] = []
        directives: dict[str, str] = {}
        for name, value in self.given:
            macro = re.match(r"\w*", value)
            if name in ("define-macro", "undefine-macro") and macro:
                directives.pop(macro[0], None)
                if not _PLAIN_WORD.fullmatch(value.replace(",", " ")):
                    directives[macro[0]] = f"#undef {macro[0]}\n{_definition(value)}"
                    continue
            if name in _FOLDER_OPTIONS:
                # nvcc runs in a folder of its own. Headers that were gathered need no folder at all.
                value = Path(value).absolute().as_posix()
                if _UNQUOTABLE.search(value):
                    continue
            if _BY_NAME[name].effect != "ignored" and name not in _SET_BY_US:
                options.append(_spelled(name, value))
        options += ["--relocatable-device-code=true"] if self.relocatable else []
        return [*options, *self.forwarded, *self.unknown], "".join(directives.values())

    def split_by_trust(self) -> tuple["Flags", list[str]]:
        """Those that can neither run a program nor write a file, and the others as they were given."""
        harmless = Flags(forwarded=list(filter(_HARMLESS_HOST_FLAG.fullmatch, self.forwarded)))
        withheld = [word for word in (*self.forwarded, *self.unknown) if word not in harmless.forwarded]
        for name, value in self.given:
            if _is_harmless(name, value):
                harmless.given.append((name, value))
            else:
                withheld.append(f"-{_BY_NAME[name].short}={value}")
        return harmless, withheld


def _definition(value: str) -> str:
    head, equals, body = " ".join(value.splitlines()).partition("=")
    return f"#define {head} {body if equals else 1}\n"


def _is_harmless(name: str, value: str) -> bool:
    if name in ("define-macro", "undefine-macro", "pre-include", *_FOLDER_OPTIONS):
        return True
    if _BY_NAME[name].effect == "ignored":
        return True
    if name == "compiler-options":
        return all(map(_HARMLESS_HOST_FLAG.fullmatch, re.split(r"[,\s]+", value.strip('" '))))
    if name == "ptxas-options":
        return bool(_HARMLESS_PTXAS_FLAG.fullmatch(value))
    if name == "Xcudafe":
        return bool(re.fullmatch(r"--(?:diag_\w+=[\w,]+|display_error_number)", value))
    return name not in ("compiler-bindir", "Xcicc") and (not value or bool(_PLAIN_WORD.fullmatch(value)))


_PLAIN_WORD = re.compile(r"[\w=.,+:/-]+", re.ASCII)
_UNQUOTABLE = re.compile(r"[`$'\"\\\n]")
_FOLDER_OPTIONS = ("include-path", "system-include")
# Left out are such as -B, -wrapper, -specs, -fplugin, -Wa, and @file, which name programs or further options.
_HARMLESS_HOST_FLAG = re.compile(
    r"-(?:[DUI][\w=.+/-]+|W(?![alp],)[\w=+-]*|O\w?|g\w*|m[\w=.+-]+|std=[\w+]+|w|pthread|pedantic[\w-]*"
    r"|f(?!plugin|dump|module|opt-info|profile)[\w=+-]+)|[-/](?:EHs?c?|M[DT]d?|W\d|wd\d+|Z[ic][\w:-]*|bigobj|utf-8)",
    re.ASCII,
)
_HARMLESS_PTXAS_FLAG = re.compile(r"(?!-o\b|-optf|--o(?:utput|ptions)-file)-[\w=-]+|\d+", re.ASCII)
_REPEATABLE = {"define-macro", "undefine-macro", "include-path", "system-include", "ptxas-options"}
_REPEATABLE |= {"diag-suppress", "diag-warn", "diag-error"}
_TARGET_OPTIONS = {"gpu-architecture", "gpu-code", "generate-code"}
_SET_BY_US = {"pre-include", "device-c", "relocatable-device-code"}


def architectures_in(options: Sequence[str]) -> tuple[str, ...]:
    """Those that get machine code. Where only PTX is asked for, the architecture that it is for."""
    found = re.findall(r"(sm|compute|lto)_(\d{2,3})", " ".join(options))
    numbers = {number for kind, number in found if kind == "sm"} or {number for _, number in found}
    return tuple(f"sm_{number}" for number in sorted(numbers, key=int))


def _spelled(name: str, value: str) -> str:
    dashes = "-" if name in ("Xcudafe", "Xcicc") else "--"
    return f"{dashes}{name}={value}" if value else f"{dashes}{name}"


def read_flags(options: Sequence[str], api: Api = "cuda") -> Flags:
    """Also serves for OpenCL's -D and -I. Never fails: what it cannot read is `unknown`."""
    flags = Flags()
    words = iter(options)
    for word in words:
        name, equals, value = word.lstrip("-").partition("=")
        flag = _BY_NAME.get(name) if word.startswith("-") else None
        if flag is None and (attached := _ATTACHED.fullmatch(word)) and _is_attached(*attached.groups()):
            flag, equals, value = _BY_NAME[attached[1]], "=", attached[2]
        if flag and flag.takes_value and not equals:
            value = next(words, "")
        if flag is None or flag.takes_value != bool(value):
            if not _HOST_FLAG.fullmatch(word):
                flags.unknown.append(word)
            continue
        parts = _parts(flag.long, value) if api == "cuda" else [value]
        if flag.long == "define-macro" and api == "cuda" and not all(map(_MACRO.match, parts)):
            flags.unknown.append(word)
            continue
        flags.given += [(flag.long, part) for part in parts]
        if flag.long == "compiler-options":
            # nvcc preprocesses with the host's compiler, so its macros and folders reach device code.
            inner = read_flags(
                [part for part in re.split(r"[,\s]+", value) if part[:2] in ("-D", "-U", "-I")]
            )
            flags.given += inner.given
    if flags.values("forward-unknown-to-host-compiler") or flags.values("forward-unknown-opts"):
        flags.forwarded = [word for word in flags.unknown if word[:1] == "-" and word[:2] != "-D"]
        flags.unknown = [word for word in flags.unknown if word not in flags.forwarded]
    return flags


def without_forced_includes(options: Sequence[str]) -> list[str]:
    named = ("-include", "--pre-include")
    pairs = pairwise(["", *options])
    return [word for former, word in pairs if former not in named and word.partition("=")[0] not in named]


def without_macros(options: Sequence[str], names: Container[str]) -> list[str]:
    """Leaves out each -D of one of these names."""
    joined = (
        f"-D{word}" if former == "-D" else word for former, word in pairwise(["", *options]) if word != "-D"
    )
    return [word for word in joined if not (word.startswith("-D") and word[2:].partition("=")[0] in names)]


def _is_attached(letter: str, value: str) -> bool:
    """`-O3` and `-lcublas` hold a value, but `-Ofoo` and `-lineinf0` are mistakes to be named."""
    if letter in "Otm":
        return value.isdigit()
    return letter != "l" or not value.startswith("ine")


def _parts(name: str, value: str) -> list[str]:
    if name == "ptxas-options":
        # "-maxrregcount 32" is one option with its value, but "-v -O2" are two.
        return [re.sub(r"\s+", "=", part.strip()) for part in re.split(r",|\s+(?=-)", value) if part.strip()]
    if name in ("define-macro", "undefine-macro"):
        # nvcc splits at each comma that is neither escaped nor inside double quotes.
        parts = re.findall(r'(?:\\.|"[^"]*"|[^,])+', value, re.DOTALL)
        return [re.sub(r'\\([,"])', r"\1", part) for part in parts]
    return value.split(",") if name in ("include-path", "system-include", "pre-include") else [value]
