"""What the functions of CUDA, OpenCL, libcu++ and cooperative groups do."""

import re

from msgspec.structs import replace
from tree_sitter import Node

from inspector.checks.facts.memory import Place, Scope, Space
from inspector.checks.facts.trace import BOTH_SPACES, Access, Event, MemoryOrder, Sync
from inspector.checks.facts.values import BLOCK, DATA, UNKNOWN, Value, dependencies
from inspector.checks.interpreter.expressions import Expressions
from inspector.checks.interpreter.program import scope_in
from inspector.frontend import walk

# Wider than the table of capabilities, because a call that no compiler accepts still shows what was meant.
_ATOMIC = re.compile(
    r"(?:atomic(?=[A-Z])|atom_|(?:__nv_|__)?atomic_(?:fetch_|flag_)?)"
    r"(?P<operation>add|sub|inc|dec|min|max"
    r"|and|or|xor|exch|xchg|exchange|cas|cmpxchg|compare_exchange|load|store|test_and_set|clear|init)"
    r"(?:_strong|_weak)?(?:_explicit|_n|(?P<block>_block)|_system)?",
    re.IGNORECASE,
)
_OPERATIONS = {"xchg": "exch", "exchange": "exch", "cmpxchg": "cas", "test_and_set": "exch", "clear": "store"}
_ORDERED = re.compile(r"atomic_(?:fetch_|flag_|exchange|compare_|load|store)|__(?:nv_)?atomic")
_ORDERS: dict[str, MemoryOrder] = {
    "relaxed": "relaxed",
    "acquire": "acquire",
    "consume": "acquire",
    "release": "release",
}
_ORDER_OR_SCOPE = re.compile(r"[\w:]*(?:memory_order|_scope_)")
_ORDER = re.compile(r"(?:memory_order(?:_|::)|ATOMIC_)(\w+)")
_WORK_ITEM = {
    "get_local_id": "thread_idx",
    "get_group_id": "block_idx",
    "get_local_size": "block_dim",
    "get_num_groups": "grid_dim",
}
_WORK_ITEM["get_enqueued_local_size"] = "block_dim"
_FENCES: dict[str, Scope] = {
    "__threadfence": "grid",
    "__threadfence_system": "grid",
    "__threadfence_block": "block",
    "__sync_synchronize": "grid",
}
_AMD_NARROW_SCOPES = re.compile(r'"(?:workgroup|wavefront|singlethread)')
_UNMASKED = re.compile(r"__(?:shfl(?:_up|_down|_xor)?|ballot|any|all)")
#: How many arguments the forms with a mask need.
_MASKED = {"__any_sync": 2, "__all_sync": 2, "__ballot_sync": 2, "__match_any_sync": 2, "__match_all_sync": 3}
_MASKED |= {f"__shfl{kind}_sync": 3 for kind in ("", "_up", "_down", "_xor")}
_FLAGGED_FENCES = ("mem_fence", "read_mem_fence", "write_mem_fence", "atomic_work_item_fence")
_GROUPS: dict[str, Scope] = {
    **dict.fromkeys(("this_thread_block", "thread_block"), "block"),
    **dict.fromkeys(("this_grid", "grid_group", "this_cluster", "cluster_group", "this_multi_grid"), "grid"),
    **dict.fromkeys(("tiled_partition", "thread_block_tile", "coalesced_threads", "coalesced_group"), "warp"),
}
_TO_FLOAT = re.compile(
    r"__\w+_as_(?:float|double|half)|as_(?:float|double|half)|__\w+2(?:float|double)(?:_r.)?"
)
_TO_INTEGER = re.compile(
    r"__(?:float|double|half)_as_\w+|(?:as|convert)_u?(?:int|long|short|char)\w*|__\w+2u?int\w*"
)
_PURE = re.compile(
    r"(?:__|native_|half_)?(?:[fu]?(?:min|max|abs|mod)|l?l?abs|clamp|r?sqrt|a?(?:sin|cos|tan)h?|atan2"
    r"|exp(?:2|10)?|log(?:2|10|1p)?|pow[nr]?|floor|ceil|l?round|l?rint|trunc|fma|mad"
    r"|u?mul(?:hi|64hi)|popc(?:ount|ll)?"
    r"|ffs|clz|brev|isnan|isinf|isfinite|select|mix|dot|cross|length|normalize|saturate|fdivide|hypot|sign)f?"
    r"|(?:erfc?|erfinv|[lt]gamma|r?cbrt|expm1|ldexp|copysign|r?norm[34]d|normcdf|sinpi|cospi|nearbyint)f?"
    r"|any|all|distance|(?:add|sub|mad)_sat|r?hadd|mul_hi|rotate|abs_diff|bitselect|(?:smooth)?step"
    r"|make_\w+\d|convert_\w+|as_\w+|__(?:shfl|ballot|any|all|match|reduce)\w*|sub_group_(?!barrier)\w+"
    r"|tex\w+|read_image\w+"
)
_HARMLESS = re.compile(
    r"printf|assert|__nanosleep|__builtin_(?!mem)\w+|__assume|write_image\w+|surf\w+|prefetch"
)


