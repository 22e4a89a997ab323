"""What the built-in functions of CUDA, OpenCL, libcu++ and cooperative groups do. `_TABLE` lists them."""

import re
from collections.abc import Callable
from functools import lru_cache

from msgspec.structs import replace
from tree_sitter import Node

from inspector.checks.facts.memory import Place
from inspector.checks.facts.trace import BOTH_SPACES, Event, MemoryOrder, Sync
from inspector.checks.facts.uniformity import (
    BLOCK,
    DATA,
    UNKNOWN,
)
from inspector.checks.facts.values import Value, dependencies
from inspector.checks.interpreter.expressions import Evaluator
from inspector.frontend import nodes
from inspector.frontend.types import Space, ThreadScope, scope_in

# This is wider than the table of capabilities: a call that no compiler accepts still shows its intent.
_ATOMIC = re.compile(
    r"(?:atomic(?=[A-Z])|atom_|(?:__nv_|__)?atomic_(?:fetch_|flag_)?)"
    r"(?P<operation>add|sub|inc|dec|min|max"
    r"|and|or|xor|exch|xchg|exchange|cas|cmpxchg|compare_exchange|load|store|test_and_set|clear|init)"
    r"(?:_strong|_weak)?(?:_explicit|_n|(?P<block>_block)|_system)?",
    re.IGNORECASE,
)
_OPERATIONS = {"xchg": "exch", "exchange": "exch", "cmpxchg": "cas", "test_and_set": "exch", "clear": "store"}
_TAKES_ORDER = re.compile(r"atomic_(?:fetch_|flag_|exchange|compare_|load|store)|__(?:nv_)?atomic")
_ORDERS: dict[str, MemoryOrder] = {"relaxed": "relaxed", "acquire": "acquire", "release": "release"}
_ORDERS |= {"consume": "acquire", "read_mem_fence": "acquire", "write_mem_fence": "release"}
_ORDER_OR_SCOPE = re.compile(r"[\w:]*(?:memory_order|_scope_)")
_ORDER = re.compile(r"(?:memory_order(?:_|::)|ATOMIC_)(\w+)")
_FENCE_FLAGS: dict[str, Space] = {"CLK_LOCAL_MEM_FENCE": "shared", "CLK_GLOBAL_MEM_FENCE": "global"}
_WORK_ITEM = {
    **dict.fromkeys(("get_local_id", "get_local_linear_id"), "thread_idx"),
    **dict.fromkeys(("get_local_size", "get_enqueued_local_size"), "block_dim"),
    "get_group_id": "block_idx",
    "get_num_groups": "grid_dim",
}
GROUP_SCOPES: dict[str, ThreadScope] = {
    **dict.fromkeys(("this_thread_block", "thread_block"), "block"),
    **dict.fromkeys(("this_grid", "grid_group", "this_cluster", "cluster_group", "this_multi_grid"), "grid"),
    **dict.fromkeys(("tiled_partition", "thread_block_tile", "coalesced_threads", "coalesced_group"), "warp"),
}
_TO_FLOAT = r"__\w+_as_(?:float|double|half)|as_(?:float|double|half)|__\w+2(?:float|double)(?:_r.)?"
_TO_INTEGER = r"__(?:float|double|half)_as_\w+|(?:as|convert)_u?(?:int|long|short|char)\w*|__\w+2u?int\w*"
_PURE = (
    r"(?:__|native_|half_)?(?:[fu]?(?:min|max|abs|mod)|l?l?abs|clamp|r?sqrt|a?(?:sin|cos|tan)h?|atan2"
    r"|exp(?:2|10)?|log(?:2|10|1p)?|pow[nr]?|floor|ceil|l?round|l?rint|trunc|fma|mad"
    r"|u?mul(?:hi|64hi)|popc(?:ount|ll)?"
    r"|ffs|clz|brev|isnan|isinf|isfinite|select|mix|dot|cross|length|normalize|saturate|fdivide|hypot|sign)f?"
    r"|(?:erfc?|erfinv|[lt]gamma|r?cbrt|expm1|ldexp|copysign|r?norm[34]d|normcdf|sinpi|cospi|nearbyint)f?"
    r"|any|all|distance|(?:add|sub|mad)_sat|r?hadd|mul_hi|rotate|abs_diff|bitselect|(?:smooth)?step"
    r"|convert_\w+|as_\w+|__(?:shfl|ballot|any|all|match|reduce)\w*|sub_group_(?!barrier)\w+"
    r"|tex\w+|read_image\w+"
)


