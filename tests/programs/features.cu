// A correct program that uses each part of the runtime. record.py keeps what a real card printed.
#include <cooperative_groups.h>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

#define TRY(call) do { cudaError_t e = (call); if (e != cudaSuccess) { \
    printf("%s: %s\n", #call, cudaGetErrorName(e)); exit(1); } } while (0)

__constant__ int factors[4];
__device__ int total = 5;
struct Padded { char tag; double value; };

__global__ void fill(int *out, int first, int step) { out[first + step * threadIdx.x] = first + threadIdx.x; }
__global__ void scale(int *data) { data[threadIdx.x] *= factors[threadIdx.x % 4]; atomicAdd(&total, 1); }
__global__ void pad(Padded *out) { out[threadIdx.x].tag = 'a'; out[threadIdx.x].value = threadIdx.x; }
__global__ void keep_odd(int *out, int *count) { if (threadIdx.x % 2) out[atomicAdd(count, 1)] = 1; }
__global__ void rows(char *base, size_t pitch) { ((int *)(base + blockIdx.x * pitch))[threadIdx.x] += 100; }
__global__ void from_heap(int *out) { char *p = (char *)malloc(12 << 20); *out = p != nullptr; free(p); }
__global__ void sample(cudaTextureObject_t flat, cudaTextureObject_t solid, cudaTextureObject_t cube, float *out)
{
    float t = threadIdx.x, axis[3] = {0.3f, -0.6f, 0.1f};
    axis[threadIdx.x / 2] = threadIdx.x % 2 ? -1 : 1;
    out[threadIdx.x] = tex2D<float>(flat, t * 0.75f, 1.25f);
    out[6 + threadIdx.x] = tex3D<float>(solid, t, 2, t / 2);
    out[12 + threadIdx.x] = texCubemap<float>(cube, axis[0], axis[1], axis[2]);
}
__global__ void paint(cudaSurfaceObject_t surface) { surf2Dwrite(1.5f * threadIdx.x, surface, 4 * threadIdx.x, 1); }
__global__ void rotate(int *data)
{
    int next = data[(blockIdx.x + 1) % gridDim.x];
    cooperative_groups::this_grid().sync();
    data[blockIdx.x] = next;
}

template <class T> void show(const char *title, const T *values, int count)
{
    printf("%s:", title);
    for (int i = 0; i < count; i++) printf(" %g", (double)values[i]);
    printf("\n");
}

void memory()
{
    int host[16], four[4] = {1, 2, 3, 4}, *data, *count, *mapped, *alias;
    TRY(cudaMalloc(&data, sizeof host));
    TRY(cudaMemcpyToSymbol(factors, four, sizeof four));
    fill<<<1, 16>>>(data, 0, 1);
    scale<<<1, 16>>>(data);
    TRY(cudaMemcpy(host, data, sizeof host, cudaMemcpyDefault));
    TRY(cudaMemcpyFromSymbol(host, total, sizeof(int)));
    show("symbols", host, 16);

    int *kept;
    TRY(cudaMalloc(&kept, sizeof host)); TRY(cudaMalloc(&count, sizeof(int))); TRY(cudaMemset(count, 0, sizeof(int)));
    keep_odd<<<1, 10>>>(kept, count);
    TRY(cudaMemcpy(host, kept, sizeof host, cudaMemcpyDeviceToHost));
    TRY(cudaMemcpy(four, count, sizeof(int), cudaMemcpyDeviceToHost));
    show("compacted", host, four[0]);

    Padded *padded, back[4];
    TRY(cudaMalloc(&padded, sizeof back));
    pad<<<1, 4>>>(padded);
    TRY(cudaMemcpy(back, padded, sizeof back, cudaMemcpyDeviceToHost));
    printf("padded: %c %g\n", back[3].tag, back[3].value);

    TRY(cudaHostAlloc(&mapped, sizeof host, cudaHostAllocMapped));
    TRY(cudaHostGetDevicePointer(&alias, mapped, 0));
    fill<<<1, 8>>>(alias, 0, 2);
    mapped[1] = 77;
    TRY(cudaDeviceSynchronize());
    show("mapped", mapped, 3);

    std::vector<int> own(16, 9);
    TRY(cudaHostRegister(own.data(), 16 * sizeof(int), cudaHostRegisterMapped));
    TRY(cudaHostGetDevicePointer(&alias, own.data(), 0));
    scale<<<1, 8>>>(alias);
    TRY(cudaDeviceSynchronize());
    TRY(cudaHostUnregister(own.data()));
    show("registered", own.data(), 10);

    char *pitched;
    size_t pitch;
    TRY(cudaMallocPitch(&pitched, &pitch, 4 * sizeof(int), 4));
    TRY(cudaMemset2D(pitched, pitch, 0, 4 * sizeof(int), 4));
    TRY(cudaMemcpy2D(pitched + pitch, pitch, own.data(), 4 * sizeof(int), 3 * sizeof(int), 2, cudaMemcpyHostToDevice));
    rows<<<4, 2>>>(pitched, pitch);
    TRY(cudaMemcpy2D(host, 4 * sizeof(int), pitched, pitch, 4 * sizeof(int), 4, cudaMemcpyDeviceToHost));
    show("pitched", host, 16);

    from_heap<<<1, 1>>>(count);
    void *arguments[] = {&data};
    TRY(cudaLaunchCooperativeKernel((void *)rotate, 16, 1, arguments));
    TRY(cudaMemcpy(host, data, sizeof host, cudaMemcpyDeviceToHost));
    TRY(cudaMemcpy(host, count, sizeof(int), cudaMemcpyDeviceToHost));
    show("heap and grid", host, 16);
    for (void *each : {(void *)data, (void *)kept, (void *)count, (void *)padded, (void *)pitched}) TRY(cudaFree(each));
    TRY(cudaFreeHost(mapped));
}

void streams()
{
    cudaStream_t first, second;
    cudaEvent_t done;
    int *data, *pinned;
    TRY(cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking));
    TRY(cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking));
    TRY(cudaEventCreate(&done));
    TRY(cudaMallocHost(&pinned, 16 * sizeof(int)));
    TRY(cudaMallocAsync(&data, 16 * sizeof(int), first));
    TRY(cudaEventRecord(done, first));
    TRY(cudaStreamWaitEvent(second, done));
    fill<<<1, 8, 0, first>>>(data, 0, 2);
    fill<<<1, 8, 0, second>>>(data, 1, 2);
    TRY(cudaEventRecord(done, first));
    TRY(cudaStreamWaitEvent(second, done));
    TRY(cudaMemcpyAsync(pinned, data, 16 * sizeof(int), cudaMemcpyDeviceToHost, second));
    TRY(cudaLaunchHostFunc(second, [](void *p) { ((int *)p)[0] = 50; }, pinned));
    TRY(cudaMemcpyAsync(data, pinned, 16 * sizeof(int), cudaMemcpyHostToDevice, second));
    TRY(cudaStreamAddCallback(second, [](cudaStream_t, cudaError_t e, void *p) { ((int *)p)[1] = 60 + e; }, pinned, 0));
    TRY(cudaFreeAsync(data, second));
    while (cudaStreamQuery(second) == cudaErrorNotReady) {}
    show("streams", pinned, 16);

    std::vector<std::thread> threads;
    for (int t = 0; t < 4; t++)
        threads.emplace_back([=] {
            int *own;
            TRY(cudaMalloc(&own, 8 * sizeof(int)));
            fill<<<1, 4, 0, cudaStreamPerThread>>>(own, t, 1);
            TRY(cudaMemcpyAsync(pinned + 4 * t, own + t, 4 * sizeof(int), cudaMemcpyDeviceToHost, cudaStreamPerThread));
            TRY(cudaStreamSynchronize(cudaStreamPerThread));
            pinned[4 * t] += 10;
            TRY(cudaFree(own));
        });
    for (auto &each : threads) each.join();
    show("threads", pinned, 16);
    TRY(cudaFreeHost(pinned)); TRY(cudaEventDestroy(done)); TRY(cudaStreamDestroy(first)); TRY(cudaStreamDestroy(second));
}

