"""Adjusts the IR that clang makes of OpenCL, before it is optimised, so that the PTX can be checked."""

import re
from collections.abc import Collection
from string import digits

_BUILT_IN = re.compile(r"^(?:declare|define) [^@\n]*@(_[Z_]\w+)\(", re.MULTILINE)
_KERNEL = re.compile(r"^define [^@\n]*(?:spir|ptx)_kernel [^@\n]*@(\w+)\((.*)\) [^()\n]*\{$", re.MULTILINE)
_DEFINITION = re.compile(r"^(define .*\) (?:\w+ )*#\d+)", re.MULTILINE)
_ATTRIBUTES = re.compile(r"^attributes #\d+ = .*", re.MULTILINE)
_BODY = re.compile(r"^define .*\{\n(?:.*\n)*?\}$", re.MULTILINE)
_LOCAL_VARIABLE = re.compile(r'^(@(?:[\w$.]+|"[^"]*")) = internal addrspace\(3\) global', re.MULTILINE)
_FENCE = re.compile(r'^  fence (?:syncscope\("([^"]*)"\) )?\w+', re.MULTILINE)
_ALLOCA = re.compile(r"^  (%\S+) = alloca (.*), align (\d+)", re.MULTILINE)
_BIRTH = re.compile(
    r"^  call void @llvm\.lifetime\.start\.p0\(i64 (\d+), ptr (%[^\s)]+)\)[^!\n]*(!dbg !\d+)$", re.MULTILINE
)
_PRIVATE_ARRAY = re.compile(r"""^(@\d+) = .* c"'(?:\w+ )*__private [^\["]*\[(\d+)\]""", re.MULTILINE)
_BOUNDS_CHECK = re.compile(r"^(@\d+) = private .* \}, ptr (@\d+), ptr @\d+ \}", re.MULTILINE)
_BOUNDS_TEST = re.compile(
    r"(?P<before>(?:^.* = icmp ul[te] i64 (?P<index>\S+), .*\n  br .*\n\nhandler.*\n(?:.* = zext .*\n)?)?)"
    r"^  call void @__ubsan_handle_out_of_bounds\(ptr (?P<check>@\d+), i64 (?P<constant>[^)]+)\)(?P<line>.*)",
    re.MULTILINE,
)
_INDEXED = re.compile(r"getelementptr inbounds (?:nuw )?\[.*\], ptr (%[^\s,]+),")
_PRINTF = re.compile(r"call i32 \(ptr addrspace\(4\), \.\.\.\) @printf\((.*)\)([^()\n]*)$", re.MULTILINE)
_TYPE = re.compile(r"<\d+ x \w+>|ptr addrspace\(\d\)|\w+")
_PROMOTIONS = {
    **dict.fromkeys(("i8", "i16"), ("sext", "i32")),
    **dict.fromkeys(("half", "float"), ("fpext", "double")),
}
#: A larger variable stays in memory, where the engine knows by itself what was never written.
_LARGEST_MARKED = 256


def built_in_functions(ir: str) -> list[str]:
    """The symbols of those that are called, whether a library has supplied them or not."""
    return _BUILT_IN.findall(ir)


def for_ptxas(ir: str) -> str:
    """NVIDIA's compiler also inlines every function."""
    return _with_attributes(_FENCE.sub(_fence, _with_vprintf(ir)), "alwaysinline")


def for_simulator(ir: str) -> str:
    types = dict(_PRIVATE_ARRAY.findall(ir))
    lengths = {check: types[type] for check, type in _BOUNDS_CHECK.findall(ir) if type in types}
    ir = _BODY.sub(
        lambda body: _without_assumptions(_with_undefined_variables(_with_bounds(body[0], lengths))), ir
    )
    # With every function inlined, each call of a barrier is an instruction of its own. Under the sanitizers'
    # attributes LLVM invents no load, and no branch on a value that may be undefined.
    ir = _with_attributes(for_ptxas(ir), "sanitize_thread sanitize_memory")
    return ir + _keeping_local_variables(ir)


