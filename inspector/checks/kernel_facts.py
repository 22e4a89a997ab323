"""Everything that a rule may ask about one kernel. Each fact is worked out when it is first needed."""

from dataclasses import dataclass
from functools import cached_property

from inspector.checks.facts.critical_sections import CriticalSection
from inspector.checks.facts.locks import HelperLocks, Lock, find_locks
from inspector.checks.facts.races import BlockRaces, Race
from inspector.checks.facts.threads import Threads
from inspector.checks.facts.trace import Access, Event, Loop, Trace
from inspector.checks.facts.uniformity import (
    DATA,
    THREAD,
    UNKNOWN,
)
from inspector.checks.facts.values import dependencies
from inspector.checks.facts.waits import (
    GridBarrier,
    SpinWait,
    find_block_waits,
    find_grid_barriers,
    find_waits,
)
from inspector.checks.interpreter import syntax
from inspector.checks.interpreter.source_text import SourceText
from inspector.frontend.target import Target
from inspector.hardware import capabilities
from inspector.model.build import Kernel
from inspector.model.launch import LaunchShape


@dataclass
class KernelFacts:
    trace: Trace
    threads: Threads
    source_text: SourceText
    target: Target
    shape: LaunchShape
    #: What the compiler reported of the kernel, if it was built.
    compiled: Kernel | None
    helper_locks: HelperLocks
    #: Whether this code is what NVIDIA or AMD would compile, whose `mem_fence` reaches only one work-group.
    narrow_mem_fence: bool

    @cached_property
    def polling_loops(self) -> list[SpinWait]:
        return find_waits(self.trace)

    @cached_property
    def waits(self) -> list[SpinWait]:
        return [wait for wait in self.polling_loops if wait.idle]

    @cached_property
    def locks(self) -> list[Lock]:
        return find_locks(self.trace, self.waits)

    @cached_property
    def critical_sections(self) -> list[CriticalSection]:
        return [CriticalSection(lock, self.trace, self.threads, self.narrow_mem_fence) for lock in self.locks]

    @cached_property
    def flag_waits(self) -> list[SpinWait]:
        """The waits that are not for a lock."""
        locked = {(lock.acquire.memory, lock.acquire.place.path) for lock in self.locks}
        return [wait for wait in self.waits if (wait.poll.memory, wait.poll.place.path) not in locked]

    @cached_property
    def block_waits(self) -> list[SpinWait]:
        return find_block_waits(self.trace)

    @cached_property
    def grid_barriers(self) -> list[GridBarrier]:
        locked = {lock.acquire.memory for lock in self.locks}
        together = [wait for wait in self.block_waits if wait.poll.memory not in locked]
        return find_grid_barriers(self.trace, self.threads, [*self.flag_waits, *together])

    @cached_property
    def protected(self) -> set[Event]:
        """The events under a lock or in a wait, where the threads take care of their own order."""
        events: set[Event] = set()
        for lock in self.locks:
            events.update(lock.held.predecessors, (lock.acquire,))
        for loop in [*(wait.loop for wait in self.waits), *(lock.spin for lock in self.locks if lock.spin)]:
            events.update(self.trace.events_in(loop))
        return events

    @cached_property
    def _unknown_syncs(self) -> list[int]:
        """Where threads may synchronise by means that are not understood: opaque code, or a retry loop."""
        events = self.trace.events
        atomics = (a for a in self.trace.atomics if a not in self.protected)
        retries = (a for a in atomics if a.loop and a.loop.ends_on(a.result))
        opaque = (event for event in events if event.kind == "opaque")
        return sorted(event.index for event in (*opaque, *retries))

    @cached_property
    def shared_memory_matters(self) -> bool:
        """Whether the kernel's results may depend on what its shared memory holds."""
        if self.trace.kind != "kernel" or self.locks or self.waits:
            return True
        used = []
        for access in self.trace.accesses:
            if access.memory.space != "shared" and not access.only_reads:
                used += [*access.place.indices, *filter(None, [access.stored])]
                used += [guard.condition for guard in access.guards(8)]
        used += [v for v in self.trace.values.all if v.label.startswith(("printf", "write_image", "surf"))]
        parts = (part for v in dict.fromkeys(used) if v.varies & (DATA | UNKNOWN) for part in dependencies(v))
        return any(part.place and part.place.memory.space == "shared" for part in parts)

    def is_unprotected(self, access: Access) -> bool:
        """Returns whether other threads surely see the place, and nothing makes them take turns."""
        memory = access.memory
        # An undeclared name that is neither a pointer nor under an atomic may well be the thread's own.
        accesses = self.trace.by_memory[memory]
        is_assumed = memory.undeclared and (access.place.path or any(a.atomic for a in accesses))
        if not (memory.space in ("global", "shared") or is_assumed) or access in self.protected:
            return False
        return access.index <= self._first_sync

    @cached_property
    def _first_sync(self) -> int:
        in_barriers = {barrier.wait for barrier in self.grid_barriers}
        starts = (wait.loop.start for wait in self.flag_waits if wait not in in_barriers)
        return min([*self._unknown_syncs[:1], *starts], default=len(self.trace.events))

    def is_overwritten_by_all(self, access: Access) -> bool:
        """Returns whether all the threads of a block overwrite one address, whatever it held."""
        if access.kind != "write" or access.stored is None or access.place.varies & (THREAD | UNKNOWN):
            return False
        return not (self.threads.is_alone_in_block(access) or self.trace.read_feeding(access.stored, access))

    def follows_error(self, event: Event) -> bool:
        earlier = (self.trace.events[index] for index in self._unknown_syncs if index < event.index)
        return any(syntax.is_error(other.node) for other in earlier)

    def may_sync_blocks(self, first: Event, second: Event, carried_by: Loop | None = None) -> bool:
        """Returns whether anything between two events may make blocks wait for each other."""
        start, end = (carried_by.start, carried_by.end) if carried_by else (first.index, second.index)
        waits = [wait.loop.start for wait in (*self.waits, *self.block_waits)]
        waits += [lock.acquire.index for lock in self.locks]
        has_grid_sync = any(b.scope == "grid" for b in self.trace.barriers_between(first, second, carried_by))
        return has_grid_sync or any(start < at < end for at in (*self._unknown_syncs, *waits))

    @cached_property
    def races(self) -> list[Race]:
        skips_global = any("global" not in barrier.spaces for barrier in self.trace.barriers)
        if not (skips_global or any(m.space == "shared" for m in self.trace.by_memory)):
            return []
        finder = BlockRaces(self.trace, self.threads, self.protected, self.target.runs_in_lockstep)
        found = list(finder.within("shared"))
        return [*found, *finder.within("global")] if skips_global else found

    def atomic_call(self, operation: str, access: Access, operand: str) -> str | None:
        """Spells the atomic that does an operation to an access's place, if the target allows one."""
        api, device, place = self.target.api, self.target.device, access.place
        type = capabilities.operand_type(place.type.name, api)
        if type and "64" in type and not self.target.is_cuda:
            return None  # It takes an extension that many devices lack.
        name = f"atomic{operation.title()}" if self.target.is_cuda else f"atomic_{operation}"
        need = type and capabilities.need_of(name, api, type=type, memory=place.memory.space)
        if not need or place.type.atomic or (device and capabilities.meets(need, device) is False):
            return None
        if (need.architecture or 0) > min(self.target.asked_architectures, default=need.architecture or 0):
            return None
        if arguments := syntax.arguments_of(access.node):
            return f"{name}({self.source_text.text(arguments[0])}, {operand})"
        lvalue = syntax.without_parentheses(syntax.accessed_operand(access.node))
        return f"{name}({self.source_text.address_text(lvalue)}, {operand})"

    def name(self, access: Access) -> str:
        return self.source_text.quote(syntax.accessed_operand(access.node))

    def line(self, event: Event) -> str:
        return self.source_text.line(event.node)
