"""A plan's buffers and arguments on a simulated device."""

from collections.abc import Collection, Iterator, Mapping
from functools import partial

from inspector.backends import image_formats
from inspector.backends.plan import linked
from inspector.binaries.ptx_module import Module, Variable
from inspector.buffers.fills import bytes_of
from inspector.model.device import Api
from inspector.model.errors import InspectorError
from inspector.model.plan import Argument, Buffer, Image, Local, Pointer, Sampler, Start, Value
from inspector.simulator import library
from inspector.simulator.device import Device, LoadedModule
from inspector.simulator.lowering.program import Program
from inspector.simulator.names import ADDRESS, SPACE, TYPE


class SimulatedQueue:
    """Each row of a buffer is an allocation of its own, so that an overrun into the next row is seen."""

    def __init__(
        self,
        device: Device,
        module: Module,
        buffers: Mapping[str, Buffer],
        on_demand: Collection[str] = (),
        api: Api = "cuda",
    ) -> None:
        """`on_demand` names buffers with a fill of which only the pages that are used are to be made."""
        self._on_demand, self._api = on_demand, api
        self.device, self.module, self._buffers = device, LoadedModule(device, module), buffers
        self._parts: dict[str, list[int]] = {}
        self._addresses: dict[str, int] = {}
        for buffer in buffers.values():
            self._allocate(buffer)
        for buffer in buffers.values():
            self.reset(buffer.name)

    def parts(self) -> Iterator[tuple[str, int, int]]:
        """The name, address and size of each buffer, or of each of its rows."""
        for name, addresses in self._parts.items():
            for row, address in enumerate(addresses):
                buffer = self._buffers[name]
                yield f"{name}[{row}]" if buffer.rows else name, address, buffer.size // len(addresses)

    def expect_no_writes(self, but_to: Collection[str]) -> None:
        for name, addresses in self._parts.items():
            for address in addresses:
                self.device.set_input(address, name not in but_to)

    def reset(self, name: str) -> None:
        buffer, addresses = self._buffers[name], self._parts[name]
        if buffer.symbol and not buffer.data:
            return
        if buffer.fill and name in self._on_demand:
            self.device.fill_on_demand(addresses[0], buffer.size, partial(bytes_of, buffer.fill))
            return
        data = bytes_of(buffer.fill, 0, buffer.size) if buffer.fill else buffer.data
        data, size = linked(data, buffer.links, self._addresses), buffer.size // len(addresses)
        for row, address in enumerate(addresses):
            self.device.write(address, data[row * size : (row + 1) * size].ljust(size, b"\0"))

    def read(self, name: str) -> bytes:
        addresses = self._parts[name]
        return b"".join(
            self.device.read(each, self._buffers[name].size // len(addresses)) for each in addresses
        )

    def program(self, step: Start) -> Program:
        sizes = tuple((i, each.size) for i, each in enumerate(step.arguments) if isinstance(each, Local))
        return self.module.program(step.kernel, sizes)

    def bytes_of(self, argument: Argument) -> bytes:
        if isinstance(argument, Value):
            return linked(argument.data, argument.links, self._addresses)
        if isinstance(argument, Pointer):
            return self._addresses[argument.buffer].to_bytes(8, "little")
        if isinstance(argument, Sampler):
            return image_formats.sampler_bits(argument).to_bytes(8, "little")
        if isinstance(argument, Image) and self._api == "opencl":
            return self._describe(argument).to_bytes(8, "little")
        if isinstance(argument, Image):
            return self.device.add_texture(self._texture(argument)).to_bytes(8, "little")
        return bytes(8)  # The address of a `__local` argument is built into the program.

    def _allocate(self, buffer: Buffer) -> None:
        name, device = buffer.name, self.device
        if buffer.symbol:
            variable = self.module.module.scope.find(buffer.symbol)
            if not (isinstance(variable, Variable) and (address := self.module.address_of(variable))):
                raise InspectorError(f"The program has no variable called {name}.")
            self._parts[name] = [address]
        elif buffer.rows:
            size = buffer.size // buffer.rows
            self._parts[name] = [device.allocate(size, f"{name}[{row}]") for row in range(buffer.rows)]
            address = device.allocate(8 * buffer.rows, f"{name}[]")
            device.write(address, b"".join(row.to_bytes(8, "little") for row in self._parts[name]))
        else:
            self._parts[name] = [address := device.allocate(buffer.size, name)]
        self._addresses[name] = address

    def _describe(self, image: Image) -> int:
        """Findings call the image by the name of its description."""
        data = image_formats.description(image, self._addresses[image.buffer])
        name = f"the image {image.buffer} of {' × '.join(map(str, image.sides))} pixels"
        address = self.device.allocate(len(data), name, SPACE.PARAMETER)
        self.device.write(address, data)
        return address

    def _texture(self, image: Image) -> library.Texture:
        sides = list(image.sides)
        if image.kind == "layered" and len(sides) == 2:
            sides.insert(1, 1)
        kind, size = image.channel_type[0].replace("i", "s"), int(image.channel_type[1:])
        return library.Texture(
            self._addresses[image.buffer],
            *(*sides, 1, 1)[:3],
            channels=image.channels,
            channel_type=TYPE[f"{kind}{8 * size}"],
            normalized_coordinates=image.normalized_coordinates,
            linear_filter=image.linear_filter,
            normalized_read=image.normalized_read,
            address_mode=(ADDRESS[image.address_mode],) * 3,
        )
