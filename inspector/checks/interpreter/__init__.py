"""Runs a kernel symbolically, as one of its threads would, and records a trace.

`reader` picks the functions to trace, and gives each an `Interpreter`. That is made of these parts, each
of which holds the ones that are listed before it:

    GraphBuilder  the graph of events, and the variables' values as paths fork and merge
    Types         the types of declarations, from the unit's symbols, which `program` asks
    Storage       what reading, writing and atomics do
    Environment   what each name means
    Evaluator     expressions
    Inliner       calls, to the user's code and to the table in `builtins`
    Declarations  local variables, and their destructors
    LoopBuilder   the values that a loop carries between iterations

C's grammar is recursive, so three calls go the other way: array lengths and file-scope constants need the
evaluator, the evaluator needs the inliner, and a function's body needs the interpreter.

Code outside this package never walks the syntax tree. It asks `syntax` and `source_text`.
"""
