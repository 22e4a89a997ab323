// Awkward uses of inspector::Lock. A section changes two words of an account with plain accesses. What was
// asked of each account is counted apart, with atomics.
#include "inspector_lock.cuh"

struct Account {
    inspector::Lock lock;
    unsigned count, asked, thrice, torn;
};

struct Load { unsigned rounds, accounts; };

__device__ unsigned thread_number() {
    return ((blockIdx.x * blockDim.z + threadIdx.z) * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}

__device__ unsigned mix(unsigned a, unsigned b) {
    unsigned bits = a * 2654435761u + b * 40503u + 1;
    bits = (bits ^ bits >> 15) * 2246822519u;
    return bits ^ bits >> 13;
}

#ifdef NO_WATCHDOG
// The simulator knows a deadlock when it sees one, and a deadline would hide it.
typedef inspector::detail::Endless Watchdog;
#else
// No wait lasts over a second or so. One that ends that way shows as a section asked for and not run.
struct Watchdog {
    long long start;
    __device__ Watchdog() : start(clock64()) {}
    __device__ bool operator()() const { return clock64() - start < 2000000000; }
};
#endif

__device__ __forceinline__ void update(Account *account) {
    if (account->thrice != 3 * account->count) account->torn += 1;
    account->count += 1;
    account->thrice += 3;
}

__device__ __forceinline__ void deposit(Account *account) {
    atomicAdd(&account->asked, 1);
    account->lock.run([&] { update(account); }, Watchdog());
}

__device__ __noinline__ void deposit_apart(Account *account) { deposit(account); }

extern "C" __global__ void scattered(Account *accounts, Load load) {
    for (unsigned round = 0; round < load.rounds; ++round)
        deposit(accounts + mix(thread_number(), round) % load.accounts);
}

// Whole warps, and runs of lanes that straddle them, want the same lock.
extern "C" __global__ void clustered(Account *accounts, Load load) {
    for (unsigned round = 0; round < load.rounds; ++round)
        deposit(accounts + mix(thread_number() / (round % 2 ? 32 : 11), round) % load.accounts);
}

// Lanes take different branches, loop unequally, meet in one function from two callers, and leave early.
extern "C" __global__ void divergent(Account *accounts, Load load) {
    for (unsigned round = 0; round < load.rounds; ++round) {
        const unsigned dice = mix(thread_number(), round);
        Account *account = accounts + mix(thread_number() / 8, round) % load.accounts;
        if (dice % 997 == 0) return;
        if (dice % 4 == 0) {
            deposit(account);
        } else if (dice % 4 == 1) {
            for (unsigned i = 0; i < (dice >> 8) % 4; ++i) deposit_apart(account);
        } else if (dice % 4 == 2) {
            deposit_apart(accounts + (dice >> 4) % load.accounts);
        }
    }
}

// Two locks, always the lower first, beside threads that take one.
extern "C" __global__ void nested(Account *accounts, Load load) {
    for (unsigned round = 0; round < load.rounds; ++round) {
        const unsigned a = mix(thread_number() / 2, round) % load.accounts;
        const unsigned b = mix(round, thread_number()) % load.accounts;
        if (a >= b) {
            deposit_apart(accounts + a);
            continue;
        }
        atomicAdd(&accounts[a].asked, 1);
        accounts[a].lock.run([&] {
            deposit_apart(accounts + b);
            update(accounts + a);
        }, Watchdog());
    }
}

// Some give up after a few looks, which must leave the lock in working order for the rest.
extern "C" __global__ void impatient(Account *accounts, Load load) {
    for (unsigned round = 0; round < load.rounds; ++round) {
        Account *account = accounts + mix(thread_number() / 5, round) % load.accounts;
        unsigned looks = mix(round, thread_number()) % 2 ? 3 : 1u << 20;
        if (account->lock.run([&] { update(account); }, [&] { return looks && looks--; }))
            atomicAdd(&account->asked, 1);
    }
}

struct Receipt { unsigned thread, number; double padding[3]; };

// Both forms on the same locks, with small and large values that must come back to their own threads.
extern "C" __global__ void block_wide(Account *accounts, Load load) {
    const unsigned me = thread_number();
    for (unsigned round = 0; round < load.rounds; ++round) {
        Account *account = accounts + mix(blockIdx.x, round) % load.accounts;
        atomicAdd(&account->asked, 2);
        const unsigned echo = account->lock.run_block(account, me, [](Account *a, unsigned &value) {
            update(a);
            value = ~value;
        }, Watchdog());
        if (mix(me, round) % 3 == 0) deposit(account);
        const Receipt receipt = account->lock.run_block(account, Receipt{me, 0, {}}, [](Account *a, Receipt &r) {
            update(a);
            r.number = a->count;
        }, Watchdog());
        if (echo != ~me || receipt.thread != me || receipt.number == 0) atomicAdd(&account->asked, 1);
    }
}
