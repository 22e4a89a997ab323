// A maximum needs no lock. Pairs are compared in steps, with a barrier between
// the steps, so this runs even on the card that has no local atomics.

#define GROUP 64

__kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void brightest(__global const float *pixels, __global float *peaks)
{
    __local float best[GROUP];
    int me = get_local_id(0);
    best[me] = pixels[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);

    for (int apart = GROUP / 2; apart > 0; apart /= 2) {
        if (me < apart)
            best[me] = fmax(best[me], best[me + apart]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (me == 0)
        peaks[get_group_id(0)] = best[0];
}
