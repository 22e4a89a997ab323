// Prints the runtime's answer to each wrong or doubtful call. record.py keeps what a real card printed.
// The argument names a part, or a mistake that spoils the context.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <cassert>
#include <cooperative_groups.h>

#define ASK(...) do { cudaError_t answer = (__VA_ARGS__); cudaError_t last = cudaGetLastError(); \
    printf("%s: %s%s\n", #__VA_ARGS__, cudaGetErrorName(answer), last == answer ? "" : " (not kept)"); } while (0)
#define LAUNCH(...) do { __VA_ARGS__; printf("%s: %s\n", #__VA_ARGS__, cudaGetErrorName(cudaGetLastError())); } while (0)
#define SHOW(...) printf("%s = %lld\n", #__VA_ARGS__, (long long)(__VA_ARGS__))

__device__ int table[4];
__constant__ int factors[4];
__global__ void nothing() {}
__global__ void __launch_bounds__(128) bounded() {}
__global__ void with_shared(int *out) { __shared__ int s[1024]; s[threadIdx.x] = 1; __syncthreads(); *out = s[0]; }
__global__ void whole_grid() { cooperative_groups::this_grid().sync(); }
__global__ void put(int *p) { *p = 1; }
__global__ void check(int n) { assert(n > 0); }
__global__ void halt() { __trap(); }
__global__ void greet(int n) { printf("kernel %d\n", n); }
void not_a_kernel() {}

const cudaMemcpyKind H2H = cudaMemcpyHostToHost, H2D = cudaMemcpyHostToDevice, D2H = cudaMemcpyDeviceToHost,
                     D2D = cudaMemcpyDeviceToDevice, ANY = cudaMemcpyDefault;
char host[8192], host2[8192], *device, *device2, *pinned, *pinned2, *freed;
void *p;

void copies()
{
#define EACH_KIND(to, from) ASK(cudaMemcpy(to, from, 64, H2H)); ASK(cudaMemcpy(to, from, 64, H2D)); \
    ASK(cudaMemcpy(to, from, 64, D2H)); ASK(cudaMemcpy(to, from, 64, D2D)); ASK(cudaMemcpy(to, from, 64, ANY))
    EACH_KIND(host, host2); EACH_KIND(host, device); EACH_KIND(host, pinned);
    EACH_KIND(device, host); EACH_KIND(device, device2); EACH_KIND(device, pinned);
    EACH_KIND(pinned, host); EACH_KIND(pinned, device); EACH_KIND(pinned, pinned2);
    ASK(cudaMemcpy(device, host, 64, (cudaMemcpyKind)9));
    ASK(cudaMemcpy(device, host, 1001, H2D));
    ASK(cudaMemcpy(device, host, 4000, H2D));
    ASK(cudaMemcpy(host, device + 999, 2, D2H));
    ASK(cudaMemcpy(device, device2, 1001, D2D));
    ASK(cudaMemcpy(pinned, device, 600, D2H));
    ASK(cudaMemcpyAsync(device, pinned, 600, H2D));
    ASK(cudaMemcpy(nullptr, host, 4, H2D));
    ASK(cudaMemcpy(device, nullptr, 4, H2D));
    ASK(cudaMemcpy(nullptr, device, 4, D2H));
    ASK(cudaMemcpy(nullptr, nullptr, 0, H2D));
    ASK(cudaMemcpy(freed, host, 4, H2D));
    ASK(cudaMemcpy(host, freed, 4, D2H));
    ASK(cudaMemcpy(table, host, 4, H2D));
    ASK(cudaMemcpy2D(device, 10, host, 20, 20, 2, H2D));
    ASK(cudaMemcpy2D(device, 20, host, 10, 20, 2, H2D));
    ASK(cudaMemcpy2D(device, 100, host, 100, 100, 11, H2D));
    ASK(cudaMemcpy2D(device, 100, host, 100, 0, 11, H2D));
    ASK(cudaMemcpy2D(host, 100, device, 100, 100, 2, H2D));
    ASK(cudaMemcpy2D(device, 10, host, 10, 20, 1, H2D));
    ASK(cudaMemset(host, 0, 4));
    ASK(cudaMemset(pinned, 0, 4));
    ASK(cudaMemset(device, 0, 1001));
    ASK(cudaMemset(freed, 0, 4));
    ASK(cudaMemset(nullptr, 0, 4));
    ASK(cudaMemset(nullptr, 0, 0));
    ASK(cudaMemset2D(device, 10, 0, 20, 2));
    ASK(cudaMemcpyToSymbol(table, host, 17));
    ASK(cudaMemcpyToSymbol(factors, host, 8, 12));
    ASK(cudaMemcpyToSymbol(factors, host, 8, 0, D2H));
    ASK(cudaMemcpyToSymbol(factors, device, 8));
    ASK(cudaMemcpyToSymbol(factors, device, 8, 0, D2D));
    ASK(cudaMemcpyToSymbol("table", host, 4));
    ASK(cudaMemcpyToSymbol(&table, host, 4));
    ASK(cudaMemcpyToSymbol(device, host, 4));
    ASK(cudaMemcpyFromSymbol(host, table, 20));
    ASK(cudaMemcpyFromSymbol(host, table, 4, 0, H2D));
    ASK(cudaGetSymbolAddress(&p, host));
}

void allocations()
{
    size_t pitch;
    unsigned flags;
    cudaPointerAttributes attributes;
    p = host; ASK(cudaMalloc(&p, 0)); SHOW(p == nullptr);
    p = host; ASK(cudaMalloc(&p, 1ull << 50)); SHOW(p == nullptr);
    ASK(cudaMalloc(&p, (size_t)-4));
    ASK(cudaMalloc((void **)nullptr, 4));
    p = host; ASK(cudaMallocHost(&p, 0)); SHOW(p == nullptr);
    ASK(cudaHostAlloc(&p, 4, 64));
    ASK(cudaMallocPitch(&p, &pitch, 100, 3)); SHOW(pitch); ASK(cudaFree(p));
    ASK(cudaMallocPitch(&p, &pitch, 513, 3)); SHOW(pitch); ASK(cudaFree(p));
    ASK(cudaFree(nullptr));
    ASK(cudaFree(host));
    ASK(cudaFree(pinned));
    ASK(cudaFree(device + 4));
    ASK(cudaFree(freed));
    ASK(cudaFreeHost(nullptr));
    ASK(cudaFreeHost(host));
    ASK(cudaFreeHost(device));
    ASK(cudaHostGetDevicePointer(&p, host, 0));
    ASK(cudaHostGetDevicePointer(&p, pinned + 8, 0)); SHOW(p == pinned + 8);
    ASK(cudaHostGetFlags(&flags, host));
    ASK(cudaHostUnregister(host));
    ASK(cudaHostRegister(host, 0, 0));
    ASK(cudaHostRegister(host, 4096, 0));
    ASK(cudaHostRegister(host, 4096, 0));
    ASK(cudaFreeHost(host));
    ASK(cudaHostUnregister(host));
    ASK(cudaHostRegister(pinned, 64, 0));
    ASK(cudaPointerGetAttributes(&attributes, host)); SHOW(attributes.type); SHOW(attributes.device);
    SHOW(attributes.hostPointer == host); SHOW(attributes.devicePointer == nullptr);
    ASK(cudaPointerGetAttributes(&attributes, device + 1)); SHOW(attributes.type); SHOW(attributes.hostPointer == nullptr);
    ASK(cudaPointerGetAttributes(&attributes, pinned)); SHOW(attributes.type); SHOW(attributes.devicePointer == pinned);
    ASK(cudaPointerGetAttributes(&attributes, freed)); SHOW(attributes.type);
    ASK(cudaMallocAsync(&p, 64, 0)); ASK(cudaFree(p));
    ASK(cudaMalloc(&p, 64)); ASK(cudaFreeAsync(p, 0));
    ASK(cudaFreeAsync(host, 0));
}

void launches()
{
    int blocks;
    cudaFuncAttributes attributes;
    LAUNCH(nothing<<<0, 1>>>());
    LAUNCH(nothing<<<1, 0>>>());
    LAUNCH(nothing<<<1, 1025>>>());
    LAUNCH(nothing<<<1, dim3(32, 32, 2)>>>());
    LAUNCH(nothing<<<1, dim3(1, 1, 65)>>>());
    LAUNCH(nothing<<<dim3(1, 65536), 1>>>());
    LAUNCH(nothing<<<-1, 1>>>());
    LAUNCH(nothing<<<1, 1, 49152>>>());
    LAUNCH(nothing<<<1, 1, 49153>>>());
    LAUNCH(bounded<<<1, 129>>>());
    LAUNCH(with_shared<<<1, 1, 46000>>>((int *)device));
    ASK(cudaFuncSetAttribute(nothing, cudaFuncAttributeMaxDynamicSharedMemorySize, 1 << 20));
    ASK(cudaFuncSetAttribute(nothing, cudaFuncAttributeMaxDynamicSharedMemorySize, 100000));
    LAUNCH(nothing<<<1, 1, 100000>>>());
    LAUNCH(nothing<<<1, 1, 100001>>>());
    ASK(cudaFuncSetAttribute(nothing, cudaFuncAttributeMaxDynamicSharedMemorySize, 100));
    LAUNCH(nothing<<<1, 1, 101>>>());
    ASK(cudaFuncSetAttribute(nothing, cudaFuncAttributePreferredSharedMemoryCarveout, 101));
    ASK(cudaFuncGetAttributes(&attributes, not_a_kernel));
    ASK(cudaFuncGetAttributes(&attributes, with_shared));
    SHOW(attributes.sharedSizeBytes); SHOW(attributes.maxDynamicSharedSizeBytes); SHOW(attributes.numRegs);
    SHOW(attributes.maxThreadsPerBlock); SHOW(attributes.ptxVersion); SHOW(attributes.binaryVersion);
    SHOW(attributes.preferredShmemCarveout);
    ASK(cudaFuncGetAttributes(&attributes, bounded)); SHOW(attributes.maxThreadsPerBlock);
    ASK(cudaLaunchKernel((void *)not_a_kernel, 1, 1, nullptr, 0, 0));
    ASK(cudaLaunchCooperativeKernel((void *)whole_grid, 100000, 256, nullptr, 0, 0));
    ASK(cudaLaunchCooperativeKernel((void *)whole_grid, 4, 256, nullptr, 0, 0));
    ASK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, with_shared, 96, 20000)); SHOW(blocks);
    ASK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, with_shared, 96, 60000)); SHOW(blocks);
    ASK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, with_shared, 2048, 0)); SHOW(blocks);
    ASK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, bounded, 256, 0)); SHOW(blocks);
    ASK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, with_shared, 0, 0));
    nothing<<<0, 1>>>();
    SHOW(cudaDeviceSynchronize()); SHOW(cudaPeekAtLastError()); SHOW(cudaGetLastError()); SHOW(cudaGetLastError());
}