class Call:
    """A call whose arguments have not been evaluated yet."""

    def __init__(self, evaluator: Evaluator, name: str, arguments: list[Node], node: Node) -> None:
        self.evaluator, self.name, self.arguments, self.node = evaluator, name, arguments, node
        self.storage, self.values = evaluator.storage, evaluator.storage.values

    @property
    def text(self) -> str:
        return self.evaluator.text_of(self.node)

    def operand(self, position: int) -> Value:
        return self.evaluator.value(self.arguments[position])

    def operands(self) -> tuple[Value, ...]:
        return tuple(map(self.evaluator.value, self.arguments))

    def order(self, default: MemoryOrder = "acq_rel") -> MemoryOrder:
        """Returns the memory order that an argument names, directly or through a constant."""
        environment = self.evaluator.environment
        for argument in self.arguments:
            if "(" not in (text := self.evaluator.text_of(argument)):
                variable = environment.local(text) or environment.at_file_scope(text, argument)
                if match := _ORDER.search(variable.initial.label if variable and variable.initial else text):
                    return _ORDERS.get(match[1].lower(), "acq_rel")
        return default

    def flagged_spaces(self) -> frozenset[Space]:
        """Returns the kinds of memory that OpenCL's fence flags, in the first argument, name."""
        leaves = (part for part in dependencies(self.operand(0)) if not part.args)
        names = {leaf.label for leaf in leaves if leaf is not self.values.zero} - {"CLK_IMAGE_MEM_FENCE"}
        return BOTH_SPACES if names - _FENCE_FLAGS.keys() else frozenset(_FENCE_FLAGS[name] for name in names)


def function(call: Call) -> Value | None:
    """Runs a built-in function that is not an atomic. It returns None for any other function."""
    run = _look_up(call.name, len(call.arguments))
    return run(call) if run else None


def atomic_function(call: Call) -> Value | None:
    if not (match := _ATOMIC.fullmatch(call.name)) or not call.arguments:
        return None
    pointer, *call.arguments = call.arguments
    place = call.evaluator.dereference(pointer)
    takes_order, is_narrow = bool(_TAKES_ORDER.match(call.name)), bool(match["block"])
    return _atomic(call, match["operation"].lower(), place, takes_order, is_narrow)


def atomic_method(call: Call, owner: Place) -> Value | None:
    name = call.name
    if owner.type.name in ("binary_semaphore", "counting_semaphore", "mutex"):
        operation = {"acquire": "lock", "lock": "lock", "release": "unlock", "unlock": "unlock"}.get(name)
        return call.storage.atomic(call.node, owner, operation, order="acq_rel").result if operation else None
    match = _ATOMIC.fullmatch(f"atomic_{name}")
    if not match or not (owner.type.atomic or owner.memory.undeclared or name.startswith("fetch_")):
        return None
    return _atomic(call, match["operation"], owner, takes_order=True, is_narrow=False)


def _atomic(call: Call, spelt: str, place: Place, takes_order: bool, is_narrow: bool) -> Value:
    evaluator, storage, values = call.evaluator, call.storage, call.values
    text = storage.program.tree.text
    operands = [each for each in call.arguments if not _ORDER_OR_SCOPE.match(text, each.start_byte)]
    slot = None
    if spelt == "compare_exchange" and len(operands) >= 2:
        # C passes the expected value by pointer and C++ by reference. Both receive what was found.
        slot = evaluator.place(operands[0])
        if slot.type.layers or evaluator.text_of(operands[0]).startswith("&"):
            slot = storage.pointee(storage.read(slot, operands[0]))
        given = [storage.read(slot, operands[0]), evaluator.value(operands[1])]
    else:
        given = [evaluator.value(operand) for operand in operands]
    operation = "cas" if slot else _OPERATIONS.get(spelt, "store" if spelt == "init" else spelt)
    implied = values.zero if spelt == "clear" else values.one
    operand = None if operation == "load" else given[-1] if given else implied
    expected = given[0] if operation == "cas" and len(given) > 1 else None
    access = storage.atomic(call.node, place, operation, operand, expected)
    result = access.result or values.zero
    if slot:
        storage.write(slot, result, call.node)
        bits = [values.apply("convert", "bits", (v,)) if v.floating else v for v in (result, given[0])]
        result = values.binary("==", *bits)
    access.order = call.order() if takes_order else "relaxed"
    access.scope = "block" if is_narrow or scope_in(call.text) == "block" else access.scope
    return result


