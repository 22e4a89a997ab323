// Each function is a program of its own, chosen by the argument. A comment with a ! marks the line of each error
// or warning that it must get. Those with none are correct, and look like a mistake.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <vector>

std::map<std::string, void (*)()> programs;
#define PROGRAM(name) void name(); bool name##_added = programs[#name] = name; void name()

const int N = 256;
struct List { float *items; int count; };
struct Pair { char tag; double value; };
__device__ float table[N];
__managed__ int tally = 7;
float statics[16];

__global__ void fill(float *out, int n) { int i = blockIdx.x * blockDim.x + threadIdx.x; if (i < n) out[i] = i; }
__global__ void twice(const float *in, float *out) { out[threadIdx.x] = 2 * in[threadIdx.x]; }
__global__ void first_of(List list) { list.items[0] = 1; }
__global__ void first_behind(List *list) { list->items[0] = 1; }
__global__ void by_reference(const int &n, float *out) { *out = n; }
__global__ void count() { atomicAdd(&tally, 1); }
__global__ void tag(Pair *pairs) { Pair made; made.tag = 1; made.value = 2; pairs[threadIdx.x] = made; }
__global__ void every_other(float *out) { out[2 * threadIdx.x] = 1; }
__global__ void speak() { printf("hello\n"); }

float *device(int n = N) { float *made; cudaMalloc(&made, n * sizeof(float)); return made; }
float *cleared() { float *made = device(); cudaMemset(made, 0, N * sizeof(float)); return made; }
void fetch(const float *from) { float host[N]; cudaMemcpy(host, from, sizeof host, cudaMemcpyDeviceToHost); }

