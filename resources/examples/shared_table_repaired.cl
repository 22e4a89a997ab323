// These atomics came with OpenCL C 2.0, and a driver builds 1.2 unless the
// options ask for more. The rest is for the host to mend: it may count the
// claims only after clFinish, or a wait for the kernel's event.

__kernel void claim_slots(__global const int *keys,
                          volatile __global atomic_int *slots, int size)
{
    int key = keys[get_global_id(0)];
    int empty = 0;
    atomic_compare_exchange_strong_explicit(
        &slots[key % size], &empty, key, memory_order_relaxed,
        memory_order_relaxed, memory_scope_all_svm_devices);
}