def group_method(call: Call, group: Value) -> Value | None:
    """Runs a method of a cooperative group. A tile's size is the group's one argument."""
    if group.op != "group":
        return None
    name, values, size = call.name, call.values, next(iter(group.args), None)
    scope: ThreadScope = "block" if group.label == "block" else "grid" if group.label == "grid" else "warp"
    if name in ("sync", "barrier_wait"):
        # A tile of several warps may be all of the block.
        if size and size.op == "const" and size.number > 32:
            return call.storage.graph.opaque(call.node)
        return _barrier(call, scope)
    if name == "thread_rank" and scope != "warp":
        return values.position("thread_idx", 0) if scope == "block" else values.global_id(0)
    if name in ("thread_rank", "meta_group_rank") and size:
        return values.binary("%" if name == "thread_rank" else "/", values.position("thread_idx", 0), size)
    if name in ("size", "num_threads"):
        is_block = scope == "block"
        return size or (values.position("block_dim", 0) if is_block else values.named(f"size of {scope}"))
    if name in ("thread_index", "group_index"):
        return values.position_vector("thread_idx" if name == "thread_index" else "block_idx")
    return values.fresh("call", (group,), UNKNOWN)


def inline_assembly(evaluator: Evaluator, node: Node) -> None:
    storage, values = evaluator.storage, evaluator.storage.values
    code, result = evaluator.text_of(node.child_by_field_name("assembly_code")), values.unknown()
    if re.search(r"\b(?:membar|fence)\b", code):
        fence = storage.graph.emit(Sync("fence", node, scope="block" if ".cta" in code else "grid"))
        if (".acquire" in code) != (".release" in code):
            fence.order = "acquire" if ".acquire" in code else "release"
    elif re.fullmatch(r'"\s*bar(?:rier)?\.sync\s+0\s*;(?:\\[nt]|\s)*"', code):
        storage.barrier(node, "block")
    elif "%laneid" in code:
        result = values.binary("%", values.position("thread_idx", 0), values.constant(32))
    elif "nanosleep" not in code:
        storage.graph.emit(Event("opaque", node))
    for operand in nodes.operands(node.child_by_field_name("input_operands")):
        storage.let_escape(evaluator.value(operand.child_by_field_name("value")))
    for operand in nodes.operands(node.child_by_field_name("output_operands")):
        storage.write(evaluator.place(operand.child_by_field_name("value")), result, node)


def _load(call: Call) -> Value:
    place = call.evaluator.dereference(call.arguments[0])
    uncached = place.type.volatile or call.name in ("__ldcg", "__ldcv")
    return call.storage.read(replace(place, type=replace(place.type, volatile=uncached)), call.node)


def _vector_load(call: Call) -> Value:
    index, array = call.operand(0), call.storage.pointee(call.operand(1))
    offset = call.values.binary("*", index, call.values.constant(int(call.name.removeprefix("vload"))))
    return call.storage.read(call.storage.offset(array, "+", offset), call.node)


def _trap(call: Call) -> Value:
    call.storage.graph.tail = None
    return call.values.zero


def _group(call: Call) -> Value:
    size = call.arguments[1:] or list(nodes.descendants(call.node, ("number_literal",)))
    return call.values.apply("group", GROUP_SCOPES[call.name], tuple(map(call.evaluator.value, size[:1])))


def _work_item(call: Call) -> Value | None:
    name, values = call.name, call.values
    given = call.operand(0) if call.arguments else values.zero
    if given.op != "const" or (axis := given.number) not in (0, 1, 2):
        return None
    if name in _WORK_ITEM:
        return values.position(_WORK_ITEM[name], axis)
    if name in ("get_global_id", "get_global_linear_id"):
        return values.global_id(axis)
    if name == "get_global_size":
        return values.binary("*", values.position("grid_dim", axis), values.position("block_dim", axis))
    if op := {"get_sub_group_local_id": "%", "get_sub_group_id": "/"}.get(name):
        return values.binary(op, values.position("thread_idx", 0), values.constant(32))
    return values.named(f"{name}({axis})") if name.endswith(("offset", "dim", "size", "groups")) else None


def _barrier(call: Call, scope: ThreadScope) -> Value:
    call.storage.barrier(call.node, scope)
    return call.values.zero


def _voting_barrier(call: Call) -> Value:
    votes = call.operands()
    call.storage.barrier(call.node, "block")
    return call.values.fresh("derived", votes).varying_with(BLOCK | DATA)


def _opencl_barrier(call: Call) -> Value:
    spaces, scopes = call.flagged_spaces(), call.arguments[1:]
    call.storage.barrier(call.node, "block", spaces).unscoped = not scopes
    if scopes and scope_in(call.evaluator.text_of(scopes[0])) == "grid":
        call.storage.graph.emit(Sync("fence", call.node, scope="grid", spaces=spaces))
    return call.values.zero