PROGRAM(copy_past_the_heap_block) {
    std::vector<float> host(N / 2);
    cudaMemcpy(host.data(), cleared(), N * sizeof(float), cudaMemcpyDeviceToHost); // ! copy-too-long
}
PROGRAM(copy_past_the_stack_array) {
    float host[10] = {};
    cudaMemcpy(device(), host, N * sizeof(float), cudaMemcpyHostToDevice); // ! copy-too-long
}
PROGRAM(copy_past_the_static_array) {
    cudaMemcpy(statics + 8, cleared(), 9 * sizeof(float), cudaMemcpyDeviceToHost); // ! copy-too-long
}
PROGRAM(copy_to_the_pointer_s_address) {
    float *d = device(), host[N] = {};
    cudaMemcpy(&d, host, sizeof host, cudaMemcpyHostToDevice); // ! wrong-pointer
}
PROGRAM(swapped_pinned_copy) {
    float *pinned, *d = cleared();
    cudaMallocHost(&pinned, N * sizeof(float));
    cudaMemcpy(d, pinned, N * sizeof(float), cudaMemcpyDeviceToHost); // ! copy-direction
}
PROGRAM(copy_in_items) {
    float *d = device();
    std::vector<float> host(N);
    fill<<<1, N>>>(d, N);
    cudaMemcpy(host.data(), d, // ! size-in-elements
               host.size(), cudaMemcpyDeviceToHost);
}
PROGRAM(memset_in_items) {
    float *d;
    cudaMalloc(&d, N * sizeof(float));
    cudaMemset(d, 0, N); // ! size-in-elements
}
PROGRAM(allocation_in_items) {
    float *d, host[N] = {};
    cudaMalloc((void **)&d, N); // ! size-in-elements
    cudaMemcpy(d, host, N * sizeof(float), cudaMemcpyHostToDevice); // ! copy-too-long
}
PROGRAM(size_of_the_pointer) {
    float *d = cleared(), *results = new float[N];
    cudaMemcpy(results, d, sizeof(results), cudaMemcpyDeviceToHost); // ! size-in-elements
}
PROGRAM(two_items_on_purpose) {
    float *d = cleared(), two[2];
    cudaMemcpy(two, d, sizeof(two), cudaMemcpyDeviceToHost);
}
struct Owner { float *p = device(); ~Owner() { cudaFree(p); } }; // ! double-free in owner_is_copied
PROGRAM(owner_is_copied) {
    Owner first, second = first;
}
PROGRAM(managed_counter_read_too_soon) {
    count<<<1, 32>>>();
    printf("%d\n", tally); // ! host-race
}
PROGRAM(a_quarter_on_purpose) {
    float *d = device(), host[N];
    const size_t whole = N * sizeof(float), part = whole / 4;
    fill<<<1, N>>>(d, N);
    cudaMemcpy(host, d, part, cudaMemcpyDeviceToHost);
}
PROGRAM(host_pointer) {
    std::vector<float> host(N);
    twice<<<1, N>>>(host.data(), device()); // ! host-pointer
}
PROGRAM(host_pointer_in_a_structure) {
    float host[4];
    first_of<<<1, 1>>>(List{host, 4}); // ! host-pointer
}
PROGRAM(shallow_copy) {
    List list = {statics, 4}, *copy;
    cudaMalloc(&copy, sizeof list);
    cudaMemcpy(copy, &list, sizeof list, cudaMemcpyHostToDevice);
    first_behind<<<1, 1>>>(copy); // ! host-pointer
}
PROGRAM(reference) {
    int n = 3;
    by_reference<<<1, 1>>>(n, device()); // ! host-pointer
}
PROGRAM(device_variable_as_an_argument) {
    fill<<<1, N>>>(table, N); // ! host-pointer
}
PROGRAM(host_pointer_that_is_never_followed) {
    fill<<<1, N>>>(statics, 0);
}
PROGRAM(device_pointer) {
    float *d = cleared();
    printf("%f\n", d[3]); // ! device-pointer
}
PROGRAM(device_pointer_in_the_library) {
    float *d = cleared();
    memcpy(statics, d, rand() % 2 + 40); // ! device-pointer
}
PROGRAM(device_pointer_freed_by_the_host) {
    free(device()); // ! device-pointer
}
PROGRAM(allocation_into_device_memory) {
    List *list;
    cudaMalloc(&list, sizeof(List));
    cudaMalloc(&list->items, 16); // ! device-pointer
}
__global__ void stale(float *out) { *out = 1; } // ! use-after-free in kernel_after_free
PROGRAM(kernel_after_free) {
    float *d = device();
    cudaFree(d);
    stale<<<1, 1>>>(d);
}
PROGRAM(host_after_free) {
    float *m;
    cudaMallocManaged(&m, 64);
    cudaFree(m);
    m[1] = 1; // ! use-after-free
}
PROGRAM(double_free) {
    float *d = device();
    cudaFree(d);
    cudaFree(d); // ! double-free
}
PROGRAM(stream_after_its_end) {
    cudaStream_t s;
    cudaStreamCreate(&s);
    cudaStreamDestroy(s);
    fill<<<1, N, 0, s>>>(device(), N); // ! use-after-free
}
PROGRAM(wrong_buffer_fetched) {
    float *a = device(), *b = device(), host[N];
    fill<<<1, N>>>(a, N);
    cudaMemcpy(host, b, sizeof host, cudaMemcpyDeviceToHost); // ! never-written
}
PROGRAM(grid_rounded_down) {
    float *d = device(), host[N];
    fill<<<N / 100, 100>>>(d, N);
    cudaMemcpy(host, d, sizeof host, cudaMemcpyDeviceToHost); // ! never-written
}
PROGRAM(gaps) {
    float *d = device(), host[N];
    every_other<<<1, N / 2>>>(d);
    cudaMemcpy(host, d, sizeof host, cudaMemcpyDeviceToHost); // ! never-written
}
PROGRAM(room_to_spare) {
    float *d = device();
    fill<<<1, N>>>(d, 100);
    fetch(d);
}
PROGRAM(padding) {
    Pair *d, host[4];
    cudaMalloc(&d, sizeof host);
    tag<<<1, 4>>>(d);
    cudaMemcpy(host, d, sizeof host, cudaMemcpyDeviceToHost);
}
__global__ void halve(const float *in, float *out) { out[threadIdx.x] = in[threadIdx.x] / 2; } // ! uninitialised-read in input_never_copied
PROGRAM(input_never_copied) {
    float *in = device(), *between = device(), *out = device(), *copy = device();
    halve<<<1, N>>>(in, between);
    twice<<<1, N>>>(between, out);
    cudaMemcpy(copy, out, N * sizeof(float), cudaMemcpyDeviceToDevice);
    fetch(copy);
}
PROGRAM(undefined_values_that_are_overwritten) {
    float *out = device();
    twice<<<1, N>>>(device(), out);
    fill<<<1, N>>>(out, N);
    fetch(out);
}
PROGRAM(grid_of_zero) {
    fill<<<100 / N, N>>>(device(), 100); // ! launch-grid
}
PROGRAM(two_streams) {
    cudaStream_t s, t;
    cudaStreamCreate(&s), cudaStreamCreate(&t);
    float *a = device(), *b = device();
    fill<<<1, N, 0, s>>>(a, N);
    twice<<<1, N, 0, t>>>(a, b); // ! stream-race
}
PROGRAM(event_recorded_too_early) {
    cudaStream_t s, t;
    cudaEvent_t done;
    cudaStreamCreate(&s), cudaStreamCreate(&t), cudaEventCreate(&done);
    float *a = device(), *b = device();
    cudaEventRecord(done, s);
    fill<<<1, N, 0, s>>>(a, N);
    cudaStreamWaitEvent(t, done);
    twice<<<1, N, 0, t>>>(a, b); // ! stream-race
}
PROGRAM(ordered_through_the_default_stream) {
    cudaStream_t s, t;
    cudaStreamCreate(&s), cudaStreamCreate(&t);
    float *a = device(), *b = device();
    fill<<<1, N, 0, s>>>(a, N);
    fill<<<1, N>>>(b, N);
    twice<<<1, N, 0, t>>>(a, b);
}
PROGRAM(freed_in_another_stream) {
    cudaStream_t s, t;
    cudaStreamCreate(&s), cudaStreamCreate(&t);
    float *a;
    cudaMallocAsync(&a, N * sizeof(float), s);
    fill<<<1, N, 0, s>>>(a, N);
    cudaFreeAsync(a, t); // ! stream-race
}
PROGRAM(managed_read_too_soon) {
    float *m;
    cudaMallocManaged(&m, N * sizeof(float));
    fill<<<1, N>>>(m, N);
    printf("%g\n", m[5]); // ! host-race
    cudaDeviceSynchronize();
}
PROGRAM(managed_variable) {
    tally += 1;
    count<<<1, 32>>>();
    cudaDeviceSynchronize();
    exit(tally != 40);
}
PROGRAM(pinned_source_reused_too_soon) {
    float *pinned, *d = device();
    cudaMallocHost(&pinned, N * sizeof(float));
    cudaMemcpyAsync(d, pinned, N * sizeof(float), cudaMemcpyHostToDevice);
    printf("%g\n", pinned[1]);
    cudaMemcpyAsync(d, pinned, N * sizeof(float), cudaMemcpyHostToDevice);
    pinned[0] = 1; // ! host-race
}
PROGRAM(pageable_source_reused_at_once) {
    float host[N] = {}, *d = device();
    cudaMemcpyAsync(d, host, sizeof host, cudaMemcpyHostToDevice);
    host[0] = 1;
}
PROGRAM(output_never_awaited) {
    speak<<<1, 1>>>(); // ! lost-output
}
__global__ void wait_for_the_host(volatile int *flag) { while (!*flag) {} } // ! unsupported in kernel_waits_for_the_host
PROGRAM(kernel_waits_for_the_host) {
    int *flag;
    cudaMallocHost(&flag, sizeof(int));
    *flag = 0;
    wait_for_the_host<<<1, 1>>>(flag);
    *flag = 1;
}
__global__ void wait_for_ever(volatile float *flag) { while (!*flag) {} } // ! deadlock in kernel_hangs
PROGRAM(kernel_hangs) {
    wait_for_ever<<<1, 1>>>(cleared());
}
__global__ void shift(float *data) { data[threadIdx.x] = data[threadIdx.x ^ 32] + 1; } // ! data-race in race_in_place
PROGRAM(race_in_place) {
    shift<<<1, 64>>>(cleared());
}
PROGRAM(a_repeated_launch_sees_new_input) {
    float *in = cleared(), *out = device(), host[N] = {3};
    for (int round = 0; round < 4; round++) {
        if (round == 2) cudaMemcpy(in, host, sizeof host, cudaMemcpyHostToDevice);
        if (round == 3) cudaMemset(out, 0, sizeof host);
        twice<<<1, N>>>(in, out);
    }
    cudaMemcpy(host, out, sizeof host, cudaMemcpyDeviceToHost);
    exit(host[0] != 6);
}
__global__ void keep_pointer(float *data, float **kept) { data[threadIdx.x] += 1; if (!threadIdx.x) *kept = data; }
PROGRAM(a_repeated_launch_on_other_buffers_writes_those) {
    float **kept, *back, host[N];
    cudaMalloc(&kept, sizeof *kept);
    for (int round = 0; round < 5; round++) {
        float *in = cleared(), *out = device();
        keep_pointer<<<1, N>>>(in, kept);
        twice<<<1, N>>>(in, out);
        cudaMemcpy(&back, kept, sizeof back, cudaMemcpyDeviceToHost);
        cudaMemcpy(host, out, sizeof host, cudaMemcpyDeviceToHost);
        if (back != in || host[N - 1] != 2) exit(1);
    }
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) programs.at(argv[i])();
}
