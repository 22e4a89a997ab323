"""Every form of arithmetic instruction, as a kernel that applies it to edge values and random ones."""

import random
import re
import struct
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

CASES = 2048
HEADER = ".version 8.5\n.target sm_90\n.address_size 64\n"
ROUNDINGS = ("rn", "rz", "rm", "rp")
INTEGERS = ("s16", "u16", "s32", "u32", "s64", "u64")
WORDS = ("s32", "u32", "s64", "u64")
ORDERS = ("eq", "ne", "lt", "le", "gt", "ge")
FLOAT_ORDERS = (*ORDERS, *(f"{order}u" for order in ORDERS), "num", "nan")
#: Exponent and fraction bits.
FORMATS = {"f16": (5, 10), "bf16": (8, 7), "f32": (8, 23), "f64": (11, 52)}


class Form(NamedTuple):
    #: PTX that computes `d` from `a`, `b`, `c` and `e`.
    code: str
    #: Of the result, and then of each source. "n" is a count of bits, "nz" a divisor, and "p" a predicate.
    types: tuple[str, ...]


def form(opcode, result, *sources):
    return Form(f"{opcode} {', '.join('dabce'[: len(sources) + 1])};", (result, *sources))


def each(*options):
    """Every choice of modifiers, joined. An empty one is left out."""
    choices = product(*([option] if isinstance(option, str) else option for option in options))
    return [".".join(filter(None, choice)) for choice in choices]


def same(count, *options):
    """Forms whose result and `count` sources all have the type that the opcode ends in."""
    return [form(opcode, *[opcode.rpartition(".")[2]] * (count + 1)) for opcode in each(*options)]


def _integer_forms():
    yield from same(2, ("add", "sub", "min", "max", "mul.lo", "mul.hi"), INTEGERS)
    yield from same(3, ("mad.lo", "mad.hi", "sad"), INTEGERS)
    yield from same(2, ("add.sat", "sub.sat", "min.relu", "max.relu"), "s32")
    yield from same(2, ("add", "min", "max"), ("s16x2", "u16x2")) + same(2, ("min", "max"), "relu", "s16x2")
    yield from same(2, "mul24", ("lo", "hi"), ("s32", "u32")) + same(3, "mad24", ("lo", "hi"), ("s32", "u32"))
    yield from same(3, ("mad.hi", "mad24.hi"), "sat.s32") + same(1, ("abs", "neg"), ("s16", "s32", "s64"))
    yield from same(2, ("and", "or", "xor"), ("b16", "b32", "b64")) + same(
        1, ("not", "cnot"), ("b16", "b32", "b64")
    )
    yield from same(1, "brev", ("b32", "b64")) + same(3, "prmt.b32")
    for type in INTEGERS:
        yield from (form(f"{name}.{type}", type, type, f"nz{type}") for name in ("div", "rem"))
        yield from (form(f"setp.{order}.{type}", "p", type, type) for order in ORDERS)
        yield form(f"shr.{type}", type, type, "n")
        yield form(f"shl.b{type[1:]}", type, type, "n")
        yield form(f"selp.{type}", type, type, type, "p")
        yield form(f"slct.{type}.s32", type, type, type, "s32")
    for type, wide in (("s16", "s32"), ("u16", "u32"), ("s32", "s64"), ("u32", "u64")):
        yield from (
            form(f"mul.wide.{type}", wide, type, type),
            form(f"mad.wide.{type}", wide, type, type, wide),
        )
    for type in WORDS:
        bits = f"b{type[1:]}"
        yield from (form(f"{name}.{type}", "u32", type) for name in ("bfind", "bfind.shiftamt"))
        yield from (form(f"{name}.{bits}", "u32", bits) for name in ("popc", "clz"))
        yield from (
            form(f"bfe.{type}", type, type, "n", "n"),
            form(f"bfi.{bits}", bits, bits, bits, "n", "n"),
        )
        for name in ("add", "sub"):
            yield Form(
                f"{name}.cc.{type} d, a, b; {name}c.cc.{type} d, c, e; {name}c.{type} d, d, a;", (type,) * 5
            )
        for part in ("lo", "hi"):
            code = f"mad.{part}.cc.{type} d, a, b, c; madc.{part}.cc.{type} d, e, d, c; addc.{type} d, d, 0;"
            yield Form(code, (type,) * 5)
    yield from (
        form(opcode, "b32", "b32", "b32", "n") for opcode in each("shf", ("l", "r"), ("clamp", "wrap"), "b32")
    )
    yield from (form(opcode, "b32", "n", "n") for opcode in each("bmsk", ("clamp", "wrap"), "b32"))
    yield from (
        form(opcode, "b32", "b32", "n") for opcode in each("szext", ("clamp", "wrap"), ("s32", "u32"))
    )
    yield from (
        form(f"prmt.b32.{mode}", *["b32"] * 4) for mode in ("f4e", "b4e", "rc8", "ecl", "ecr", "rc16")
    )
    yield from (
        Form(f"lop3.b32 d, a, b, c, {table};", ("b32",) * 4) for table in (0x1A, 0x80, 0x96, 0xE8, 0xFE)
    )
    yield Form("and.b32 b, b, 31; rem.s32 c, c, 9; fns.b32 d, a, b, c;", ("b32",) * 4)
    yield from same(3, ("dp4a", "dp2a.lo", "dp2a.hi"), ("s32", "u32"), ("s32", "u32"))
    yield from (form(f"{name}.pred", "p", "p", "p") for name in ("and", "or", "xor"))
    yield from (
        Form(f"setp.lt.{logic}.s32 c|d, a, b, !c;", ("p", "s32", "s32", "p"))
        for logic in ("and", "or", "xor")
    )
    yield from (form(f"set.lt.{to}.s32", "b32", "s32", "s32") for to in ("u32", "f32"))
    yield from (Form("mov.b64 d, {a, b};", ("b64", "b32", "b32")), Form("mov.b64 {_, d}, a;", ("b32", "b64")))
    yield Form("mov.b64 d, {a, b, c, e};", ("b64", *["b16"] * 4))


