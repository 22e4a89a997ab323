"""Ways for a warp to use memory, each as a kernel with one access of interest.

Nsight Compute counts them too.
"""

from itertools import product

_TYPES = {1: "unsigned char", 4: "float", 8: "float2", 16: "float4"}
#: The item that thread `t` uses. A negative one takes no part.
_INDICES = {
    "same": "0",
    "next": "t",
    "shifted": "t + 1",
    "reversed": "63 - t",
    "stride2": "t * 2",
    "stride3": "t * 3",
    "stride8": "t * 8",
    "stride32": "t * 32",
    "stride33": "t * 33 % 2048",
    "pairs": "t / 2",
    "alternate_pairs": "t / 4 * 2 + t % 2",
    "rows_of_8": "t / 8 * 32",
    "repeat_8": "t % 8",
    "repeat_16": "t % 16",
    "scattered": "t * t * 37 % 1999",
    "half": "t % 32 < 16 ? t : -1",
    "odd": "t % 2 ? t : -1",
    "one": "t == 5 ? t : -1",
}
BLOCKS, THREADS, BYTES = 2, 64, 2048 * 16
NAMES = [f"{name}_{size}" for name, size in product(_INDICES, _TYPES)]


def _kernel(name, size):
    """The accesses are volatile PTX, which ptxas neither merges nor drops."""
    shape, values = {
        1: ("u8", "%1"),
        4: ("u32", "%1"),
        8: ("v2.u32", "{%1, %2}"),
        16: ("v4.u32", "{%1, %2, %3, %4}"),
    }[size]
    registers = '"+r"(v[0]), "+r"(v[1]), "+r"(v[2]), "+r"(v[3])'
    return f"""extern "C" __global__ void {name}_{size}(char *from, char *to) {{
    __shared__ __align__(128) char cells[{BYTES}];
    int t = threadIdx.x, i = {_INDICES[name]};
    if (i < 0) return;
    unsigned v[4] = {{}}, cell = __cvta_generic_to_shared(cells + i * {size});
    from += i * {size}, to += i * {size};
    asm volatile("ld.global.{shape} {values}, [%0];" : "+l"(from), {registers} :: "memory");
    asm volatile("st.volatile.shared.{shape} [%0], {values};" : "+r"(cell), {registers} :: "memory");
    asm volatile("ld.volatile.shared.{shape} {values}, [%0];" : "+r"(cell), {registers} :: "memory");
    asm volatile("st.global.{shape} [%0], {values};" : "+l"(to), {registers} :: "memory");
}}
"""


SOURCE = "".join(_kernel(name, size) for name, size in product(_INDICES, _TYPES))