class Builtins(Expressions):
    def builtin(self, name: str, arguments: list[Node], node: Node) -> Value | None:
        """The result of a call to a built-in function, or None if that is not what it is."""
        if name in ("__ldg", "__ldca", "__ldcg", "__ldcv") and arguments:
            place = self.pointee(self.value(arguments[0]), self.text_of(arguments[0]))
            uncached = place.type.volatile or name in ("__ldcg", "__ldcv")
            return self.read(replace(place, type=replace(place.type, volatile=uncached)), node)
        if name.startswith("vload") and name[5:].isdigit() and len(arguments) == 2:
            offset, place = self.value(arguments[0]), self.pointee(self.value(arguments[1]), "")
            first = self.offset(
                place, "+", self.values.binary("*", offset, self.values.constant(int(name[5:])))
            )
            return self.read(first, node)
        if name == "__builtin_expect" and arguments:
            return self.value(arguments[0])
        if name in ("__trap", "abort", "exit", "__brkpt"):
            self.tail = None
            return self.values.zero
        if name in _GROUPS:
            size = arguments[1:] or list(walk.descendants(node, "number_literal"))
            return self.group(_GROUPS[name], self.value(size[0]) if size else None)
        if name == "sync" and arguments:
            return self.group_method(self.value(arguments[0]), name, node)
        if _UNMASKED.fullmatch(name) or len(arguments) < _MASKED.get(name, 0):
            self.emit(Event("unmasked", node))
        return (
            self._position(name, arguments)
            or self._synchronise(name, arguments, node)
            or self._compute(name, arguments)
        )

    def _position(self, name: str, arguments: list[Node]) -> Value | None:
        if not name.startswith("get_"):
            return None
        values = self.values
        given = self.value(arguments[0]) if arguments else values.zero
        axis = given.number
        if given.op != "const" or axis not in (0, 1, 2):
            return None
        if name in _WORK_ITEM or name == "get_local_linear_id":
            return values.position(_WORK_ITEM.get(name, "thread_idx"), axis)
        if name in ("get_global_id", "get_global_linear_id"):
            return values.global_id(axis)
        if name == "get_global_size":
            return values.binary("*", values.position("grid_dim", axis), values.position("block_dim", axis))
        if name in ("get_sub_group_local_id", "get_sub_group_id"):
            return values.binary(
                "%" if "local" in name else "/", values.position("thread_idx", 0), values.constant(32)
            )
        return values.named(f"{name}({axis})") if name.endswith(("offset", "dim", "size", "groups")) else None

    def _synchronise(self, name: str, arguments: list[Node], node: Node) -> Value | None:
        if name in ("barrier", "work_group_barrier") and arguments:
            spaces = self._flagged_spaces(arguments[0])
            self.barrier(node, "block", spaces).unscoped = len(arguments) == 1
            if len(arguments) > 1 and scope_in(self.text_of(arguments[1])) == "grid":
                self.emit(Sync("fence", node, scope="grid", spaces=spaces))
        elif name.startswith(("__syncthreads", "work_group_")) or name == "__barrier_sync":
            votes = tuple(self.value(argument) for argument in arguments)
            self.barrier(node, "block")
            return self.values.fresh("derived", votes).varying_with(BLOCK | DATA)
        elif name in ("__syncwarp", "sub_group_barrier"):
            self.barrier(node, "warp")
        elif name in _FENCES:
            self.emit(Sync("fence", node, scope=_FENCES[name]))
        elif name == "__builtin_amdgcn_fence":
            scope: Scope = "block" if _AMD_NARROW_SCOPES.search(self.text_of(node)) else "grid"
            self.emit(Sync("fence", node, scope=scope, order=self._order(arguments) or "acq_rel"))
        elif name in _FLAGGED_FENCES or name.endswith("atomic_thread_fence"):
            spaces = (
                self._flagged_spaces(arguments[0]) if name in _FLAGGED_FENCES and arguments else BOTH_SPACES
            )
            fence = self.emit(Sync("fence", node, scope=scope_in(self.text_of(node)), spaces=spaces))
            fence.order = self._order(arguments) or _ORDER_OF_FENCE.get(name, "acq_rel")
            if name.endswith("mem_fence"):
                fence.scope, fence.unscoped = "block", True
        else:
            return None
        return self.values.zero

    def barrier(self, node: Node, scope: Scope, spaces: frozenset[Space] = BOTH_SPACES) -> Sync:
        self.epoch += 1
        return self.emit(Sync("barrier", node, scope=scope, spaces=spaces))

    def _flagged_spaces(self, flags: Node) -> frozenset[Space]:
        parts = list(dependencies(self.value(flags)))
        names = {part.label for part in parts if not part.args and part is not self.values.zero}
        known: dict[str, Space] = {"CLK_LOCAL_MEM_FENCE": "shared", "CLK_GLOBAL_MEM_FENCE": "global"}
        if names - {*known, "CLK_IMAGE_MEM_FENCE"}:
            return BOTH_SPACES
        return frozenset(known[name] for name in names if name in known)

    def _order(self, arguments: list[Node]) -> MemoryOrder | None:
        for argument in arguments:
            text = self.text_of(argument)
            if "(" not in text:
                variable = self.local(text) or self.outside.get(text) or self.declared_outside(text)
                if match := _ORDER.search(variable.initial.label if variable and variable.initial else text):
                    return _ORDERS.get(match[1].lower(), "acq_rel")
        return None

    def _compute(self, name: str, arguments: list[Node]) -> Value | None:
        values = self.values
        if _HARMLESS.fullmatch(name):
            result = values.fresh("call", tuple(map(self.value, arguments)), UNKNOWN)
            result.label = name
            return result
        if name in ("clock", "clock64"):
            return values.fresh("clock", (), UNKNOWN)
        if name in ("mul24", "__mul24", "__umul24") and len(arguments) == 2:
            return values.binary("*", self.value(arguments[0]), self.value(arguments[1]))
        if name == "mad24" and len(arguments) == 3:
            a, b, c = map(self.value, arguments)
            return values.binary("+", values.binary("*", a, b), c)
        if name == "clamp" and len(arguments) == 3:
            a, low, high = map(self.value, arguments)
            return values.apply(
                "call", "min", (values.apply("call", "max", (a, low), a.floating), high), a.floating
            )
        floating = bool(_TO_FLOAT.fullmatch(name))
        if (floating or _TO_INTEGER.fullmatch(name)) and len(arguments) == 1:
            return values.apply("convert", name, (self.value(arguments[0]),), floating)
        if not _PURE.fullmatch(name):
            return None
        given = tuple(map(self.value, arguments))
        if name.startswith("make_"):
            return values.apply("vector", "", given)
        result = values.apply(
            "call", name, given, not name.startswith("is") and any(v.floating for v in given)
        )
        if name.startswith(("tex", "read_image")):
            result.varies |= DATA
        return result

    def atomic_function(self, name: str, arguments: list[Node], node: Node) -> Value | None:
        match = _ATOMIC.fullmatch(name)
        if not match or not arguments:
            return None
        place = self.pointee(self.value(arguments[0]), self.text_of(arguments[0]))
        access, result = self._operate(match["operation"].lower(), place, arguments[1:], node)
        if _ORDERED.match(name):
            access.order = self._order(arguments[1:]) or "acq_rel"
        if match["block"]:
            access.scope = "block"
        return result

    def atomic_method(self, owner: Place, name: str, arguments: list[Node], node: Node) -> Value | None:
        if owner.type.name in ("binary_semaphore", "counting_semaphore", "mutex"):
            operation = {"acquire": "lock", "lock": "lock", "release": "unlock", "unlock": "unlock"}.get(name)
            return self.atomic(node, owner, operation, None, True).result if operation else None
        match = _ATOMIC.fullmatch(f"atomic_{name}")
        if not match or not (owner.type.atomic or owner.memory.undeclared or name.startswith("fetch_")):
            return None
        access, result = self._operate(match["operation"], owner, arguments, node)
        access.order = self._order(arguments) or "acq_rel"
        return result

    def _operate(self, spelt: str, place: Place, arguments: list[Node], node: Node) -> tuple[Access, Value]:
        values = self.values
        operands = [a for a in arguments if not _ORDER_OR_SCOPE.match(self.text, a.start_byte)]
        slot = None
        if spelt == "compare_exchange" and len(operands) >= 2:
            # C passes the expected value by pointer and C++ by reference. Both receive what was found.
            slot = self.place(operands[0])
            if slot.type.layers or self.text_of(operands[0]).startswith("&"):
                slot = self.pointee(self.read(slot, operands[0]), "")
            given = [self.read(slot, operands[0]), self.value(operands[1])]
        else:
            given = [self.value(operand) for operand in operands]
        operation = "cas" if slot else _OPERATIONS.get(spelt, "store" if spelt == "init" else spelt)
        implied = values.zero if spelt == "clear" else values.one
        operand = None if operation == "load" else given[-1] if given else implied
        expected = given[0] if operation == "cas" and len(given) > 1 else None
        access = self.atomic(node, place, operation, operand, expected=expected)
        if scope_in(self.text_of(node)) == "block":
            access.scope = "block"
        found = access.result or values.zero
        if slot is None:
            return access, found
        self.write(slot, found, node)
        bits = [
            values.apply("convert", "bits", (value,)) if value.floating else value
            for value in (found, given[0])
        ]
        return access, values.binary("==", *bits)

    def group(self, scope: Scope, size: Value | None = None) -> Value:
        return self.values.apply("group", scope, (size,) if size else ())

    def group_of(self, type_name: str) -> Value | None:
        return self.group(_GROUPS[type_name]) if type_name in _GROUPS else None

    def group_method(self, group: Value, name: str, node: Node) -> Value | None:
        if group.op != "group":
            return None
        values = self.values
        scope: Scope = "block" if group.label == "block" else "grid" if group.label == "grid" else "warp"
        if name in ("sync", "barrier_wait"):
            # A tile of several warps may be all of the block.
            if group.args and group.args[0].op == "const" and group.args[0].number > 32:
                return self._other_code(node)
            self.barrier(node, scope)
            return values.zero
        if name == "thread_rank" and scope != "warp":
            return values.position("thread_idx", 0) if scope == "block" else values.global_id(0)
        if name in ("thread_rank", "meta_group_rank") and group.args:
            return values.binary(
                "%" if name == "thread_rank" else "/", values.position("thread_idx", 0), group.args[0]
            )
        if name in ("size", "num_threads") and group.args:
            return group.args[0]
        if name in ("size", "num_threads"):
            return values.position("block_dim", 0) if scope == "block" else values.named(f"size of {scope}")
        if name in ("thread_index", "group_index"):
            op = "thread_idx" if name == "thread_index" else "block_idx"
            return values.apply("vector", "", tuple(values.position(op, axis) for axis in range(3)))
        return values.fresh("call", (group,), UNKNOWN)


_ORDER_OF_FENCE: dict[str, MemoryOrder] = {"read_mem_fence": "acquire", "write_mem_fence": "release"}