def _video_forms():
    names = ("vadd", "vsub", "vabsdiff", "vmin", "vmax")
    for sign, parts in product(("s32", "u32"), "24"):
        for opcode in each(
            [name + parts for name in (*names, "vavrg")], sign, sign, sign, ("", "sat", "add")
        ):
            yield form(opcode, *["b32"] * 4)
        yield from (
            form(opcode, *["b32"] * 4)
            for opcode in each(f"vset{parts}", sign, sign, ("lt", "eq"), ("", "add"))
        )
    for opcode in each(names, ("s32.s32.s32", "u32.u32.u32")):
        yield from (form(f"{opcode}.sat", *["b32"] * 3), form(f"{opcode}.add", *["b32"] * 4))
        yield Form(f"{opcode} d, a.b1, b.h1;", ("b32",) * 3)
    yield from (form(f"{name}.u32.u32.u32.clamp.add", "b32", "b32", "n", "b32") for name in ("vshl", "vshr"))


def _float_forms():
    ftz, sat = ("", "ftz"), ("", "sat")
    yield from same(2, ("add", "sub", "mul"), ROUNDINGS, ftz, sat, "f32") + same(
        3, "fma", ROUNDINGS, ftz, sat, "f32"
    )
    yield from same(2, "div", ROUNDINGS, ftz, "f32") + same(1, ("sqrt", "rcp"), ROUNDINGS, ftz, "f32")
    yield from same(2, ("add", "sub", "mul", "div"), ROUNDINGS, "f64") + same(3, "fma", ROUNDINGS, "f64")
    yield from same(1, ("sqrt", "rcp"), ROUNDINGS, "f64") + same(3, "mad.rn", ("f32", "f64"))
    yield from same(2, ("min", "max"), ftz, ("", "NaN"), ("f32", "f16", "f16x2")) + same(
        2, ("min", "max"), "f64"
    )
    yield from same(2, ("min", "max"), ("", "NaN"), ("bf16", "bf16x2")) + same(2, "copysign", ("f32", "f64"))
    yield from same(1, ("abs", "neg"), ftz, ("f32", "f16", "f16x2")) + same(
        1, ("abs", "neg"), ("f64", "bf16", "bf16x2")
    )
    yield from same(2, ("add", "sub", "mul"), "rn", ftz, sat, ("f16", "f16x2"))
    yield from same(3, "fma.rn", ftz, ("", "sat", "relu"), ("f16", "f16x2"))
    yield from same(2, ("add", "sub", "mul"), "rn", ("bf16", "bf16x2")) + same(
        3, "fma.rn", ("", "relu"), ("bf16", "bf16x2")
    )
    for type in FORMATS:
        yield from (form(opcode, "p", type, type) for opcode in each("setp", FLOAT_ORDERS, type))
    yield from (form("setp.lt.ftz.f32", "p", "f32", "f32"), form("slct.b32.f32", "b32", "b32", "b32", "f32"))
    yield from (
        form(f"set.le.{to}.{type}", to, type, type) for type in ("f16x2", "bf16x2") for to in (type, "u32")
    )
    yield from (
        form("set.gt.f16.f16", *["f16"] * 3),
        Form("setp.lt.f16x2 c|d, a, b;", ("p", "f16x2", "f16x2", "p")),
    )
    tests = ("finite", "infinite", "number", "notanumber", "normal", "subnormal")
    yield from (form(f"testp.{test}.{type}", "p", type) for test in tests for type in ("f32", "f64"))


