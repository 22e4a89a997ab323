// Checked as OpenCL C 3.0.
#define ME get_global_id(0)
#define LOCAL_SYNC barrier(CLK_LOCAL_MEM_FENCE)
typedef struct { volatile int latch; int count; } Bucket;
typedef volatile global int *FlagPointer;

inline void enter(global Bucket *b) { while (atomic_xchg(&b->latch, 1)) {} mem_fence(CLK_GLOBAL_MEM_FENCE); }  // <- lockstep-deadlock lock-without-fence
inline void leave(global Bucket *b) { mem_fence(CLK_GLOBAL_MEM_FENCE); atomic_xchg(&b->latch, 0); }

kernel void everyone_locks(global Bucket *buckets, global const int *keys) {
    global Bucket *b = buckets + keys[ME];
    enter(b); b->count++; leave(b);
}

kernel void in_local_memory(global int *out, local int *latch, local int *total) {
    if (get_local_id(0) == 0) *latch = *total = 0;
    LOCAL_SYNC;
    for (volatile int done = 0; !done;)
        if (atomic_cmpxchg(latch, 0, 1) == 0) {
            mem_fence(CLK_LOCAL_MEM_FENCE);
            *total += ME;
            mem_fence(CLK_LOCAL_MEM_FENCE);
            atomic_xchg(latch, 0);
            done = 1;
        }
    LOCAL_SYNC;
    out[get_group_id(0)] = *total;
}

kernel void fences_other_memory(global Bucket *b) {
    if (get_local_id(0)) return;
    while (atomic_cmpxchg(&b->latch, 0, 1)) {}  // <- lock-without-fence
    mem_fence(CLK_LOCAL_MEM_FENCE);
    b->count += ME;
    mem_fence(CLK_LOCAL_MEM_FENCE);
    b->latch = 0;  // <- unlock-without-fence
}

kernel void read_and_write_fences(global Bucket *b) {
    if (get_local_id(0)) return;
    while (atomic_cmpxchg(&b->latch, 0, 1)) {}  // <- lock-without-fence
    read_mem_fence(CLK_GLOBAL_MEM_FENCE);
    b->count += ME;
    write_mem_fence(CLK_GLOBAL_MEM_FENCE);
    atomic_dec(&b->latch);
}

kernel void c11_swap(global atomic_int *latch, global int *total) {
    if (get_local_id(0) != 0) return;
    int expected;
    do { expected = 0; }
    while (!atomic_compare_exchange_strong_explicit(latch, &expected, 1, memory_order_relaxed, memory_order_relaxed, memory_scope_device));  // <- lock-without-fence
    *total += ME;
    atomic_store_explicit(latch, 0, memory_order_release, memory_scope_device);
}

kernel void c11_flag(global atomic_flag *latch, global int *total) {
    if (get_local_id(0) != 0) return;
    while (atomic_flag_test_and_set(latch)) {}
    if (*total > 9)
        return;  // <- lock-not-released
    *total += ME;
    atomic_flag_clear(latch);
}

kernel void c11_fences(global atomic_int *latch, global int *total) {
    if (get_local_id(0) != 0) return;
    while (atomic_exchange_explicit(latch, 1, memory_order_relaxed, memory_scope_device)) {}
    atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_acquire, memory_scope_device);
    *total += ME;
    atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_release, memory_scope_device);
    atomic_store_explicit(latch, 0, memory_order_relaxed, memory_scope_device);
}

kernel void polls(FlagPointer typed, global atomic_int *atomic, global int *plain) {
    while (!*typed) {}
    while (atomic_load(atomic) == 0) {}
    while (atomic_or(plain, 0) == 0) {}
    while (plain[1] == 0) {}  // <- plain-poll
}

kernel void split_update(global atomic_int *total, global atomic_int *top, global const int *in) {
    atomic_store(total, atomic_load(total) + in[ME]);  // <- plain-update
    if (atomic_load(top) < in[ME]) atomic_store(top, in[ME]);  // <- check-then-act
}

typedef union { uint bits; float real; } Word;
void add_by_floats(volatile global float *p, float x) {
    Word seen, next, found;
    found.real = *p;
    do {
        seen.real = found.real;
        next.real = seen.real + x;
        found.bits = atomic_cmpxchg((volatile global uint *)p, seen.bits, next.bits);
    } while (found.real != seen.real);  // <- nan-retry-loop
}

void add_by_bits(volatile global float *p, float x) {
    union { uint bits; float real; } seen, next;
    do { seen.real = *p; next.real = seen.real + x; }
    while (atomic_cmpxchg((volatile global uint *)p, seen.bits, next.bits) != seen.bits);
}

void add_by_reinterpreting(volatile global float *p, float x) {
    float seen;
    do seen = *p;
    while (as_float(atomic_cmpxchg((volatile global int *)p, as_int(seen), as_int(seen + x))) != seen);  // <- nan-retry-loop
}

