// The first argument chooses how the program behaves.
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <unistd.h>

__global__ void nothing() {}
__global__ void count_up(volatile unsigned long long *n) { while (*n != ~0ull) *n += 1; } // kernel
__global__ void chatter() { printf("%4000d\n", 1); }
int deeper(int n) { return deeper(n + 1) + 1; } // recursion

void leave_a_daemon()
{
    if (int child = fork()) { printf("%d\n", child); return; }
    setsid();
    for (;;) pause();
}

int main(int argc, char **argv)
{
    std::string how = argv[1];
    volatile int zero = 0;
    unsigned long long *n;
    cudaMalloc(&n, sizeof *n), cudaMemset(n, 0, sizeof *n);
    if (how == "echo") {
        char name[64] = "";
        printf("Name? ");
        scanf("%63s", name);
        printf("%s %s|%s\n", name, argv[2], argv[3]);
        fprintf(stderr, "warned\n");
        return 7;
    }
    if (how == "null") printf("unfinished"), *(int *)(size_t)zero = 1; // null
    if (how == "divide") return argc / zero; // divide
    if (how == "abort") abort(); // abort
    if (how == "recursion") return deeper(0);
    if (how == "kill") raise(SIGKILL);
    if (how == "daemon") leave_a_daemon();
    if (how == "loop") for (leave_a_daemon(); !zero;) {} // loop
    if (how == "sleep") for (;;) pause(); // sleep
    if (how == "launches") for (;;) nothing<<<1, 1>>>(); // launches
    if (how == "kernel") count_up<<<1, 1>>>(n);
    if (how == "flood") for (;;) puts(std::string(1000, 'x').c_str());
    if (how == "chatter") for (;;) chatter<<<1, 64>>>();
    if (how == "clock") nothing<<<1, 1>>>(), std::chrono::steady_clock::now();
    cudaFree(n);
}