def _conversion_forms():
    integers, whole = ("s8", "u8", *INTEGERS), [f"{rounding}i" for rounding in ROUNDINGS]
    for to, source in product(integers, integers):
        yield form(f"cvt.{to}.{source}", to, source)
        is_wider = (
            int(to[1:]) > int(source[1:])
            if to[0] == "s"
            else source[0] == "u" and int(to[1:]) >= int(source[1:])
        )
        if not is_wider and to != source:
            yield form(f"cvt.sat.{to}.{source}", to, source)
    for integer, type in product(integers, FORMATS):
        if type != "bf16" or integer in INTEGERS:
            yield from (form(opcode, integer, type) for opcode in each("cvt", whole, integer, type))
            yield from (form(opcode, type, integer) for opcode in each("cvt", ROUNDINGS, type, integer))
    for type in FORMATS:
        yield from same(1, "cvt", whole, type, type)
    yield from same(1, "cvt", ("rni.ftz", "rmi.ftz", "ftz", "sat", "ftz.sat"), "f32.f32") + same(
        1, "cvt.sat.f64.f64"
    )
    for to, source in (("f32", "f64"), ("f16", "f64"), ("bf16", "f64"), ("f16", "f32"), ("bf16", "f32")):
        yield from (form(opcode, to, source) for opcode in each("cvt", ROUNDINGS, to, source))
        yield form(f"cvt.{source}.{to}", source, to)
    yield from (form("cvt.rn.ftz.f32.f64", "f32", "f64"), form("cvt.ftz.f64.f32", "f64", "f32"))
    yield from (form("cvt.rpi.ftz.s32.f32", "s32", "f32"), form("cvt.rna.tf32.f32", "b32", "f32"))
    yield from (form(opcode, "b32", "f32") for opcode in each("cvt", ("rn", "rz"), "tf32.f32"))
    for half in ("f16", "bf16"):
        modes = each("cvt", ("rn", "rz"), ("", "relu"), ("", "satfinite"))
        yield from (form(f"{mode}.{half}x2.f32", "b32", "f32", "f32") for mode in modes)
    for small in ("e4m3x2", "e5m2x2"):
        yield from (
            form(opcode, "b16", "f32", "f32")
            for opcode in each("cvt.rn.satfinite", ("", "relu"), small, "f32")
        )
        yield from (
            form(f"cvt.rn.satfinite.{small}.f16x2", "b16", "f16x2"),
            form(f"cvt.rn.f16x2.{small}", "b32", "b16"),
        )
    yield from (form(f"cvt.pack.sat.{to}.s32", "b32", "s32", "s32") for to in ("u16", "s16"))
    yield from (
        form(f"cvt.pack.sat.{to}.s32.b32", "b32", "s32", "s32", "b32") for to in ("u8", "s8", "u4", "s4")
    )


