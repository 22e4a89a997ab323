"""Every code that a finding can have, and which of two findings about one fault is the one to show.

Codes are stable: users name them in comments that silence findings, and scripts read them from JSON.
"""

from typing import Literal, NamedTuple

#: Which part of the product gives a code. A "cause" explains a compiler's message, or predicts one.
Origin = Literal["build", "cause", "rule", "checks", "fit", "launch", "simulator", "program", "gate", "paste"]

_CODES_BY_ORIGIN: dict[Origin, str] = {
    "build": """compiler left-out missing-header unknown-option no-compiler compiler-stopped not-built
        other-compiler nvcc-fallback estimate wrong-architecture older-architecture before-linking no-kernels
        library-kernels template-not-instantiated launch-not-followed relaxed-constexpr unbalanced-bracket
        header-found part-of-program pytorch-stand-ins unknown-substitution""",
    "cause": """lookalike-character home-made-atomic removed-intrinsic removed-feature half-storage-only
        needs-language needs-extension atomic-arguments atomic-pointer atomic-type needs-header
        needs-architecture unknown-built-in program-scope-variable local-declaration kernel-parameter
        address-space-mismatch shared-declaration host-function separate-compilation impossible-bounds
        index-without-axis opencl-restriction opencl-recursion too-much-shared too-much-constant
        too-many-parameter-bytes svm-visibility missing-macro""",
    "rule": """barrier-while-locked lockstep-deadlock atomic-scope lock-without-fence unlock-without-fence
        lock-not-released read-before-lock atomic-on-private plain-poll signal-without-fence should-be-private
        check-then-act swap-not-retried torn-pair slot-from-plain-read plain-update nan-retry-loop
        uninitialised-shared counter-reset-in-launch divergent-barrier missing-barrier warp-synchronous
        barrier-across-blocks barrier-fence-flag grid-barrier grid-barrier-reused""",
    "checks": "not-checked suspect-loop",
    "fit": """launch-block-size launch-block-dimension launch-grid launch-cluster launch-required-block
        launch-bounds launch-registers launch-shared launch-constant launch-parameters launch-stack recursion
        cluster-size stack-reserve""",
    "launch": """timed-out launch-error launch-crash launch-cooperative buffer-overrun not-simulated
        wrong-result""",
    "simulator": """out-of-bounds misaligned uninitialised-read data-race divergent-barrier warp-mask deadlock
        timed-out unsupported assertion-failed trap stack-overflow order-dependent uncoalesced-access
        bank-conflict unwaited-copy""",
    "program": """host-pointer device-pointer wrong-pointer copy-too-long copy-direction size-in-elements
        use-after-free double-free leak never-written stream-race host-race managed-while-busy call-failed
        out-of-memory lost-output program-crash output-limit child-process stopped simulated-times
        assumed-figures""",
    "gate": "over-budget budget-unchecked baseline-differs baseline-new-kernel grew",
    "paste": "runtime-error log-fits log-for-other-target fragment",
}
#: The simulator shares two codes with a rule and a real launch, and those keep their first origin.
CODES: dict[str, Origin] = {
    code: origin for origin, codes in reversed(_CODES_BY_ORIGIN.items()) for code in codes.split()
}

#: What two findings must both be about to be one fault: a file, a line, or a kernel's variable or buffer.
Extent = Literal["file", "line", "memory"]


class Supersession(NamedTuple):
    code: str
    extent: Extent
    #: The codes that say it better.
    by: tuple[str, ...]


SUPERSESSIONS = (
    Supersession("too-much-shared", "file", ("launch-shared",)),
    Supersession("too-much-constant", "file", ("launch-constant",)),
    Supersession("recursion", "file", ("opencl-recursion",)),
    Supersession("compiler", "line", tuple(code for code, origin in CODES.items() if origin == "cause")),
    Supersession("atomic-pointer", "line", ("atomic-on-private",)),
    # Among the rules, the one that says it better comes earlier in the list of rules.
    Supersession("barrier-across-blocks", "memory", ("counter-reset-in-launch", "plain-update")),
    Supersession("barrier-fence-flag", "memory", ("barrier-across-blocks", "counter-reset-in-launch")),
    Supersession("check-then-act", "memory", ("should-be-private",)),
    Supersession("lockstep-deadlock", "memory", ("barrier-while-locked",)),
    Supersession(
        "missing-barrier",
        "memory",
        (
            "should-be-private",
            "plain-update",
            "check-then-act",
            "slot-from-plain-read",
            "uninitialised-shared",
        ),
    ),
    Supersession("plain-update", "memory", ("should-be-private", "check-then-act")),
    Supersession("slot-from-plain-read", "memory", ("check-then-act",)),
    Supersession(
        "warp-synchronous",
        "memory",
        ("should-be-private", "plain-update", "check-then-act", "uninitialised-shared", "missing-barrier"),
    ),
)
_BY = {(each.code, each.extent): each.by for each in SUPERSESSIONS}

#: For a code of the simulator's, the rules that warn of what it sees.
CONFIRMS = {
    code: frozenset(rules.split())
    for code, rules in {
        "data-race": """atomic-scope lock-without-fence unlock-without-fence read-before-lock plain-poll
            signal-without-fence should-be-private check-then-act torn-pair slot-from-plain-read plain-update
            counter-reset-in-launch missing-barrier warp-synchronous barrier-across-blocks
            barrier-fence-flag""",
        "deadlock": """barrier-while-locked lockstep-deadlock lock-not-released plain-poll nan-retry-loop
            divergent-barrier grid-barrier grid-barrier-reused""",
        "divergent-barrier": "divergent-barrier barrier-while-locked",
        "uninitialised-read": "uninitialised-shared",
    }.items()
}


def superseding(code: str, extent: Extent) -> tuple[str, ...]:
    """The codes of the findings that take the place of one with this code."""
    return _BY.get((code, extent), ())


def is_cause(code: str) -> bool:
    return CODES.get(code) == "cause"
