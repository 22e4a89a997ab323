// Press F5: on a GTX 750, whose warps run in lockstep, this never ends. Then
// choose an RTX 3060 and press F5 again.

__global__ void visit(int *lock, int *visits)
{
    while (atomicCAS(lock, 0, 1) != 0) {
    }
    __threadfence();
    *visits += 1;
    __threadfence();
    atomicExch(lock, 0);
}
