/* Stands in for NVML as it answers on Windows: each desktop program is both computing and drawing.
   BUSY is the GPU's load, and JOBS the number of programs that only compute. */
#include <string.h>

enum { INSUFFICIENT_SIZE = 7, DESKTOP = 12, NO_SUCH_PROCESS = 1 << 30 };
typedef struct { unsigned pid; unsigned long long memory; unsigned instance, compute_instance; } Process;

static int list(unsigned there, unsigned *count, Process *processes) {
    unsigned room = *count;
    *count = there;
    if (room < there) return INSUFFICIENT_SIZE;
    for (unsigned i = 0; i < there; i++) processes[i] = (Process){NO_SUCH_PROCESS + i, -1, -1, -1};
    return 0;
}

int nvmlInitWithFlags(unsigned flags) { return 0; }
int nvmlShutdown(void) { return 0; }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = 1; return 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, const void **gpu) { *gpu = "gpu"; return 0; }
int nvmlDeviceGetName(void *gpu, char *name, unsigned size) { strncpy(name, "GeForce RTX 3070", size); return 0; }
int nvmlDeviceGetUtilizationRates(void *gpu, unsigned *rates) { rates[0] = BUSY; return 0; }
int nvmlDeviceGetComputeRunningProcesses_v3(void *gpu, unsigned *n, Process *p) { return list(DESKTOP + JOBS, n, p); }
int nvmlDeviceGetGraphicsRunningProcesses_v3(void *gpu, unsigned *n, Process *p) { return list(DESKTOP, n, p); }
