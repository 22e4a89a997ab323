from inspector.frontend.lexical import Lines
from inspector.frontend.target import Target
from inspector.frontend.unit import TranslationUnit
from inspector.model.finding import Span
from inspector.model.source import Source


def read(text, api="cuda"):
    return TranslationUnit(Source(name="k", text=text, api=api), Target(api))


def test_offsets_are_characters():
    name = read("/* größe 🙂 */ __global__ void naïve() {}").kernels[0].name_syntax
    assert (name.text, name.span) == ("naïve", Span("k", 1, 31, 1, 36))


def test_opencl_qualifiers_belong_to_their_declarations():
    unit = read(
        '#include "local.h"\nkernel void f(const global int *a, __local float *b, int c) {}', "opencl"
    )
    (kernel,) = unit.kernels
    assert not unit.syntax.has_error
    assert [parameter.specifiers for parameter in kernel.parameters] == [
        {"const", "global"},
        {"local"},
        set(),
    ]


def test_a_declaration_starts_at_its_first_specifier():
    unit = read("__global__ void k() { __shared__ __align__(16) int t[4]; }")
    assert [variable.syntax.written for variable in unit.variables] == ["__shared__ __align__(16) int t[4];"]


def test_unroll_pragmas_do_not_part_a_loop_from_its_if():
    assert not read("void f() { if (a)\n#pragma unroll 4\nfor (;;) {} }").syntax.has_error


def test_calls_are_named_without_scope_or_object():
    calls = read("void f() { a::b<T>(1, /* two */ 2); x->y.z(); }").find("call")
    assert [(call.name, len(call.arguments)) for call in calls] == [("b", 2), ("z", 0)]


def test_places_past_the_end_give_the_end():
    lines = Lines("ab\ncd")
    assert [lines.offset(1, 9), lines.offset(2, 2), lines.offset(7)] == [2, 4, 5]
    assert lines.line(2) == "cd"


def test_a_variable_in_parentheses_is_no_cast_and_a_type_is_one():
    unit = read("typedef float real; void f(int a, int n) { g((a) + n * 2, (real) + n * 2); }")
    assert [cast.text for cast in unit.find("cast")] == ["(real) + n"]
