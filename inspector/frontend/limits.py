"""How much code is read before it is refused, so that no input can hold up the editor."""

from inspector.model.errors import InspectorError

#: Characters of a file with its headers, once macros are expanded.
MAX_EXPANDED = 2_000_000
#: Tokens that the macros of one file may produce, counting those that are rescanned.
MAX_MACRO_TOKENS = 400_000
#: Levels of headers within headers, and of macro calls within macro arguments.
MAX_PREPROCESSOR_DEPTH = 64
#: Levels of the whole file's syntax tree.
MAX_TREE_DEPTH = 2000
#: Levels of statements, expressions and calls within each other, in one kernel, type or constant.
MAX_NESTING = 150
#: Names and operators that are followed to work out one type, constant or layout.
MAX_EVALUATION_STEPS = 20_000
#: Characters of helpers that are read again for each call, beyond four times the file's length.
MAX_REREAD = 500_000
#: Of one kernel: the locks and waits that are followed, and the findings of each rule.
MAX_PER_KERNEL = 40


class TooComplex(InspectorError):
    """The code passes a limit. The message completes "This was not checked, because …"."""