void devices_and_events()
{
    int value, least, greatest;
    size_t limit;
    float time;
    cudaDeviceProp properties;
    cudaStream_t stream;
    cudaEvent_t first, second, untimed;
    ASK(cudaSetDevice(99));
    ASK(cudaSetDevice(-1));
    ASK(cudaGetDeviceProperties(&properties, 99));
    ASK(cudaGetDeviceCount(nullptr));
    ASK(cudaDeviceGetAttribute(&value, cudaDevAttrWarpSize, 99));
    ASK(cudaDeviceGetAttribute(&value, (cudaDeviceAttr)999, 0));
    ASK(cudaDeviceCanAccessPeer(&value, 0, 0)); SHOW(value);
    ASK(cudaDeviceCanAccessPeer(&value, 0, 99));
    ASK(cudaDeviceEnablePeerAccess(0, 0));
    ASK(cudaDeviceDisablePeerAccess(0));
    ASK(cudaSetDeviceFlags(cudaDeviceMapHost));
    ASK(cudaSetDeviceFlags(0x1000));
    ASK(cudaDeviceGetLimit(&limit, cudaLimitStackSize)); SHOW(limit);
    ASK(cudaDeviceGetLimit(&limit, cudaLimitMallocHeapSize)); SHOW(limit);
    ASK(cudaDeviceGetLimit(&limit, (cudaLimit)99));
    ASK(cudaDeviceGetStreamPriorityRange(&least, &greatest)); SHOW(least); SHOW(greatest);
    ASK(cudaStreamCreateWithFlags(&stream, 8));
    ASK(cudaStreamCreateWithPriority(&stream, 0, -99));
    ASK(cudaStreamGetPriority(stream, &value)); SHOW(value);
    ASK(cudaStreamDestroy(0));
    ASK(cudaEventCreateWithFlags(&first, 64));
    cudaEventCreate(&first); cudaEventCreate(&second); cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming);
    ASK(cudaEventQuery(first));
    ASK(cudaEventSynchronize(first));
    ASK(cudaStreamWaitEvent(stream, first));
    ASK(cudaEventElapsedTime(&time, first, second));
    cudaEventRecord(first); cudaEventRecord(untimed); cudaDeviceSynchronize();
    ASK(cudaEventElapsedTime(&time, first, untimed));
    ASK(cudaEventRecord(nullptr));
    ASK(cudaEventDestroy(nullptr));
    ASK(cudaEventSynchronize(nullptr));
    cudaEventDestroy(first); cudaEventDestroy(second); cudaEventDestroy(untimed); cudaStreamDestroy(stream);
    printf("%s, %s\n", cudaGetErrorName((cudaError_t)12345), cudaGetErrorString((cudaError_t)12345));
    for (int code : {0, 1, 2, 9, 12, 13, 21, 98, 101, 400, 600, 700, 701, 710, 712, 713, 716, 719, 720})
        printf("%d %s: %s\n", code, cudaGetErrorName((cudaError_t)code), cudaGetErrorString((cudaError_t)code));
}