void textures()
{
    float values[96], *pitched, *out;
    for (int i = 0; i < 96; i++) values[i] = i;
    cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    cudaResourceDesc resource = {};
    cudaTextureDesc sampling = {};
    cudaTextureObject_t objects[3];
    cudaArray_t arrays[3];
    for (int i = 1; i < 3; i++) {
        cudaMemcpy3DParms copy = {};
        copy.extent = make_cudaExtent(4, 4, 6);
        TRY(cudaMalloc3DArray(&arrays[i], &format, copy.extent, i == 2 ? cudaArrayCubemap : 0));
        copy.srcPtr = make_cudaPitchedPtr(values, 4 * sizeof(float), 4, 4);
        copy.dstArray = resource.res.array.array = arrays[i];
        copy.kind = cudaMemcpyHostToDevice;
        TRY(cudaMemcpy3D(&copy));
        sampling.normalizedCoords = i == 2;
        TRY(cudaCreateTextureObject(&objects[i], &resource, &sampling, nullptr));
    }
    cudaSurfaceObject_t surface;
    TRY(cudaMallocArray(&arrays[0], &format, 4, 2, cudaArraySurfaceLoadStore));
    TRY(cudaMemcpy2DToArray(arrays[0], 0, 0, values, 32, 16, 2, cudaMemcpyHostToDevice));
    resource.res.array.array = arrays[0];
    TRY(cudaCreateSurfaceObject(&surface, &resource));
    paint<<<1, 3>>>(surface);

    size_t pitch;
    TRY(cudaMallocPitch(&pitched, &pitch, 5 * sizeof(float), 3));
    TRY(cudaMemcpy2D(pitched, pitch, values, 5 * sizeof(float), 5 * sizeof(float), 3, cudaMemcpyHostToDevice));
    resource.resType = cudaResourceTypePitch2D;
    resource.res.pitch2D = {pitched, format, 5, 3, pitch};
    sampling.normalizedCoords = 0;
    sampling.filterMode = cudaFilterModeLinear;
    TRY(cudaCreateTextureObject(&objects[0], &resource, &sampling, nullptr));
    TRY(cudaMalloc(&out, 18 * sizeof(float)));
    sample<<<1, 6>>>(objects[0], objects[1], objects[2], out);
    TRY(cudaMemcpy(values, out, 18 * sizeof(float), cudaMemcpyDeviceToHost));
    show("textures", values, 18);
    TRY(cudaMemcpy2DFromArray(values, 16, arrays[0], 0, 0, 16, 2, cudaMemcpyDeviceToHost));
    show("surface", values, 8);
    TRY(cudaDestroySurfaceObject(surface));
    for (int i = 0; i < 3; i++) { TRY(cudaDestroyTextureObject(objects[i])); TRY(cudaFreeArray(arrays[i])); }
    TRY(cudaFree(pitched)); TRY(cudaFree(out));
}

int main()
{
    TRY(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 32 << 20));
    memory();
    streams();
    textures();
}
