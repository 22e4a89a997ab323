import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inspector.frontend.macros import tokenize
from inspector.frontend.target import Target
from inspector.frontend.unit import TranslationUnit
from inspector.model.source import Source

TEXTS = {
    "nested": "#define N 4\n#define SQ(x) ((x)*(x))\nSQ(SQ(N)) SQ (f(1, 2)) SQ;",
    "pasting": "#define CAT(a, b) a##b\n#define xy 3\nCAT(x, y) CAT(, y) CAT(x, ) CAT(1, 2)",
    "variadic": "#define F(a, ...) g(a, ##__VA_ARGS__)\nF(1) F(1, 2, (3, 4))",
    "renamed call": "#define A B\n#define B(x) [x]\nA(1) A",
    "self": "#define x x + 1\n#define f(a) f(a + 1)\nx f(2)",
    "continued": "#define L(p) \\\n  do { /* it's */ p; \\\n  } while (0) // done\nL(a\n+ b);",
    "branches": "#define V 3\n#if V > 2 && !defined(W)\na\n#if 0\nb\n#else\nc\n#endif\n"
    "#elif 1\nd\n#else\ne\n#endif",
    "arithmetic": "#if (1 << 4) / 3 == 5 && -7 % 2 == -1 && 010 == 8 && (U ? 0 : 0x10u)\nyes\n#endif",
    "literals": "#define N 1'000\n#if 'A' == 65 && true and not false\nN\n#endif",
    "raw string": '#define A 1\nR"x(\n#define A 2 /* )" A\n)x" A',
    "has include": '#if defined(__has_include) && !__has_include("absent.h")\nno\n#endif',
    "after a comment": "/* first */ #define A 1\nA",
    "undefined": "#define A 1\n#undef A\n#ifndef A\nA\n#endif",
    "quoted": "#define A 1\n\"A\" /* A\n#define B 2 */ B A1 'A'",
}


def expand(text, headers=None, options=()):
    source = Source(name="dir/main.cu", text=text, api="cuda", headers=headers or {})
    return TranslationUnit(source, Target("cuda", None, options)).source_map


@pytest.mark.skipif(not shutil.which("cpp"), reason="needs a C preprocessor to compare with")
@pytest.mark.parametrize("text", TEXTS.values(), ids=TEXTS)
def test_agrees_with_the_c_preprocessor(text):
    theirs = subprocess.run(
        ["cpp", "-P", "-x", "c++"], input=text, capture_output=True, text=True, check=True
    ).stdout
    assert tokenize(expand(text).text) == tokenize(theirs)


def test_headers_are_found_beside_their_includer_and_read_once():
    headers = {"dir/a.h": '#pragma once\n#include "a.h"\nnear', "other/a.h": "far", "inc/b.h": "B"}
    text = '#include "a.h"\n#include "a.h"\n#include <b.h>\n#include <missing.h>\n'
    assert tokenize(expand(text, headers, ["-DB=7", "-Iinc"]).text) == ["near", "7"]


def test_output_leads_back_to_its_origin():
    text = "#define TWO(x) x; x;\nbefore TWO(a) after"
    expanded = expand(text)

    def source_of(part):
        start = expanded.text.index(part)
        origin = expanded.origin(start, start + len(part))
        return text[origin.start : origin.end], origin.inside_macro

    assert source_of("after") == ("after", False)
    assert source_of("a ; a ;") == ("TWO(a)", False)
    assert source_of("a ;") == ("TWO(a)", True)


PIECES = [
    "#define ",
    "#if ",
    "#else",
    "#endif",
    "#elif ",
    "\n",
    "\\\n",
    "A",
    "B",
    " ",
    *"(),#\"'1/",
    "##",
    "...",
    "/*",
]


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_text_maps_back_into_itself(text):
    expanded = expand(text)
    for offset in range(len(expanded.text)):
        origin = expanded.origin(offset, offset + 1)
        assert 0 <= origin.start <= origin.end <= len(text)