void arrays()
{
    cudaArray_t array, other;
    cudaChannelFormatDesc ints = cudaCreateChannelDesc<int>(), three = {32, 32, 32, 0, cudaChannelFormatKindFloat};
    cudaTextureObject_t texture;
    cudaSurfaceObject_t surface;
    ASK(cudaMallocArray(&other, &three, 8, 8));
    ASK(cudaMallocArray(&other, &ints, 0, 8));
    ASK(cudaMallocArray(&other, &ints, 1 << 20, 8));
    ASK(cudaMalloc3DArray(&other, &ints, make_cudaExtent(8, 4, 6), cudaArrayCubemap));
    ASK(cudaMallocArray(&array, &ints, 8, 8));
    ASK(cudaMemcpy(array, host, 256, H2D));
    ASK(cudaMemcpy2DToArray(array, 0, 0, host, 32, 32, 9, H2D));
    ASK(cudaMemcpy2DToArray(array, 4, 0, host, 32, 32, 8, H2D));
    ASK(cudaMemcpy2DToArray(array, 0, 0, host, 8, 32, 8, H2D));
    ASK(cudaMemcpy2DToArray(array, 0, 0, host, 32, 32, 8, D2H));
    ASK(cudaMemcpy2DToArray(nullptr, 0, 0, host, 32, 32, 8, H2D));
    ASK(cudaFree(array));
    cudaMemcpy3DParms copy = {};
    copy.dstArray = array; copy.extent = make_cudaExtent(32, 8, 1); copy.kind = H2D;
    ASK(cudaMemcpy3D(&copy));
    copy.srcPtr = make_cudaPitchedPtr(host, 128, 32, 8);
    ASK(cudaMemcpy3D(&copy));
    copy.srcPtr.pitch = 8; copy.extent.width = 8;
    ASK(cudaMemcpy3D(&copy));
    cudaResourceDesc resource = {};
    cudaTextureDesc sampling = {};
    ASK(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
    resource.res.array.array = array;
    ASK(cudaCreateSurfaceObject(&surface, &resource));
    sampling.filterMode = cudaFilterModeLinear;
    ASK(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
    sampling = {}; sampling.readMode = cudaReadModeNormalizedFloat;
    ASK(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
    sampling = {}; resource.resType = cudaResourceTypeLinear;
    resource.res.linear = {host, ints, 64};
    ASK(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
    resource.res.linear = {device + 4, ints, 64};
    ASK(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
    resource.res.linear = {device, ints, 4000};
    ASK(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
    resource.resType = cudaResourceTypePitch2D; resource.res.pitch2D = {device, ints, 5, 4, 20};
    ASK(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
    ASK(cudaDestroyTextureObject(0));
    ASK(cudaFreeArray(nullptr));
    ASK(cudaFreeArray(array));
}

void spoil(const char *how)
{
    if (!strcmp(how, "address")) put<<<1, 1>>>((int *)nullptr);
    if (!strcmp(how, "host")) put<<<1, 1>>>((int *)host);
    if (!strcmp(how, "misaligned")) put<<<1, 1>>>((int *)(device + 1));
    if (!strcmp(how, "assert")) check<<<1, 1>>>(0);
    if (!strcmp(how, "trap")) halt<<<1, 1>>>();
    if (!strcmp(how, "grid")) whole_grid<<<2, 32>>>();
    int count;
    cudaStream_t stream;
    cudaDeviceProp properties;
    SHOW(cudaDeviceSynchronize()); SHOW(cudaGetLastError()); SHOW(cudaGetLastError()); SHOW(cudaPeekAtLastError());
    SHOW(cudaMalloc(&p, 4)); SHOW(cudaMemcpy(host, device, 4, D2H)); SHOW(cudaFree(device));
    SHOW(cudaGetDeviceCount(&count)); SHOW(cudaGetDevice(&count)); SHOW(cudaSetDevice(0));
    SHOW(cudaGetDeviceProperties(&properties, 0)); SHOW(cudaStreamCreate(&stream)); SHOW(cudaFreeHost(pinned));
    LAUNCH(nothing<<<1, 1>>>());
}

void printing()
{
    greet<<<1, 1>>>(1); printf("after the launch\n");
    cudaDeviceSynchronize(); printf("after the wait\n");
    greet<<<1, 1>>>(2); cudaMemcpy(host, device, 4, D2H); printf("after the copy\n");
    greet<<<1, 1>>>(3); cudaStreamSynchronize(0); printf("after the stream\n");
    greet<<<1, 1>>>(4); cudaFree(device); printf("after the free\n");
    greet<<<1, 1>>>(5); cudaDeviceReset(); printf("after the reset\n");
    ASK(cudaMemset(device2, 0, 4));
    greet<<<1, 1>>>(6); printf("at the end\n");
}

int main(int argc, char **argv)
{
    setvbuf(stdout, nullptr, _IOLBF, 0);
    cudaMalloc(&device, 1000); cudaMalloc(&device2, 1000); cudaMallocHost(&pinned, 500); cudaMallocHost(&pinned2, 500);
    cudaMemset(device, 0, 1000); cudaMemset(device2, 0, 1000);
    cudaMalloc(&freed, 64 << 20); cudaFree(freed);
    const char *part = argv[argc - 1];
    if (!strcmp(part, "copies")) copies();
    else if (!strcmp(part, "allocations")) allocations();
    else if (!strcmp(part, "launches")) launches();
    else if (!strcmp(part, "devices")) devices_and_events();
    else if (!strcmp(part, "arrays")) arrays();
    else if (!strcmp(part, "printing")) printing();
    else spoil(part);
}
