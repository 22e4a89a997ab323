"""Binds what the user gave to a kernel's parameters, and chooses the launch that they left open."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from dataclasses import replace as changed
from math import prod

import numpy as np
from msgspec.structs import replace

from inspector.binaries.ptx import synchronises_grid
from inspector.fit.proposal import ProposedLaunch
from inspector.launching import arguments, shapes, values
from inspector.launching.arguments import Contents, Given
from inspector.launching.images import bind_image, given_sides, sampler_of
from inspector.launching.parameters import Parameter
from inspector.launching.prepared import Prepared
from inspector.model.build import Kernel
from inspector.model.errors import InspectorError
from inspector.model.launch import LaunchShape
from inspector.model.plan import Argument, Buffer, Link, Local, Pointer, Start, Value
from inspector.model.units import counted

#: Each item of a buffer of structs gets a buffer of its own for each of its pointers.
MAX_LINKED_ITEMS = 256
#: A variable that is larger is read back only where it was given a value.
_READ_VARIABLE_BYTES = 16 << 20
_NULL = ("null", "nullptr", "NULL")


@dataclass(frozen=True)
class Binding:
    """One launch, ready for any device."""

    prepared: Prepared
    kernel: Kernel
    shape: LaunchShape
    parameters: list[Parameter]
    #: One for each parameter.
    arguments: list[Argument]
    contents: list[Contents]
    #: Of the scalars and structs, by name.
    values: dict[str, np.ndarray]
    #: The `__device__` pointers, which are set and never shown.
    pointer_variables: list[Buffer]

    @property
    def is_cooperative(self) -> bool:
        return synchronises_grid(self.prepared.ptx, self.kernel.symbol or self.kernel.name)

    @property
    def start(self) -> Start:
        shape = self.shape
        return Start(
            self.kernel.symbol or self.kernel.name,
            shape.grid or (1, 1, 1),
            shape.block or (1, 1, 1),
            self.arguments,
            shape.dynamic_shared if self.prepared.device.api == "cuda" else 0,
            shape.shared_opt_in,
            self.is_cooperative,
        )

    @property
    def untimed_start(self) -> Start:
        return replace(self.start, timed=False)

    def buffers(self, *, guarded: bool) -> list[Buffer]:
        return [*(each.as_buffer(guarded=guarded) for each in self.contents), *self.pointer_variables]


def default_shape(prepared: Prepared, kernel: Kernel, shape: LaunchShape) -> LaunchShape:
    """One block, before any argument is known. It has no size where that must be asked for."""
    proposal = ProposedLaunch(kernel, prepared.device, shape)
    with contextlib.suppress(InspectorError):
        block = shapes.choose_block(proposal, prepared.indexing(kernel, {}))
        return replace(proposal.shape, block=block, grid=shape.grid or (1, 1, 1))
    return proposal.shape


def launch_shape(
    prepared: Prepared, kernel: Kernel, asked: LaunchShape, given: Mapping[str, Given]
) -> LaunchShape:
    """The whole launch. In OpenCL its dynamic shared memory is that of all `__local` arguments."""
    inputs = prepared.inputs(kernel)
    matched = arguments.match_names(inputs, given)
    _require_values(kernel, inputs, matched, default_shape(prepared, kernel, asked).all_threads)
    integers: dict[str, int] = {}
    lengths: dict[str, int] = {}
    for each in inputs:
        if each.name in matched and each.kind == "value":
            integers |= values.integers_in(each.name, values.value_of(each, str(matched[each.name])))
        elif each.name in matched and each.kind == "buffer" and not (asked.grid or each.pointers):
            contents = (
                None if _is_null(matched[each.name]) else arguments.sized_contents(each, matched[each.name])
            )
            lengths |= {each.name: contents.length} if contents else {}
    proposal = ProposedLaunch(kernel, prepared.device, asked)
    indexing = prepared.indexing(kernel, integers)
    if not asked.grid and (sides := _image_sides(prepared, inputs, matched)):
        shape = shapes.covering_image(proposal, indexing, sides, _code(prepared))
    else:
        instance = None if asked.grid else prepared.analysis.unit.instance_of(kernel)
        shape = shapes.choose_shape(proposal, indexing, integers, lengths, instance)
    if prepared.device.api == "opencl":
        return replace(
            shape, dynamic_shared=sum(_local_sizes(inputs, matched, shape).values()), shared_opt_in=False
        )
    return shape


def bind(prepared: Prepared, kernel: Kernel, shape: LaunchShape, given: Mapping[str, Given]) -> Binding:
    """`shape` is from `launch_shape`."""
    parameters, inputs = prepared.parameters(kernel), prepared.inputs(kernel)
    matched = arguments.match_names(inputs, given)
    scalars = {
        p.name: values.value_of(p, str(matched.get(p.name) or "0")) for p in inputs if p.kind == "value"
    }
    binder = _Binder(
        prepared, shape, matched, values.counts_in(scalars.values()), _image_sides(prepared, inputs, matched)
    )
    local_sizes = _local_sizes(parameters, matched, shape)
    passed: list[Argument] = []
    for parameter in parameters:
        if parameter.kind == "local":
            passed.append(Local(local_sizes[parameter.name]))
        elif parameter.opencl_type == "sampler_t":
            passed.append(sampler_of(parameter, scalars[parameter.name].item()))
        elif parameter.kind == "value":
            passed.append(Value(scalars[parameter.name].tobytes(), binder.links(parameter, parameter.name)))
        elif parameter.kind == "image":
            passed.append(binder.image(parameter))
        else:
            passed.append(
                Pointer(parameter.name) if binder.add(parameter, parameter.name) else Value(bytes(8))
            )
    pointer_variables = []
    for variable in inputs[len(parameters) :]:
        if variable.kind == "variable":
            binder.add_variable(variable)
        elif variable.name in matched and binder.add(variable, variable.name):
            link = Link(0, variable.name)
            pointer_variables.append(
                Buffer(f"&{variable.name}", 8, bytes(8), links=[link], symbol=variable.symbol)
            )
    return Binding(prepared, kernel, shape, parameters, passed, binder.contents, scalars, pointer_variables)


def rebound(
    binding: Binding, prepared: Prepared, kernel: Kernel, shape: LaunchShape, given: Mapping[str, Given]
) -> Binding | None:
    """The same buffers for another build or shape. None where the kernel's parameters are not the same."""
    parameters = prepared.parameters(kernel)
    ours, theirs = ([(p.name, p.kind, p.dtype) for p in each] for each in (binding.parameters, parameters))
    if ours != theirs:
        return None
    matched = arguments.match_names(
        parameters, {k: v for k, v in given.items() if k in {p.name for p in parameters}}
    )
    local_sizes, passed = _local_sizes(parameters, matched, shape), list(binding.arguments)
    for index, parameter in enumerate(parameters):
        if parameter.kind == "local":
            passed[index] = Local(local_sizes[parameter.name])
        elif (
            parameter.kind == "value"
            and parameter.name in matched
            and parameter.dtype is not None
            and parameter.dtype.names is None
        ):
            passed[index] = Value(values.value_of(parameter, str(matched[parameter.name])).tobytes())
    return changed(binding, prepared=prepared, kernel=kernel, shape=shape, arguments=passed)