def _atomic_forms():
    """Each gives what the atomic left in memory. `cell` is the thread's own, in global or shared memory."""
    opcodes = (
        each(("add", "min", "max"), ("s32", "u32", "u64"))
        + each(("min", "max"), "s64")
        + ["inc.u32", "dec.u32"]
    )
    opcodes += [*each(("and", "or", "xor", "exch", "cas"), ("b32", "b64")), "cas.b16", "add.f32", "add.f64"]
    for opcode, space in product(
        opcodes + each("add.noftz", ("f16", "f16x2", "bf16", "bf16x2")), ("global", "shared")
    ):
        type, count = opcode.rpartition(".")[2], 3 if opcode.startswith("cas") else 2
        cell, bits = f"[{space}_cell]", f"b{bits_of(type)}"
        code = f"st.volatile.{space}.{bits} {cell}, a; "
        code += f"atom.{space}.{opcode} d, {cell}, {', '.join('bc'[: count - 1])}; "
        yield Form(f"{code}ld.volatile.{space}.{bits} d, {cell};", (type,) * (count + 1))


def _warp_forms():
    for mode in ("up", "down", "bfly", "idx"):
        masked = "and.b32 c, c, 0x1f1f; "
        yield Form(f"{masked}shfl.sync.{mode}.b32 d, a, b, c, -1;", ("b32",) * 4)
        yield Form(f"{masked}shfl.sync.{mode}.b32 a|d, a, b, c, -1;", ("p", "b32", "b32", "b32"))
    yield from (Form(f"vote.sync.{mode}.pred d, a, -1;", ("p", "p")) for mode in ("all", "any", "uni"))
    yield Form("vote.sync.ballot.b32 d, !a, -1;", ("b32", "p"))
    for opcode in each("match", ("any", "all"), "sync", ("b32", "b64")):
        yield Form(f"{opcode} d, a, -1;", ("b32", opcode[-3:]))
    for opcode in each(
        "redux.sync", [*each(("add", "min", "max"), ("s32", "u32")), *each(("and", "or", "xor"), "b32")]
    ):
        yield Form(f"{opcode} d, a, -1;", ("b32", "b32"))


def bits_of(type):
    if type in ("n", "p"):
        return 32
    bits = int(re.search(r"\d+", type)[0])
    return 2 * bits if type.endswith("x2") else bits


FAMILIES = {
    name: list(dict.fromkeys(forms()))
    for name, forms in {
        "integers": _integer_forms,
        "video": _video_forms,
        "floats": _float_forms,
        "conversions": _conversion_forms,
        "atomics": _atomic_forms,
        "warps": _warp_forms,
    }.items()
}
#: The card's answers to these need only lie within a documented error of ours.
APPROXIMATE = [
    *same(1, ("sin", "cos", "lg2", "ex2", "rsqrt", "sqrt", "rcp"), "approx", ("", "ftz"), "f32"),
    *same(2, "div", ("approx", "full"), ("", "ftz"), "f32"),
    *same(1, "tanh.approx", ("f32", "f16")),
    *same(1, ("ex2.approx.f16", "rcp.approx.ftz.f64", "rsqrt.approx.ftz.f64", "rsqrt.approx.f64")),
]


