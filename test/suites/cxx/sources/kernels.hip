// Kernels as HIP programs write them.
#include <hip/hip_bf16.h>
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>
#include <cfloat>

#define SIZE(...) [[loom::workgroup_size(__VA_ARGS__)]]

template <class T> __device__ __forceinline__ T warp_sum(T x) {
#pragma unroll
  for (int offset = warpSize / 2; offset > 0; offset /= 2) x += __shfl_down(x, offset);
  return __shfl(x, 0);
}

__device__ float block_sum(float x) {
  static __shared__ float partial[32];
  x = warp_sum(x);
  __syncthreads();
  if (threadIdx.x % warpSize == 0) partial[threadIdx.x / warpSize] = x;
  __syncthreads();
  return warp_sum(threadIdx.x % warpSize < blockDim.x / warpSize ? partial[threadIdx.x % warpSize] : 0.f);
}

SIZE(128) __global__ void __launch_bounds__(256)
layer_norm(const __half *__restrict__ x, __hip_bfloat16 *__restrict__ y, int n, float epsilon) {
  x += (size_t)blockIdx.x * n, y += (size_t)blockIdx.x * n;
  float sum = 0, squares = 0;
  for (int i = threadIdx.x; i < n; i += blockDim.x) {
    const float it = __half2float(x[i]);
    sum += it, squares += it * it;
  }
  float mean = block_sum(sum) / n, scale = rsqrtf(block_sum(squares) / n - mean * mean + epsilon);
  for (int i = threadIdx.x; i < n; i += blockDim.x) y[i] = __float2bfloat16((__half2float(x[i]) - mean) * scale);
}

template <int Tile, int Each> __device__ void multiply(const float *a, const float *b, float *c, int n) {
  __shared__ float left[Tile][Tile + 1], right[Tile][Tile * Each];
  int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * Tile + y, column = (blockIdx.x * Tile + x) * Each;
  float sums[Each] = {};
  for (int at = 0; at < n; at += Tile) {
    left[y][x] = row < n && at + x < n ? a[row * n + at + x] : 0;
    for (int e = 0; e < Each; e++)
      right[y][x * Each + e] = at + y < n && column + e < n ? b[(at + y) * n + column + e] : 0;
    __syncthreads();
    for (int k = 0; k < Tile; k++)
      for (int e = 0; e < Each; e++) sums[e] += left[y][k] * right[k][x * Each + e];
    __syncthreads();
  }
  if (row >= n) return;
#pragma unroll
  for (int e = 0; e < Each; e++) {
    if (column + e >= n) break;
    c[row * n + column + e] = sums[e];
  }
}
extern "C" SIZE(8, 8) __global__ void matmul(const float *a, const float *b, float *c, int n) {
  multiply<8, 2>(a, b, c, n);
}

SIZE(64) __global__ void histogram(const unsigned char *bytes, size_t count, unsigned *bins, float *total, int *most) {
  extern __shared__ unsigned own[];
  if (threadIdx.x < 16) own[threadIdx.x] = 0;
  __syncthreads();
  for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    atomicAdd(&own[bytes[i] >> 4], 1);
    atomicAdd(total, bytes[i]);
    atomicMax(most, bytes[i] - 300);
    atomicInc(bins + 16, 99);
  }
  __syncthreads();
  if (threadIdx.x < 16) __atomic_fetch_add(bins + threadIdx.x, own[threadIdx.x], __ATOMIC_RELAXED);
}

struct Particle {
  float3 position;
  float mass;
  half2 charge;
  bool is_fixed;
};
__constant__ float gravity[3] = {0, -9.5f, 0.25f};
SIZE(32) __global__ void move(Particle *all, const float *pushes, float dt) {
  Particle it = all[threadIdx.x];
  if (it.is_fixed) return;
  float4 push = reinterpret_cast<const float4 *>(pushes)[threadIdx.x] * 2.f;
  it.position += dt * make_float3(push.x + gravity[0], push.y + gravity[1], push.z + gravity[2]) / it.mass;
  it.charge = __hmul2(it.charge, __float2half2_rn(max(push.w, 0)));
  all[threadIdx.x] = it;
}

SIZE(64) __global__ void lanes(const int *in, int *out) {
  int x = in[threadIdx.x], scan = x;
  for (unsigned step = 1; step < 16; step <<= 1) {
    int before = __shfl_up(scan, step, 16);
    if (threadIdx.x % 16 >= step) scan += before;
  }
  int results[] = {scan,
                   __shfl_xor(x, 5),
                   __shfl_down(x, 3, 8),
                   __shfl(x, 9, 4),
                   (int)__popcll(__ballot(x & 1)),
                   __syncthreads_count(x > 0),
                   __builtin_amdgcn_update_dpp(-1, x, 0x112, 15, 15, false),
                   __builtin_amdgcn_mov_dpp(x, 0x1b, 15, 15, true),
                   (int)__brev(x)};
  for (int it : results) out[threadIdx.x] = it, out += blockDim.x;
}

SIZE(32) __global__ void functions(const float *in, float *out) {
  float x = in[threadIdx.x], sine, cosine;
  sincosf(x, &sine, &cosine);
  float results[] = {expf(x), __expf(x), tanhf(x), erff(x), logf(fabs(x)), powf(abs(x), 1.5f),
                     sine, cosine, fmaf(x, x, 1), float(atan2(x, 2.0)), min(x, FLT_MAX)};
  for (int i = 0; i < 11; ++i) out[i * 32 + threadIdx.x] = results[i];
}
