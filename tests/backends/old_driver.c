/* Stands in for a libcuda from before CUDA 12, which has no cuGetProcAddress_v2.
   VERSION, NAME, MAJOR and MINOR choose the driver and its card. */
#include <string.h>

enum { INVALID_VALUE = 1 };

int cuInit(unsigned flags) { return 0; }
int cuDriverGetVersion(int *version) { *version = VERSION; return 0; }
int cuDeviceGetCount(int *count) { *count = 2; return 0; }
int cuDeviceGetName(char *name, int size, int device) { strncpy(name, NAME, size); return 0; }
int cuDeviceTotalMem_v2(size_t *bytes, int device) { *bytes = (size_t)6 << 30; return 0; }
int cuDeviceCanAccessPeer(int *can, int device, int peer) { *can = 1; return 0; }
int cuDeviceComputeCapability(int *major, int *minor, int device) { *major = MAJOR; *minor = MINOR; return 0; }

#if VERSION >= 9020
int cuDeviceGetUuid(char *uuid, int device) { memset(uuid, device, 16); return 0; }
#endif

int cuDeviceGetAttribute(int *value, int attribute, int device) {
    switch (attribute) {
    case 1: *value = MAJOR < 2 ? 512 : 1024; return 0;
    case 8: *value = MAJOR < 2 ? 16384 : 49152; return 0;
    case 10: *value = 32; return 0;
    case 16: *value = 13; return 0;
#if VERSION >= 5000
    case 75: *value = MAJOR; return 0;
    case 76: *value = MINOR; return 0;
#endif
    }
    return INVALID_VALUE;
}
