// Checked for sm_80. Work that should be one step and is two, and look-alikes that are right.
#define ID (blockIdx.x * blockDim.x + threadIdx.x)
typedef unsigned long long Bits;
struct Tally { unsigned good, bad; };

__device__ void note(Tally tally, bool is_good) { atomicAdd(is_good ? &tally.good : &tally.bad, 1u); }  // <- atomic-on-private
__device__ void note_there(Tally &tally, bool is_good) { atomicAdd(is_good ? &tally.good : &tally.bad, 1u); }
__global__ void either_member_of_a_copy(Tally *all, const float *in) {
    note(*all, in[ID] > 0);
    note_there(*all, in[ID] > 0);
}

__global__ void counts_then_looks(int *users, const int *object, int *freed, int *length) {
    int mine = object[ID];
    atomicSub(&users[mine], 1);
    if (users[mine] == 0)  // <- check-then-act
        freed[atomicAdd(length, 1)] = mine;
}
__global__ void looks_to_raise_a_flag(int *count, int *full, int goal) {
    atomicAdd(count, 1);
    if (*count == goal) *full = 1;
}

__global__ void fills_the_cell_it_found(unsigned *keys, const unsigned *in, unsigned mask) {
    unsigned key = in[ID], slot = key & mask;
    while (keys[slot] != 0) slot = (slot + 1) & mask;
    atomicExch(&keys[slot], key);  // <- check-then-act
}
__global__ void searches_its_own_row(unsigned *keys, const unsigned *in) {
    unsigned slot = ID * 8;
    while (keys[slot] != 0) slot++;
    keys[slot] = in[ID];
}

__global__ void wraps_by_hand(unsigned *head, int *ring, int room) {
    if (*head >= room) atomicExch(head, 0);  // <- check-then-act
    ring[atomicAdd(head, 1)] = ID;
}

__global__ void reads_by_adding_zero(float *lowest, const float *in) {
    float mine = in[ID];
    if (mine < atomicAdd(lowest, 0.0f)) atomicExch(lowest, mine);  // <- check-then-act
}

__global__ void asks_who_won(const int *in, int *best, int *winner) {
    int mine = in[ID];
    atomicMax(best, mine);
    if (*best == mine) *winner = ID;  // <- torn-pair
}
__global__ void asks_after_a_barrier(const int *in, int *winner) {
    __shared__ int best;
    int mine = in[ID];
    if (threadIdx.x == 0) best = 0;
    __syncthreads();
    atomicMax(&best, mine);
    __syncthreads();
    if (best == mine) winner[blockIdx.x] = ID;
}

__global__ void swaps_once(int *peak, const int *in) {
    int mine = in[ID], seen = *peak;
    if (mine > seen) atomicCAS(peak, seen, mine);  // <- swap-not-retried
}
__global__ void claims_once(int *owner) {
    int seen = *owner;
    if (seen == -1) atomicCAS(owner, seen, ID);
}

__device__ void enter(int *gate) { while (atomicCAS(gate, 0, 1)) {} __threadfence(); }
__device__ void leave(int *gate) { __threadfence(); atomicExch(gate, 0); }
__global__ void reads_then_locks(int *gate, int *total) {
    int seen = *total;
    enter(gate);
    *total = seen + ID;  // <- read-before-lock
    leave(gate);
}
__global__ void tests_then_locks(int *gate, int *length, int *list, int room) {
    if (*length >= room) return;
    enter(gate);
    list[(*length)++] = ID;  // <- read-before-lock
    leave(gate);
}
__global__ void tests_again(int *gate, int *length, int *list, int room) {
    if (*length >= room) return;
    enter(gate);
    int slot = (*length)++;
    if (slot < room) list[slot] = ID;
    leave(gate);
}

__global__ void multiplies_polynomials(const int *left, const int *right, int *product) {
    product[threadIdx.x + threadIdx.y] += left[threadIdx.x] * right[threadIdx.y];  // <- plain-update
}
__global__ void a_table_for_each_warp(const unsigned char *in, unsigned *tables) {
    tables[threadIdx.x / 32 * 256 + in[threadIdx.x]]++;  // <- plain-update
}
__global__ void writes_until_its_tag_stays(const unsigned char *in, volatile unsigned *tables) {
    volatile unsigned *cell = &tables[threadIdx.x / 32 * 256 + in[threadIdx.x]];
    unsigned tagged;
    do {
        tagged = threadIdx.x << 27 | ((*cell & 0x07ffffff) + 1);
        *cell = tagged;
    } while (*cell != tagged);
}

template <class To, class From> __device__ To viewed(From from) { return *reinterpret_cast<To *>(&from); }
template <class To, class From> __device__ To copied(From from) { To to; memcpy(&to, &from, sizeof to); return to; }
__global__ void compares_copied_floats(double *cell, double factor) {
    double expected, found = *cell;
    do {
        expected = found;
        found = copied<double>(atomicCAS((Bits *)cell, copied<Bits>(expected), copied<Bits>(expected * factor)));
    } while (found != expected);  // <- nan-retry-loop
}
__global__ void compares_viewed_bits(double *cell, double factor) {
    double expected, found = *cell;
    do {
        expected = found;
        found = viewed<double>(atomicCAS((Bits *)cell, viewed<Bits>(expected), viewed<Bits>(expected * factor)));
    } while (viewed<Bits>(found) != viewed<Bits>(expected));
}
__global__ void compares_through_pointers(float *cell, float factor) {
    float expected, found = *cell;
    do {
        expected = found;
        found = __int_as_float(atomicCAS((int *)cell, *(int *)&expected, __float_as_int(expected * factor)));
    } while (*(int *)&found != *(int *)&expected);
}