def with_sub_group_sizes(ptx: str, ir: str, usual: int) -> str:
    """Puts each kernel's size in the place of `%sub_group_size`. 0 stands for the work-group's width."""
    numbers = dict(re.findall(r"^(!\d+) = !\{i32 (\d+)\}$", ir, re.MULTILINE))
    required = dict(
        re.findall(r"^define [^@\n]*@(\w+)\(.*!intel_reqd_sub_group_size (!\d+)", ir, re.MULTILINE)
    )
    first, *parts = re.split(r"(?<=\.entry )(\w+)", ptx)
    return first + "".join(
        name + body.replace("%sub_group_size", str(numbers.get(required.get(name)) or usual or "%ntid.x"))
        for name, body in zip(parts[::2], parts[1::2], strict=True)
    )


def with_required_sizes(ptx: str, ir: str) -> str:
    """ptxas keeps to the registers that `reqd_work_group_size` leaves, but clang does not pass it on."""
    nodes = dict(re.findall(r"^(!\d+) = !\{(.*)\}$", ir, re.MULTILINE))
    for kernel, node in re.findall(
        r"^define [^@\n]*@(\w+)\(.*!reqd_work_group_size (!\d+)", ir, re.MULTILINE
    ):
        sizes = nodes[node].replace("i32 ", "")
        ptx = re.sub(rf"(\.entry {kernel}\([^)]*\)\n)(?=\{{)", rf"\1.reqntid {sizes}\n", ptx)
    return ptx


def with_parameter_names(ptx: str, ir: str) -> str:
    """`sum_param_1` becomes `sum_param_1_$_scratch`, in the way that a kernel's variables are named."""
    names = {
        f"{kernel}_param_{index}": name[1]
        for kernel, parameters in _KERNEL.findall(ir)
        for index, parameter in enumerate(_split(parameters))
        if (name := re.search(r"%(\w+)$", parameter, re.ASCII))
    }
    return re.sub(r"\b\w+_param_\d+\b", lambda m: f"{m[0]}_$_{names[m[0]]}" if m[0] in names else m[0], ptx)


def _with_attributes(ir: str, attributes: str) -> str:
    ir = _ATTRIBUTES.sub(lambda group: re.sub(r" (?:noinline|optnone)\b", "", group[0]), ir)
    return _DEFINITION.sub(rf"\1 {attributes}", ir)


def _with_vprintf(ir: str) -> str:
    """PTX has no variadic calls. Each becomes one of a function that packs its arguments for `vprintf`."""
    packers: dict[tuple[str, ...], str] = {}

    def call(match: re.Match[str]) -> str:
        types = tuple(found[0] for each in _split(match[1]) if (found := _TYPE.match(each)))
        return f"call i32 @{packers.setdefault(types, f'__printf{len(packers)}')}({match[1]}){match[2]}"

    ir = _PRINTF.sub(call, ir)
    definitions = "".join(_packer(name, types) for types, name in packers.items())
    return f"{ir}\n{definitions}declare i32 @vprintf(ptr, ptr)\n" if packers else ir


