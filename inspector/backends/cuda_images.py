"""Texture and surface objects over a plan's buffers. Every method may raise DriverRefused."""

from math import prod

from cuda.bindings import driver

from inspector.backends.bindings_layer import call
from inspector.model.plan import Image

_FORMATS = {"f4": "FLOAT", "f2": "HALF"} | {
    f"{kind}{size}": f"{sign}_INT{8 * size}"
    for kind, sign in (("u", "UNSIGNED"), ("i", "SIGNED"))
    for size in (1, 2, 4)
}


class CudaImage:
    """A linear texture reads the buffer itself. The others have a CUDA array, which is copied to and fro."""

    def __init__(self, image: Image, address: int) -> None:
        self._image, self._address = image, address
        self._is_written = False
        self._texel_bytes = image.channels * int(image.channel_type[1:])
        self._format = getattr(driver.CUarray_format, f"CU_AD_FORMAT_{_FORMATS[image.channel_type]}")
        width, *rest = image.sides
        self._sides = (
            (width, 0, *rest) if image.kind == "layered" and len(rest) == 1 else (width, *rest, 0, 0)[:3]
        )
        self._array = None if image.kind == "linear" else self._new_array()
        if image.kind == "surface":
            self._object = call(driver.cuSurfObjectCreate, self._resource())
        else:
            self._object = call(driver.cuTexObjectCreate, self._resource(), self._sampling(), None)

    def as_argument(self) -> bytes:
        if self._array is not None:
            self.write_back()
            self._copy(source="device", target="array")
        self._is_written = self._image.kind == "surface"
        return int(self._object).to_bytes(8, "little")

    def write_back(self) -> None:
        """Only once for each launch, so that it does not undo a later reset of the buffer."""
        if self._is_written:
            self._copy(source="array", target="device")
        self._is_written = False

    def destroy(self) -> None:
        is_surface = self._image.kind == "surface"
        call(driver.cuSurfObjectDestroy if is_surface else driver.cuTexObjectDestroy, self._object)
        if self._array is not None:
            call(driver.cuArrayDestroy, self._array)

    def _new_array(self) -> object:
        shape = driver.CUDA_ARRAY3D_DESCRIPTOR()
        shape.Width, shape.Height, shape.Depth = self._sides
        shape.Format, shape.NumChannels = self._format, self._image.channels
        flags = {"surface": driver.CUDA_ARRAY3D_SURFACE_LDST, "layered": driver.CUDA_ARRAY3D_LAYERED}
        gathers = driver.CUDA_ARRAY3D_TEXTURE_GATHER if len(self._image.sides) == 2 else 0
        shape.Flags = flags.get(self._image.kind, gathers)
        return call(driver.cuArray3DCreate, shape)

    def _resource(self) -> driver.CUDA_RESOURCE_DESC:
        resource = driver.CUDA_RESOURCE_DESC()
        if self._array is not None:
            resource.resType = driver.CUresourcetype.CU_RESOURCE_TYPE_ARRAY
            resource.res.array.hArray = self._array
            return resource
        resource.resType = driver.CUresourcetype.CU_RESOURCE_TYPE_LINEAR
        linear = resource.res.linear
        linear.devPtr, linear.sizeInBytes = self._address, prod(self._image.sides) * self._texel_bytes
        linear.format, linear.numChannels = self._format, self._image.channels
        return resource

    def _sampling(self) -> driver.CUDA_TEXTURE_DESC:
        image, sampling = self._image, driver.CUDA_TEXTURE_DESC()
        sampling.addressMode = [
            getattr(driver.CUaddress_mode, f"CU_TR_ADDRESS_MODE_{image.address_mode.upper()}")
        ] * 3
        sampling.filterMode = driver.CUfilter_mode(int(image.linear_filter))
        flags = driver.CU_TRSF_NORMALIZED_COORDINATES if image.normalized_coordinates else 0
        sampling.flags = flags | (0 if image.normalized_read else driver.CU_TRSF_READ_AS_INTEGER)
        return sampling

    def _copy(self, source: str, target: str) -> None:
        copy = driver.CUDA_MEMCPY3D()
        width, height, depth = (max(side, 1) for side in self._sides)
        copy.WidthInBytes, copy.Height, copy.Depth = width * self._texel_bytes, height, depth
        for side, memory in (("src", source), ("dst", target)):
            setattr(
                copy, f"{side}MemoryType", getattr(driver.CUmemorytype, f"CU_MEMORYTYPE_{memory.upper()}")
            )
            setattr(copy, f"{side}{memory.title()}", self._array if memory == "array" else self._address)
            setattr(copy, f"{side}Pitch", copy.WidthInBytes)
            setattr(copy, f"{side}Height", height)
        call(driver.cuMemcpy3D, copy)
