"""Adjusts the IR that clang makes of OpenCL, before it is optimised, so that the PTX can be checked."""

import re
from itertools import count

_DECLARED = re.compile(r"^declare [^@\n]*@(?!llvm\.)([\w$.]+)\(", re.MULTILINE)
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
#: A larger variable stays in memory, where the engine knows by itself what was never written.
_LARGEST_MARKED = 256


def undefined_functions(ir: str) -> list[str]:
    return _DECLARED.findall(ir)


def for_simulator(ir: str) -> str:
    ir = _BODY.sub(lambda body: _without_assumptions(_with_undefined_variables(body[0])), ir)
    ir = _FENCE.sub(_fence, ir)
    # Under the sanitizers' attributes LLVM invents no load, and no branch on a value that may be undefined.
    # With every function inlined, each call of a barrier is an instruction of its own.
    ir = _ATTRIBUTES.sub(lambda group: re.sub(r" (?:noinline|optnone)\b", "", group[0]), ir)
    ir = _DEFINITION.sub(r"\1 alwaysinline sanitize_thread sanitize_memory", ir)
    return ir + _keeping_local_variables(ir)


def with_parameter_names(ptx: str, ir: str) -> str:
    """`sum_param_1` becomes `sum_param_1_$_scratch`, in the way that a kernel's variables are named."""
    names = {
        f"{kernel}_param_{index}": name[1]
        for kernel, parameters in _KERNEL.findall(ir)
        for index, parameter in enumerate(_split(parameters))
        if (name := re.search(r"%(\w+)$", parameter, re.ASCII))
    }
    return re.sub(r"\b\w+_param_\d+\b", lambda m: f"{m[0]}_$_{names[m[0]]}" if m[0] in names else m[0], ptx)


def _without_assumptions(body: str) -> str:
    """LLVM would remove the very accesses that break them."""
    return body.replace("getelementptr inbounds ", "getelementptr ").replace(" noundef ", " ")


def _with_undefined_variables(body: str) -> str:
    """LLVM takes any value that suits it for a variable with none. This gives it a register never written."""
    variables = {name: (type, int(alignment)) for name, type, alignment in _ALLOCA.findall(body)}
    numbers = count()

    def marked(birth: re.Match[str]) -> str:
        size, variable, line = int(birth[1]), birth[2], birth[3]
        if size > _LARGEST_MARKED or variable not in variables:
            return birth[0]
        type, alignment = variables[variable]
        step = min(alignment, 8 if re.search(r"i64|double|ptr", type) else 4)
        value = f"%.undefined{next(numbers)}"
        lines = [
            f'{value} = call i64 asm "{{ .reg .b64 never; mov.b64 $0, never; }}", "=l"() nounwind readnone '
            "willreturn",
            f"{value}.part = {'bitcast' if step == 8 else 'trunc'} i64 {value} to i{8 * step}",
        ]
        for offset in range(0, size, step):
            lines.append(f"{value}.at{offset} = getelementptr i8, ptr {variable}, i64 {offset}")
            lines.append(f"store i{8 * step} {value}.part, ptr {value}.at{offset}, align {step}")
        return birth[0] + "".join(f"\n  {each}, {line}" for each in lines)

    return _BIRTH.sub(marked, body)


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
