// It has a file of its own, by which its atomic is left out of a simulated run's counts.
__device__ inline void tally(unsigned *total, unsigned amount) {
    if (amount) atomicAdd(total, amount);
}
