// The few words in which CUDA and OpenCL C differ, so that one source serves both.

#ifdef __OPENCL_VERSION__
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#define KERNEL __kernel void
#define FUNCTION static inline
#define GLOBAL __global
#define SHARED __local
#define THREAD ((u4)get_local_id(0))
#define THREADS ((u4)get_local_size(0))
#define BLOCK ((u4)get_group_id(0))
#define BLOCKS ((u4)get_num_groups(0))
#define SYNC() barrier(CLK_LOCAL_MEM_FENCE)
typedef long i8;
typedef unsigned long u8;
#else
#define KERNEL extern "C" __global__ void
#define FUNCTION __device__ inline
#define GLOBAL
#define SHARED __shared__
#define THREAD threadIdx.x
#define THREADS blockDim.x
#define BLOCK blockIdx.x
#define BLOCKS gridDim.x
#define SYNC() __syncthreads()
typedef long long i8;
typedef unsigned long long u8;
#endif

typedef signed char i1;
typedef short i2;
typedef int i4;
typedef unsigned char u1;
typedef unsigned short u2;
typedef unsigned int u4;