def _fence(call: Call) -> Value:
    name, unscoped = call.name, call.name.endswith("mem_fence")
    has_flags = call.arguments and (unscoped or name == "atomic_work_item_fence")
    in_amd_block = "amdgcn" in name and re.search(r'"(?:workgroup|wavefront|singlethread)', call.text)
    scope = "block" if unscoped or in_amd_block or name == "__threadfence_block" else scope_in(call.text)
    fence = Sync("fence", call.node, scope=scope, unscoped=unscoped)
    fence.spaces = call.flagged_spaces() if has_flags else BOTH_SPACES
    call.storage.graph.emit(fence).order = call.order(_ORDERS.get(name, "acq_rel"))
    return call.values.zero


def _unmasked(call: Call) -> Value:
    call.storage.graph.emit(Event("unmasked", call.node))
    return _pure(call)


def _harmless(call: Call) -> Value:
    result = call.values.fresh("call", call.operands(), UNKNOWN)
    result.label = call.name
    return result


def _multiply_add(call: Call) -> Value:
    a, b, c = call.operands()
    return call.values.binary("+", call.values.binary("*", a, b), c)


def _clamp(call: Call) -> Value:
    a, low, high = call.operands()
    raised = call.values.apply("call", "max", (a, low), a.floating)
    return call.values.apply("call", "min", (raised, high), a.floating)


def _pure(call: Call) -> Value:
    name, given = call.name, call.operands()
    floating = not name.startswith("is") and any(value.floating for value in given)
    result = call.values.apply("call", name, given, floating)
    result.varies |= DATA if name.startswith(("tex", "read_image")) else 0
    return result


_ANY, _SOME = range(1 << 30), range(1, 1 << 30)
#: Each row has a pattern for the name, the numbers of arguments, and what to run. The first match wins.
_TABLE: list[tuple[str, range | tuple[int], Callable[[Call], Value | None]]] = [
    (r"__ld(?:g|ca|cg|cv)", _SOME, _load),
    (r"vload\d+", (2,), _vector_load),
    (r"__builtin_expect", _SOME, lambda call: call.operand(0)),
    (r"__trap|abort|exit|__brkpt", _ANY, _trap),
    ("|".join(GROUP_SCOPES), _ANY, _group),
    (r"sync", _SOME, lambda call: group_method(call, call.operand(0))),
    (r"__(?:shfl(?:_up|_down|_xor)?|ballot|any|all)", _ANY, _unmasked),
    # These two rows are the `_sync` forms with their mask left out.
    (r"__(?:any|all|ballot|match_any)_sync", range(2), _unmasked),
    (r"__(?:shfl(?:_up|_down|_xor)?|match_all)_sync", range(3), _unmasked),
    (r"get_.*", _ANY, _work_item),
    (r"(?:work_group_)?barrier", _SOME, _opencl_barrier),
    (r"__syncthreads.*|work_group_.*|__barrier_sync", _ANY, _voting_barrier),
    (r"__syncwarp|sub_group_barrier", _ANY, lambda call: _barrier(call, "warp")),
    (r"__threadfence(?:_block|_system)?|__sync_synchronize|__builtin_amdgcn_fence", _ANY, _fence),
    (r"(?:read_|write_)?mem_fence|atomic_work_item_fence|.*atomic_thread_fence", _ANY, _fence),
    (r"printf|assert|__nanosleep|__builtin_(?!mem)\w+|__assume", _ANY, _harmless),
    (r"write_image\w+|surf\w+|prefetch", _ANY, _harmless),
    (r"clock|clock64", _ANY, lambda call: call.values.fresh("clock", (), UNKNOWN)),
    (r"(?:__u?)?mul24", (2,), lambda call: call.values.binary("*", *call.operands())),
    (r"mad24", (3,), _multiply_add),
    (r"clamp", (3,), _clamp),
    (_TO_FLOAT, (1,), lambda call: call.values.apply("convert", call.name, call.operands(), True)),
    (_TO_INTEGER, (1,), lambda call: call.values.apply("convert", call.name, call.operands())),
    (r"make_\w+\d", _ANY, lambda call: call.values.apply("vector", "", call.operands())),
    (_PURE, _ANY, _pure),
]


@lru_cache(maxsize=1024)
def _look_up(name: str, count: int) -> Callable[[Call], Value | None] | None:
    return next((run for names, counts, run in _TABLE if count in counts and re.fullmatch(names, name)), None)
