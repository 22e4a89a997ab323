// It has a file of its own, by which its atomic is left out of a simulated run's counts.
INLINE void tally(__global uint *total, uint amount) {
    if (amount) atomic_add(total, amount);
}
