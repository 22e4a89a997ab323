"""What a rule is, and what it reports."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from inspector.checks.facts.memory import Memory
from inspector.checks.facts.trace import Site
from inspector.checks.interpreter.syntax import Syntax
from inspector.checks.kernel_facts import KernelFacts
from inspector.model.finding import Edit, Severity


@dataclass(frozen=True)
class Report:
    """A rule's texts use CUDA's words, with code in backticks, and are translated for OpenCL."""

    site: Site
    message: str
    explanation: str
    fix: str
    edits: Sequence[Edit] = ()
    severity: Severity = "warning"
    #: The memory concerned. It decides which assumptions are stated, and which rules supersede this one.
    memory: Memory | None = None
    #: This replaces the rule's own demo.
    demo: str | None = None
    #: The other code whose lines the texts name, each with a few words on its part in the mistake.
    related: dict[Syntax, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Rule:
    code: str
    title: str
    #: This tells the manual why it is a mistake, and what is left alone.
    reason: str
    #: A kernel with the mistake, on a line marked `// <-`, and the same kernel repaired.
    wrong: str
    right: str
    #: The CUDA device on which `wrong` is wrong.
    example_device: str = "sm_61"
    check: Callable[[KernelFacts], Iterable[Report]]
    #: What its edits do, in the simple cases that get them.
    mechanical_fix: str | None = None
    demo: str | None = None
    #: Its findings can be why a launch never ends.
    hangs: bool = False
    #: It checks fences, so it also runs on the `#if` branches of OpenCL that other vendors compile.
    checks_fences: bool = False