def _float_edges(type):
    exponent, fraction = FORMATS[type]
    one, infinity = (1 << exponent - 1) - 1 << fraction, (1 << exponent) - 1 << fraction
    half_step = 1 << fraction - 1
    magnitudes = [0, 1, (1 << fraction) - 1, 1 << fraction, one - (1 << fraction), one - 1, one, one + 1]
    magnitudes += [one + half_step, one + (1 << fraction) + half_step // 2, infinity - 1, infinity]
    magnitudes += [infinity + half_step + 1, infinity + 1]
    magnitudes += [min(one + (power << fraction), infinity) for power in (7, 15, 31, 32, 63)]
    return [magnitude | sign << exponent + fraction for magnitude in magnitudes for sign in (0, 1)]


@cache
def _edges(type):
    if type in ("n", "p"):
        return (
            [0, 1]
            if type == "p"
            else [0, 1, 7, 8, 15, 16, 17, 31, 32, 33, 63, 64, 65, 255, 256, 257, 0xFFFFFFFF]
        )
    if type.removesuffix("x2") in FORMATS:
        halves = _float_edges(type.removesuffix("x2"))
        return (
            [a | b << 16 for a, b in zip(halves, halves[::-1], strict=True)]
            if type.endswith("x2")
            else halves
        )
    bits = bits_of(type)
    near = {
        (sign * (1 << power) + step) % (1 << bits)
        for power in (0, 7, bits // 2, bits - 1)
        for step in (-1, 0, 1)
        for sign in (1, -1)
    }
    return sorted(near)


def _random(type, generator):
    if type in ("n", "p"):
        return generator.getrandbits(6) if type == "n" else int(generator.random() < 0.9)
    bits = generator.getrandbits(bits_of(type))
    if type not in FORMATS or generator.random() < 0.4:
        return bits >> (generator.getrandbits(6) % bits_of(type) if generator.random() < 0.3 else 0)
    # Numbers of a like size, so that sums and conversions round.
    exponent, fraction = FORMATS[type]
    power = (1 << exponent - 1) - 5 + generator.getrandbits(4)
    return bits & ~((1 << exponent) - 1 << fraction) | power << fraction


@cache
def inputs(types):
    """Four numbers for each case: combinations of edge values, and then random ones."""
    generator, kinds = random.Random(" ".join(types)), [type.removeprefix("nz") for type in types]
    combinations = np.prod([len(_edges(kind)) for kind in kinds])
    if combinations <= CASES * 3 // 4:
        rows = [list(row) for row in product(*map(_edges, kinds))]
    else:
        rows = [
            [(edges := _edges(kind))[generator.getrandbits(16) % len(edges)] for kind in kinds]
            for _ in range(CASES // 2)
        ]
    rows += [[_random(kind, generator) for kind in kinds] for _ in range(CASES - len(rows))]
    padded = (
        [value or type.startswith("nz") for value, type in zip(row, types, strict=True)] + [0] * 4
        for row in rows
    )
    return b"".join(struct.pack("<4Q", *row[:4]) for row in padded)


def _kernel(name, form):
    lines = []
    for letter, type, offset in zip("dabce", form.types, range(-8, 32, 8), strict=False):
        bits = max(bits_of(type), 16)
        lines.append(f".reg .pred {letter};" if type == "p" else f".reg .b{bits} {letter};")
        if letter != "d":
            load = f"ld.global.b{bits} {'word' if type == 'p' else letter}, [given+{offset}];"
            lines.append(f"{load} setp.ne.u32 {letter}, word, 0;" if type == "p" else load)
    result = form.types[0]
    store = (
        "selp.u32 word, 1, 0, d; st.global.u32 [global_cell], word;"
        if result == "p"
        else f"st.global.b{bits_of(result)} [global_cell], d;"
    )
    return f""".visible .entry {name}(.param .u64 from, .param .u64 to) {{
.reg .u32 word, index, shared_cell; .reg .u64 given, global_cell; .shared .align 8 .b8 cells[2048];
mov.u32 index, %tid.x; mov.u32 shared_cell, cells; mad.lo.u32 shared_cell, index, 8, shared_cell;
mov.u32 word, %ctaid.x; mad.lo.u32 index, word, 256, index;
ld.param.u64 given, [from]; mad.wide.u32 given, index, 32, given;
ld.param.u64 global_cell, [to]; mad.wide.u32 global_cell, index, 8, global_cell;
{" ".join(lines)}
{form.code}
{store}
ret;
}}
"""


def module_of(forms):
    """Each kernel, k0 and on, takes `inputs` and room for eight bytes a case, in blocks of 256."""
    return HEADER + "".join(_kernel(f"k{index}", form) for index, form in enumerate(forms))
