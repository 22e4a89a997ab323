"""A plan's images and samplers as an OpenCL driver's objects. An image's pixels live in a plan's buffer."""

import pyopencl as cl

from inspector.backends.image_formats import ADDRESS_MODES, CHANNEL_ORDERS, channel_type
from inspector.model.plan import Image, Sampler


class DriverImage:
    def __init__(self, queue: cl.CommandQueue, image: Image, buffer: cl.Buffer) -> None:
        self._queue, self._buffer, self._region = queue, buffer, image.sides
        self._shares_memory = image.kind == "linear"
        self.object = cl.create_image(
            queue.context,
            cl.mem_flags.READ_WRITE,
            cl.ImageFormat(CHANNEL_ORDERS[image.channels], channel_type(image)),
            shape=image.sides,
            is_array=image.kind == "layered",
            buffer=buffer if self._shares_memory else None,
        )

    def load(self) -> None:
        self._copy(self.object, self._buffer)

    def store(self) -> None:
        self._copy(self._buffer, self.object)

    def _copy(self, to: cl.MemoryObject, source: cl.MemoryObject) -> None:
        if not self._shares_memory:
            cl.enqueue_copy(self._queue, to, source, offset=0, origin=(0,), region=self._region)


def driver_sampler(context: cl.Context, sampler: Sampler) -> cl.Sampler:
    mode = cl.addressing_mode.NONE + ADDRESS_MODES.index(sampler.address_mode)
    filter = cl.filter_mode.LINEAR if sampler.linear_filter else cl.filter_mode.NEAREST
    return cl.Sampler(context, sampler.normalized_coordinates, mode, filter)