def _packer(name: str, types: tuple[str, ...]) -> str:
    """Each element of a vector is an argument of its own, promoted as C would promote it."""
    lines, offset = [], 0
    for position, type in enumerate(types[1:], 1):
        vector = re.fullmatch(r"<(\d+) x (\w+)>", type)
        for index in range(int(vector[1]) if vector else 1):
            value, own, stem = f"%a{position}", vector[2] if vector else type, f"%a{position}.{index}"
            if vector:
                lines.append(f"{stem} = extractelement {type} {value}, i32 {index}")
                value = stem
            if promotion := _PROMOTIONS.get(own):
                lines.append(f"{stem}.wide = {promotion[0]} {own} {value} to {promotion[1]}")
                value, own = f"{stem}.wide", promotion[1]
            size = 4 if own == "i32" else 8
            offset = -(-offset // size) * size + size
            lines.append(f"{stem}.at = getelementptr i8, ptr %packed, i64 {offset - size}")
            lines.append(f"store {own} {value}, ptr {stem}.at, align {size}")
    parameters = ", ".join(f"{type} %a{position}" for position, type in enumerate(types))
    body = [
        f"%packed = alloca [{offset // 8 + 1} x i64], align 8",
        *lines,
        f"%format = addrspacecast {types[0]} %a0 to ptr",
        "%status = call i32 @vprintf(ptr %format, ptr %packed)",
        "ret i32 0",
    ]
    return f"define internal i32 @{name}({parameters}) alwaysinline {{\n  " + "\n  ".join(body) + "\n}\n"


def _without_assumptions(body: str) -> str:
    """LLVM would remove the very accesses that break them."""
    return body.replace("getelementptr inbounds ", "getelementptr ").replace(" noundef ", " ")


def _with_undefined_variables(body: str) -> str:
    """LLVM takes any value that suits it for a variable with none. This gives it a register never written."""
    variables = {name: (type, int(alignment)) for name, type, alignment in _ALLOCA.findall(body)}

    def marked(birth: re.Match[str]) -> str:
        size, variable, line = int(birth[1]), birth[2], birth[3]
        if size > _LARGEST_MARKED or variable not in variables:
            return birth[0]
        type, alignment = variables[variable]
        step = min(alignment, 8 if re.search(r"i64|double|ptr", type) else 4)
        value = f"%.undefined{birth.start()}"
        register = f"never{birth.start()}{_named_after(variable, variables)}"
        code = f"{{ .reg .b64 {register}; mov.b64 $0, {register}; }}"
        lines = [
            f'{value} = call i64 asm "{code}", "=l"() nounwind readnone willreturn',
            f"{value}.part = {'bitcast' if step == 8 else 'trunc'} i64 {value} to i{8 * step}",
        ]
        for offset in range(0, size, step):
            lines.append(f"{value}.at{offset} = getelementptr i8, ptr {variable}, i64 {offset}")
            lines.append(f"store i{8 * step} {value}.part, ptr {value}.at{offset}, align {step}")
        return birth[0] + "".join(f"\n  {each}, {line}" for each in lines)

    return _BIRTH.sub(marked, body)


def _with_bounds(body: str, lengths: dict[str, str]) -> str:
    """Of clang's tests of indices, keeps those into private arrays, which the engine cannot tell apart."""
    variables = {name for name, *_ in _ALLOCA.findall(body)}

    def report(test: re.Match[str]) -> str:
        if test["check"] not in lengths:
            return test["before"]
        indexed = _INDEXED.search(body, test.end(), test.end() + 1000)
        register = f"index{_named_after(indexed[1] if indexed else '', variables)}"
        code = f"{{ .reg .b64 {register}; mov.b64 {register}, $0; "
        code += f"opencl.outside_array 0, {register}, {lengths[test['check']]}, 0; }}"
        index = test["index"] or test["constant"]
        return f'{test["before"]}  call void asm sideeffect "{code}", "l"(i64 {index}){test["line"]}'

    return _BOUNDS_TEST.sub(report, body)


def _named_after(variable: str, variables: Collection[str]) -> str:
    """Ends a register's name, for findings to read. clang numbers a name that a function uses twice."""
    stem = variable.rstrip(digits)
    is_own = variable in variables and (stem == variable or stem not in variables)
    return f"_$$_{variable[1:]}" if is_own and variable[1:].isidentifier() and variable.isascii() else ""


def _fence(fence: re.Match[str]) -> str:
    """LLVM has no PTX for its own fence, which `__sync_synchronize` makes."""
    instruction = "" if fence[1] == "singlethread" else "membar.gl;"
    return f'  call void asm sideeffect "{instruction}", "~{{memory}}"()'


def _keeping_local_variables(ir: str) -> str:
    """LLVM would drop the reads of one that is never written, and the writes of one that is never read."""
    kept = [f"ptr addrspacecast (ptr addrspace(3) {name} to ptr)" for name in _LOCAL_VARIABLE.findall(ir)]
    if not kept or "\n@llvm.compiler.used = " in ir:
        return ""
    array = f"[{len(kept)} x ptr] [{', '.join(kept)}]"
    return f'\n@llvm.compiler.used = appending global {array}, section "llvm.metadata"\n'


def _split(arguments: str) -> list[str]:
    """At the commas that are outside all brackets."""
    parts, depth, start = [], 0, 0
    for mark in re.finditer(r'"[^"]*"|[,(<\[{}\]>)]', arguments):
        depth += (mark[0] in "(<[{") - (mark[0] in "}]>)")
        if mark[0] == "," and not depth:
            parts.append(arguments[start : mark.start()].strip())
            start = mark.end()
    return [*parts, arguments[start:].strip()]
