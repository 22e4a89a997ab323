from inspector.frontend import walk
from inspector.frontend.parse import Lines, parse


def test_offsets_are_characters():
    parsed = parse("/* größe 🙂 */ __global__ void naïve() {}", "cuda")
    name = walk.declared_name(walk.kernels(parsed)[0])
    assert (parsed.text_of(name), parsed.position(name)) == ("naïve", (1, 31))
    assert parsed.node_at(1, 33) == name


def test_opencl_qualifiers_belong_to_their_declarations():
    parsed = parse(
        '#include "local.h"\nkernel void f(const global int *a, __local float *b, int c) {}', "opencl"
    )
    (kernel,) = walk.kernels(parsed)
    assert not parsed.root.has_error
    assert [walk.specifiers(parsed, p) for p in walk.parameters(kernel)] == [
        {"const", "global"},
        {"local"},
        set(),
    ]


def test_unroll_pragmas_do_not_part_a_loop_from_its_if():
    assert not parse("void f() { if (a)\n#pragma unroll 4\nfor (;;) {} }", "cuda").root.has_error


def test_calls_are_named_without_scope_or_object():
    parsed = parse("void f() { a::b<T>(1, /* two */ 2); x->y.z(); }", "cuda")
    calls = walk.descendants(parsed.root, "call_expression")
    assert [(walk.callee_name(parsed, c), len(walk.arguments(c))) for c in calls] == [("b", 2), ("z", 0)]


def test_places_past_the_end_give_the_end():
    lines = Lines("ab\ncd")
    assert [lines.offset(1, 9), lines.offset(2, 2), lines.offset(7)] == [2, 4, 5]
    assert lines.line(2) == "cd"


def test_a_variable_in_parentheses_is_no_cast_and_a_type_is_one():
    parsed = parse("typedef float real; void f(int a, int n) { g((a) + n * 2, (real) + n * 2); }", "cuda")
    casts = walk.descendants(parsed.root, "cast_expression")
    assert [parsed.text_of(cast) for cast in casts] == ["(real) + n"]
