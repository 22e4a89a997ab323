"""Writes docs/rules.md from the rules: `python -m inspector.checks.manual > docs/rules.md`."""

from textwrap import dedent, fill

from inspector.checks.analysis import WHAT_IS_NOT_CHECKED
from inspector.checks.rule import Rule
from inspector.checks.rules import RULES
from inspector.frontend import limits

_WIDTH = 110

_INTRODUCTION = """\
# Synchronisation rules

<!-- Generated from inspector/checks/rules/ by `python -m inspector.checks.manual > docs/rules.md`. -->

These mistakes compile cleanly. The editor, `inspector build` and `inspector explain` look for them in CUDA
and OpenCL, through macros, helpers, methods, lambdas and your own headers, in the `#if` branches that the
selected device compiles. The page uses CUDA's words: a thread is a work-item, a block a work-group, and
shared memory local memory. [Static analysis](static-analysis.md) has the method, and the known misses and
false alarms.
"""

_REFERENCE = f"""\
## Silencing a finding

| Comment | Covers |
|---|---|
| `// inspector: ignore` | Its own line or, if it stands alone, the next line of code |
| `// inspector: ignore[plain-update, plain-poll]` | The same, for these codes only |
| `// inspector: ignore-file[lockstep-deadlock]` | The whole file; without a list, for every code |

An error can be silenced only if a run showed it.

## Fragments

The rules run on code that does not build. In pasted statements, and in a helper that no kernel calls, a
finding ends with what was assumed: that every thread runs the code, that an undeclared name is memory which
the threads share, and that an undeclared `tid` or `idx` is the thread's index.

## What is not checked

{fill(WHAT_IS_NOT_CHECKED, _WIDTH)}

Past one of these limits, a file or kernel gets a `not-checked` note instead of findings.

| What | Limit |
|---|---|
| A file with its headers, once macros are expanded | {limits.MAX_EXPANDED:,} characters |
| What its macros produce | {limits.MAX_MACRO_TOKENS:,} tokens |
| Headers within headers, and macro calls within macro arguments | {limits.MAX_PREPROCESSOR_DEPTH} levels |
| Statements, expressions and calls within each other | {limits.MAX_NESTING} levels |
| Helpers, counted once for each call | {limits.MAX_REREAD:,} characters more than four times the file |

In one kernel, {limits.MAX_PER_KERNEL} locks and waits are followed, and no rule gives more findings.
"""


def manual() -> str:
    rows = [
        f"| [`{rule.code}`](#{rule.code}) | {rule.title} | {rule.mechanical_fix or ''} |" for rule in RULES
    ]
    table = "\n".join(["| Code | Mistake | Offered as an edit |", "|---|---|---|", *rows, ""])
    return "\n".join([_INTRODUCTION, table, _REFERENCE, *map(_section, RULES)])


def _section(rule: Rule) -> str:
    demo = f" To see it happen: `inspector run {rule.demo}`." if rule.demo else ""
    wrong, right = (f"```c++\n{dedent(code).strip()}\n```" for code in (rule.wrong, rule.right))
    text = fill(f"**{rule.title}.** {rule.reason}{demo}", _WIDTH, break_on_hyphens=False)
    return f"## {rule.code}\n\n{text}\n\n{wrong}\n\nRepaired:\n\n{right}\n"


if __name__ == "__main__":
    print(manual(), end="")
