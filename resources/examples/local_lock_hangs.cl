// With the right function and a card that has local atomics, the lock builds.
// Press F5: the work-items of a warp run in lockstep here, so the one that
// wins waits for the others to leave the loop, and they wait for it.

__kernel void brightest(__global const float *pixels, __global float *peaks)
{
    __local int guard;
    __local float peak;
    if (get_local_id(0) == 0) {
        guard = 0;
        peak = 0.0f;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    float mine = pixels[get_global_id(0)];
    while (atomic_cmpxchg(&guard, 0, 1) != 0) {
    }
    mem_fence(CLK_LOCAL_MEM_FENCE);
    peak = fmax(peak, mine);
    mem_fence(CLK_LOCAL_MEM_FENCE);
    atomic_xchg(&guard, 0);

    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0)
        peaks[get_group_id(0)] = peak;
}