kernel void adds(global float *p) { add_by_floats(p, ME); add_by_bits(p, ME); add_by_reinterpreting(p, ME); }

kernel void never_cleared(global const uchar *in, global uint *out, local uint *bins) {
    atomic_inc(&bins[in[ME]]);  // <- uninitialised-shared
    LOCAL_SYNC;
    atomic_add(&out[get_local_id(0)], bins[get_local_id(0)]);
}

kernel void filled_by_copy(global const uint *in, global uint *out, local uint *bins) {
    event_t copied = async_work_group_copy(bins, in, 64, 0);
    wait_group_events(1, &copied);
    atomic_inc(&bins[ME % 64]);
    LOCAL_SYNC;
    out[ME] = bins[0];
}

kernel void global_flag_for_local(global int *a) {
    local int tile[64];
    tile[get_local_id(0)] = a[ME];
    barrier(CLK_GLOBAL_MEM_FENCE);  // <- barrier-fence-flag
    a[ME] = tile[63 - get_local_id(0)];
}

kernel void both_flags(global int *a, global int *b, local int *tile) {
    size_t l = get_local_id(0), first = get_group_id(0) * get_local_size(0);
    tile[l] = b[ME] = a[ME];
    work_group_barrier(CLK_GLOBAL_MEM_FENCE | CLK_LOCAL_MEM_FENCE);
    a[ME] = tile[0] + b[first];
}

kernel void leader_writes_global(global int *a, global int *base) {
    if (get_local_id(0) == 0) base[get_group_id(0)] = a[ME];
    LOCAL_SYNC;  // <- barrier-fence-flag
    a[ME] -= base[get_group_id(0)];
}

kernel void reduces_in_global(global int *a) {
    size_t l = get_local_id(0);
    for (size_t s = get_local_size(0) / 2; s; s /= 2) {
        if (l < s) a[ME] += a[ME + s];
        LOCAL_SYNC;  // <- barrier-fence-flag
    }
}

kernel void own_global_cell(global int *a, local int *tile) {
    tile[get_local_id(0)] = a[ME] = ME;
    LOCAL_SYNC;
    a[ME] += tile[0];
}

kernel void fence_is_no_barrier(global int *a, local int *tile) {
    tile[get_local_id(0)] = a[ME];
    mem_fence(CLK_LOCAL_MEM_FENCE);
    a[ME] = tile[get_local_size(0) - 1 - get_local_id(0)];  // <- missing-barrier
}

kernel void joins_groups(global int *a, global int *out) {
    a[ME] *= 2;
    barrier(CLK_GLOBAL_MEM_FENCE);  // <- barrier-across-blocks
    out[ME] = a[(ME + 1) % get_global_size(0)];
}

kernel void meets(volatile global int *arrived) {
    barrier(CLK_GLOBAL_MEM_FENCE);
    if (get_local_id(0) == 0) {
        atomic_inc(arrived);
        while (*arrived < get_num_groups(0)) {}  // <- grid-barrier
    }
    barrier(CLK_GLOBAL_MEM_FENCE);
}

kernel __attribute__((reqd_work_group_size(64, 1, 1))) void always_true(global int *a) {
    if (get_local_id(0) < 64 && ME < 4096) LOCAL_SYNC;
}

typedef struct { global int *out; int rounds; } Job;
void step(Job *job) { job->rounds++; }
kernel void own_struct_with_global_member(global int *out) { Job job = {out, 0}; step(&job); job.out[ME] = job.rounds; }

kernel void hands_out_a_base(global const int *in, global int *out, global int *tail) {
    local int kept, base;
    if (get_local_id(0) == 0) kept = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    int slot = in[get_global_id(0)] > 0 ? atomic_inc(&kept) : -1;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) base = atomic_add(tail, kept);
    if (slot >= 0) out[base + slot] = get_global_id(0);  // <- missing-barrier
}

kernel void counts_its_tries(global int *go, global int *out) {
    int tries = 0;
    while (!go[0] && ++tries < 100000) {}  // <- plain-poll
    out[get_global_id(0)] = tries;
}

kernel void leaves_by_a_vector(int2 extent) {
    int2 inner = (int2)(get_local_id(0), get_local_id(1)), outer = (int2)(get_global_id(0), get_global_id(1));
    if (any(outer - inner >= extent)) return;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (any(outer >= extent)) return;
    barrier(CLK_LOCAL_MEM_FENCE);  // <- divergent-barrier
}

kernel __attribute__((reqd_work_group_size(64, 1, 1))) void a_row_for_each_group(global const int *lengths, int rows) {
    if (get_global_id(0) / 64 >= rows) return;
    for (int left = lengths[get_global_id(0) / get_local_size(0)]; left > 0; left--) barrier(CLK_LOCAL_MEM_FENCE);
    if (get_global_id(0) / 16 >= rows) return;
    barrier(CLK_LOCAL_MEM_FENCE);  // <- divergent-barrier
}