__global__ void clears_one_bin(const unsigned char *in, int *out) {
    __shared__ int bins[256];
    if (threadIdx.x == 0) *bins = 0;
    __syncthreads();
    atomicAdd(&bins[in[ID]], 1);  // <- uninitialised-shared
    __syncthreads();
    atomicAdd(&out[threadIdx.x], bins[threadIdx.x]);
}

__device__ void sort_two(int &first, int &second, bool rising) {
    if ((first > second) == rising) { int kept = first; first = second; second = kept; }  // <- missing-barrier
}
__global__ void sorts_with_too_few_barriers(int *data) {
    __shared__ int keys[512];
    unsigned me = threadIdx.x;
    keys[me] = data[me];
    __syncthreads();
    for (unsigned run = 2; run <= 512; run *= 2) {
        for (unsigned gap = run / 2; gap > 0; gap /= 2)
            if ((me ^ gap) > me) sort_two(keys[me], keys[me ^ gap], (me & run) == 0);
        __syncthreads();
    }
    data[me] = keys[me];
}

__global__ void leaves_on_its_own_array(float *data) {
    float pair[2];
    pair[0] = data[ID];
    pair[1] = data[ID + 256];
    if (pair[0] > pair[1]) return;
    __syncthreads();  // <- divergent-barrier
}
__global__ void leaves_by_whole_blocks(int length) {
    unsigned index = ID, fixed = blockIdx.x * 256 + threadIdx.x;
    if (index - index % blockDim.x >= length || (index - threadIdx.x) / 64 >= length || fixed >> 8 >= length) return;
    __syncthreads();
}

__global__ void takes_a_fence_for_a_barrier(const float *in, float *total, float *share) {
    atomicAdd(total, in[ID]);
    __threadfence();  // <- barrier-across-blocks
    share[ID] = in[ID] / *total;
}
__global__ void reads_until_nobody_wrote(unsigned *version, int *data, int *out) {
    if (ID == 0) atomicAdd(version, 2);
    __syncthreads();
    unsigned before;
    do {
        before = atomicAdd(version, 0);
        __threadfence();
        out[ID] = atomicAdd(data, 0);
        __threadfence();
    } while (before != atomicAdd(version, 0));
}
__global__ void blocks_go_in_order_of_arrival(int *counters) {
    int ticket = threadIdx.x ? 0 : atomicAdd(&counters[0], 1);
    if (threadIdx.x == 0) {
        while (atomicAdd(&counters[1], 0) != ticket) {}
        atomicAdd(&counters[1], 1);
    }
}

__global__ void counts_new_bits(unsigned *seen, const int *in, int *distinct) {
    int word = in[ID] / 32, bit = 1 << in[ID] % 32;
    if (!(seen[word] & bit)) {
        atomicOr(&seen[word], bit);  // <- check-then-act
        atomicAdd(distinct, 1);
    }
}
__global__ void spares_an_atomic(unsigned *seen, const int *in) {
    int word = in[ID] / 32, bit = 1 << in[ID] % 32;
    if (!(seen[word] & bit)) atomicOr(&seen[word], bit);
}
__global__ void reports_its_claim_later(int *seats, const int *wish, int *got) {
    bool is_vacant = seats[wish[ID]] < 0;
    if (is_vacant) seats[wish[ID]] = ID;  // <- check-then-act
    got[ID] = is_vacant;
}
__global__ void keeps_the_second_test(int *left, int *got) {
    if (*left > 0) got[ID] = atomicSub(left, 1) > 0;
}
__global__ void sets_a_pivot_each_round(float *data, int rounds) {
    __shared__ float pivot;
    float mine = data[ID];
    for (int turn = 0; turn < rounds; turn++) {
        if (threadIdx.x == turn) pivot = mine;
        __syncthreads();
        mine -= pivot;
        __syncthreads();
    }
    data[ID] = mine;
}

struct Ring { volatile unsigned head, tail; };
__global__ void waits_for_room(Ring *ring, int *items) {
    if (threadIdx.x != 0) return;
    unsigned slot = atomicAdd((unsigned *)&ring->head, 1);
    while (ring->head - ring->tail >= 64) {}
    items[slot % 64] = ID;
    __threadfence();
    atomicAdd((unsigned *)&ring->tail, 1);
}

__global__ void sums_pairs_with_no_barrier(float *data) {
    extern __shared__ float sums[];
    sums[threadIdx.x] = data[ID];
    __syncthreads();
    for (int gap = 1; gap < blockDim.x; gap *= 2) {
        int left = 2 * gap * threadIdx.x;
        if (left < blockDim.x) sums[left] += sums[left + gap];  // <- missing-barrier
    }
    if (threadIdx.x == 0) data[blockIdx.x] = sums[0];
}

