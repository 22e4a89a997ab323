// inspector_lock.cl: a device-wide lock for OpenCL. From Kernel Inspector, under the MIT licence.
// Build with -cl-std=CL3.0 or -cl-std=CL2.0, whichever the device has. The compilers of NVIDIA, AMD and
// PoCL need neither, and take it as OpenCL C 1.1 too.
//
//     __kernel void add(__global inspector_lock *lock, __global float *total, __global const float *parts) {
//         INSPECTOR_LOCKED(lock, { *total += parts[get_global_id(0)]; });
//     }
//
// A lock is four bytes of global memory, and zero is a free one. The data that it guards needs no `volatile`
// and no fence. A section must run to its end (no return, break or barrier), and must not take another lock:
// for two at once, use INSPECTOR_LOCKED_BOTH(one, other, section).
// Put a comma in a section inside parentheses, or call a function. It is much faster to add up a work-group's
// results first, and let one work-item take the lock.
//
// WHY IT IS CORRECT, in the terms of the OpenCL memory model.
//
// 1. One holder. Only an atomic exchange that reads 0 takes the lock, and only the holder stores 0.
// 2. Order between holders. That store is a release, and the exchange that reads it is an acquire, both at
//    device scope. They synchronise, so each section happens before the next.
// 3. Lockstep. The section and the release are inside the loop, so a work-item that gets the lock lets go
//    of it without waiting for its neighbours to leave the loop. `done` is volatile to keep the compiler
//    from moving them out.
// 4. Progress. OpenCL promises none between work-items. This lock needs only that one which holds it keeps
//    running: nobody waits for a work-item that has not started, or for a place in a queue.
// 5. Two locks. In lockstep, waiting with a lock in hand can stop the neighbour that holds the other one. So
//    the first is given back whenever the second is taken. The lower address always comes first, so of the
//    work-items that try together, the one that wants the highest lock gets through.
#ifndef INSPECTOR_LOCK_CL
#define INSPECTOR_LOCK_CL

#if __OPENCL_C_VERSION__ >= 120
#define INSPECTOR_INLINE static inline
#else
#define INSPECTOR_INLINE  // OpenCL C 1.1 has no `static`
#endif

// PoCL accepts -cl-std=CL2.0, but has the C11 atomics only in 3.0.
#if (__OPENCL_C_VERSION__ == 200 && !defined(POCL_DEVICE_ADDRESS_BITS)) || \
    (__OPENCL_C_VERSION__ >= 300 && defined(__opencl_c_atomic_order_acq_rel) && \
     defined(__opencl_c_atomic_scope_device))

typedef atomic_uint inspector_lock;

INSPECTOR_INLINE bool inspector_try_acquire(volatile __global inspector_lock *lock) {
    return !atomic_load_explicit(lock, memory_order_relaxed, memory_scope_device) &&
           !atomic_exchange_explicit(lock, 1u, memory_order_acquire, memory_scope_device);
}

INSPECTOR_INLINE void inspector_release(volatile __global inspector_lock *lock) {
    atomic_store_explicit(lock, 0u, memory_order_release, memory_scope_device);
}

#elif defined(__NVPTX__)

// NVIDIA advertises no atomics at device scope, and its mem_fence reaches only the work-group. PTX's
// membar.gl is the fence that is needed: after the exchange it acquires, and before the store it releases.
typedef uint inspector_lock;

INSPECTOR_INLINE bool inspector_try_acquire(volatile __global inspector_lock *lock) {
    if (*lock || atomic_xchg(lock, 1u)) return false;
    __asm__ volatile("membar.gl;" ::: "memory");
    return true;
}

INSPECTOR_INLINE void inspector_release(volatile __global inspector_lock *lock) {
    __asm__ volatile("membar.gl;" ::: "memory");
    atomic_xchg(lock, 0u);
}

#elif defined(__AMDGCN__) || (defined(POCL_DEVICE_ADDRESS_BITS) && !defined(__SPIR__))

// These compilers turn clang's own fence into one that reaches the whole device, which mem_fence need not.
typedef uint inspector_lock;

INSPECTOR_INLINE bool inspector_try_acquire(volatile __global inspector_lock *lock) {
    if (*lock || atomic_xchg(lock, 1u)) return false;
    __sync_synchronize();
    return true;
}

INSPECTOR_INLINE void inspector_release(volatile __global inspector_lock *lock) {
    __sync_synchronize();
    atomic_xchg(lock, 0u);
}

#else
#error "A lock needs a fence at device scope: build with -cl-std=CL3.0 or -cl-std=CL2.0, if the device has one."
#endif

#define INSPECTOR_LOCKED(lock, section)                              \
    do {                                                             \
        volatile __global inspector_lock *inspector_wanted = (lock); \
        for (volatile bool inspector_done = false; !inspector_done;) \
            if (inspector_try_acquire(inspector_wanted)) {           \
                section;                                             \
                inspector_release(inspector_wanted);                 \
                inspector_done = true;                               \
            }                                                        \
    } while (0)

#define INSPECTOR_LOCKED_BOTH(one, other, section)                                                               \
    do {                                                                                                         \
        volatile __global inspector_lock *inspector_one = (one), *inspector_other = (other);                     \
        const bool inspector_in_order = inspector_one < inspector_other;                                         \
        volatile __global inspector_lock *inspector_low = inspector_in_order ? inspector_one : inspector_other;  \
        volatile __global inspector_lock *inspector_high = inspector_in_order ? inspector_other : inspector_one; \
        for (volatile bool inspector_done = false; !inspector_done;)                                             \
            if (inspector_try_acquire(inspector_low)) {                                                          \
                if (inspector_low == inspector_high || inspector_try_acquire(inspector_high)) {                  \
                    section;                                                                                     \
                    if (inspector_low != inspector_high) inspector_release(inspector_high);                      \
                    inspector_done = true;                                                                       \
                }                                                                                                \
                inspector_release(inspector_low);                                                                \
            }                                                                                                    \
    } while (0)

#endif