@dataclass
class _Binder:
    prepared: Prepared
    shape: LaunchShape
    given: Mapping[str, Given]
    integers: list[int]
    image_sides: tuple[int, ...]
    contents: list[Contents] = field(default_factory=list)

    @property
    def _largest_area(self) -> int:
        """A launch in two dimensions is likely to work on matrices, and a live GPU has room."""
        device, sides = self.prepared.device, [*(self.shape.block or ())[1:], *(self.shape.grid or ())[1:]]
        has_room = device.can_run and not device.runs_on_host and max(sides, default=1) > 1
        return min((device.global_memory or 0) // 16, 1 << 30) if has_room else 0

    def add(self, parameter: Parameter, name: str) -> bool:
        """Makes what a pointer points to, and says whether it points anywhere.

        `name` differs from the parameter's inside an array of structs: `m[2].data` for `m.data`.
        """
        given, named = self.given.get(parameter.name, ""), changed(parameter, name=name)
        if _is_null(given):
            return False
        contents = arguments.sized_contents(named, given)
        if parameter.kind == "rows" and not (contents and len(contents.shape) > 1):
            raise InspectorError(
                f"{name} ({parameter.spelling}) points to rows. Give their number and their length, as in "
                f"{parameter.name}=random:4x256, or an array of two dimensions."
            )
        if contents is None and parameter.pointers:
            contents = arguments.sized_contents(named, f"{given or 'zeros'}:1")
        threads = self.shape.all_threads
        self._keep(
            parameter,
            contents or arguments.buffer_contents(named, given, threads, self.integers, self._largest_area),
        )
        return True

    def add_variable(self, variable: Parameter) -> None:
        """What was given fills it from its start, and the rest is zero."""
        assert variable.dtype is not None
        given, length = self.given.get(variable.name, ""), prod(variable.shape)
        size = length * variable.dtype.itemsize
        is_set = any(f"{name}.".startswith(f"{variable.name}.") for name in self.given)
        if not is_set and (variable.is_const or size > _READ_VARIABLE_BYTES):
            return
        contents = arguments.sized_contents(variable, given)
        if contents and contents.length > length:
            raise InspectorError(
                f"{variable.name} has {counted(length, 'item')}, and {contents.length:,} were given."
            )
        origin = contents.origin if contents else str(given) or ("zeros" if is_set else "")
        data = contents.data if contents else arguments.filled(variable, length, origin or "zeros").tobytes()
        shape = variable.shape if variable.shape[1:] else ()
        whole = Contents(variable, origin, variable.dtype, data.ljust(size, b"\0"), length, True, shape)
        self._keep(variable if is_set else changed(variable, pointers=()), whole)

    def image(self, parameter: Parameter) -> Argument:
        given = self.given.get(parameter.name, "zeros")
        code, like = _code(self.prepared), self.image_sides if parameter.opencl_type else ()
        image, contents = bind_image(
            parameter, given, _members(parameter, self.given), code, self.shape, like
        )
        self.contents.append(contents)
        return image

    def links(self, parameter: Parameter, name: str, start: int = 0) -> list[Link]:
        """Makes what the pointers of one struct point to."""
        named = ((each, name + each.name.removeprefix(parameter.name)) for each in parameter.pointers)
        return [Link(start + each.offset, path) for each, path in named if self.add(each, path)]

    def _keep(self, parameter: Parameter, contents: Contents) -> None:
        """Sets the members that were given by name in every item, and makes what their pointers point to."""
        if members := _members(parameter, self.given):
            items = np.frombuffer(
                bytearray(contents.data), contents.dtype, len(contents.data) // contents.dtype.itemsize
            )
            value = values.value_of(parameter, ",".join(f"{path}={text}" for path, text in members.items()))
            for (path, leaf), (_, given) in zip(
                values.leaves_of(items), values.leaves_of(value), strict=True
            ):
                if any(f"{path}.".startswith(f"{member}.") for member in members):
                    leaf[...] = given
            contents = changed(contents, stored=items.tobytes())
            self.integers += values.counts_in([value])
        if parameter.pointers and contents.length > MAX_LINKED_ITEMS:
            raise InspectorError(
                f"The items of {contents.name} hold pointers, so it can have at most {MAX_LINKED_ITEMS}."
            )
        place = len(self.contents)
        self.contents.append(contents)
        links = [
            link
            for index in range(contents.length if parameter.pointers else 0)
            for name in [f"{contents.name}[{index}]" if contents.length > 1 else contents.name]
            for link in self.links(parameter, name, index * contents.dtype.itemsize)
        ]
        self.contents[place] = changed(contents, links=tuple(links))


def _members(parameter: Parameter, given: Mapping[str, Given]) -> dict[str, str]:
    inner = [f"{each.name}." for each in parameter.pointers]
    return {
        key.removeprefix(f"{parameter.name}."): str(text)
        for key, text in given.items()
        if key.startswith(f"{parameter.name}.") and not f"{key}.".startswith(tuple(inner))
    }


def _code(prepared: Prepared) -> str:
    return "\n".join(prepared.source.files.values())


def _image_sides(prepared: Prepared, inputs: list[Parameter], given: Mapping[str, Given]) -> tuple[int, ...]:
    """Of the OpenCL image that sizes the launch: one that was given a size, and for choice a written one."""
    for each in sorted((p for p in inputs if p.kind == "image" and p.opencl_type), key=lambda p: p.is_const):
        if each.name in given and (
            sides := given_sides(each, given[each.name], _members(each, given), _code(prepared))
        ):
            return sides
    return ()


def _is_null(given: Given) -> bool:
    return isinstance(given, str) and given in _NULL


def _local_sizes(
    parameters: list[Parameter], texts: Mapping[str, Given], shape: LaunchShape
) -> dict[str, int]:
    """Those with no size given share the dynamic shared memory, or else get one item for each work-item."""
    pointers = [parameter for parameter in parameters if parameter.kind == "local"]
    sizes = {
        each.name: values.local_bytes(each, str(texts[each.name]))
        for each in pointers
        if texts.get(each.name)
    }
    rest = [pointer for pointer in pointers if pointer.name not in sizes]
    left = max(shape.dynamic_shared - sum(sizes.values()), 0)
    for pointer in rest:
        item = 16 if pointer.dtype is None else pointer.dtype.itemsize
        sizes[pointer.name] = left // len(rest) or item * (shape.threads or 1)
    return sizes


def _require_values(
    kernel: Kernel, parameters: list[Parameter], texts: Mapping[str, Given], threads: int
) -> None:
    for parameter in parameters:
        if parameter.problem and not parameter.symbol:
            raise InspectorError(
                f"Nothing can be passed for {parameter.name} ({parameter.spelling}), because "
                f"{parameter.problem}. Launch a small kernel that makes it, in place of {kernel.name}."
            )
    scalars = [parameter for parameter in parameters if parameter.kind == "value"]
    if missing := [
        each
        for each in scalars
        if not texts.get(each.name) and (each.dtype is None or each.dtype.names != ())
    ]:
        examples = " ".join(f"--arg {each.name}={values.example_for(each, threads)}" for each in missing)
        names = ", ".join(f"{each.name} ({each.spelling})" for each in missing)
        raise InspectorError(f"{kernel.name} needs a value for {names}. For example: {examples}")
