// What the kernels of llama.cpp and its like do.
#include <algorithm>
#include <hip/hip_bf16.h>
#include <hip/hip_fp16.h>

#define ONE_WAVE [[loom::workgroup_size(32), loom::workgroup_count(1)]]

static __device__ int twice(const int &x) { return 2 * x; }
static __device__ int negated(const int &x) { return -x; }
using step = int (*)(const int &);
static constexpr __device__ step choose(bool doubles) { return doubles ? twice : negated; }
static __device__ int through(step function, int x) { return function ? (*function)(x) : x; }
template <step Function> static __device__ int fixed(int x) { return Function(x); }

struct Extras {
  const int *__restrict__ bias, *other;
  bool is_on;
  short weights[2];
};

__global__ ONE_WAVE void arguments(int *out, const uint3 sizes, const Extras extras) {
  constexpr step chosen = choose(true);
  static constexpr step table[] = {twice, negated};
  int x = threadIdx.x;
  out += x;
  out[0] = chosen(x) + through(negated, 1000) + through(nullptr, 5) + fixed<twice>(100) + table[1](x * x);
  out[32] = sizes.x + 10 * sizes.y + 100 * sizes.z + (extras.other ? 1000 : 0);
  out[64] = extras.is_on * extras.bias[x] * extras.weights[x % 2];
  auto extremes = [&] __device__ (int most) { return std::max({x, 7, 20 - x}) + 100 * std::min({x, most}); };
  out[96] = extremes(9);
}

// The lanes of a wave see each other's stores with no barrier, even where only some are active.
__global__ [[loom::workgroup_size(64), loom::workgroup_count(1)]] void in_step(int *x) {
  __shared__ volatile int sums[64];
  int id = threadIdx.x;
  for (int round = 0; round < x[64]; ++round) {
    sums[id] = x[id];
    x[id] = sums[id ^ 31] + round;
  }
  sums[id] = x[id];
  for (int stride = x[65]; stride; stride /= 2)
    if (id % 32 < stride) sums[id] += sums[id + stride];
  x[id] = sums[id / 32 * 32] - x[id];
}

__global__ ONE_WAVE void halves(const half2 *in, half2 *out, float2 *wide) {
  half2 a = in[threadIdx.x], b = in[threadIdx.x + 32];
  const half2 results[] = {
      h2exp(a),      h2exp2(a),     h2exp10(a),     h2log(__habs2(a)), h2log2(__habs2(a)),    h2sqrt(__habs2(a)),
      h2rcp(a),      h2sin(a),      h2cos(a),       h2floor(a),        h2rint(a),             __hneg2(a),
      __h2div(a, b), __hmax2(a, b), __hgt2(a, b),   __lows2half2(a, b), __lowhigh2highlow(a), __shfl_xor(a, 1),
      __half2half2(__hblt2(a, b))};
  for (half2 it : results) out[threadIdx.x] = it, out += 32;
  __hip_bfloat162 c = __float22bfloat162_rn(__half22float2(a));
  wide[threadIdx.x] = __bfloat1622float2(__hfma2(c, c, __hneg2(c)));
}

__global__ ONE_WAVE void words(const unsigned *in, unsigned *out) {
  using shorts = short __attribute__((ext_vector_type(2)));
  unsigned a = in[threadIdx.x], b = in[threadIdx.x + 32], c = in[threadIdx.x + 64];
  shorts x = __builtin_bit_cast(shorts, a), y = __builtin_bit_cast(shorts, b);
  const unsigned results[] = {__byte_perm(a, b, c),
                              unsigned(__mul24(a, b)),
                              unsigned(__builtin_amdgcn_sdot4(a, b, c, true)),
                              __builtin_amdgcn_udot4(a, b, c, true),
                              unsigned(__builtin_amdgcn_sdot2(x, y, c, true))};
  for (unsigned it : results) out[threadIdx.x] = it, out += 32;
}

static __device__ __noinline__ half2 bias() { return __float2half2_rn(0.25f); }

__global__ ONE_WAVE void edges(const half2 *in, half2 *out) {
  __shared__ half2 mirror[32];
  int id = hipBlockIdx_x * hipBlockDim_x + hipThreadIdx_x;
  half2 a = in[id], b = mirror[id] = in[id + 32];
  __syncthreads();
  const half2 results[] = {
      __hadd2_sat(a, b), __hsub2_sat(a, b), __hmul2_sat(a, b), __hfma2_sat(a, b, bias()), __hequ2(a, b), __hneu2(a, b),
      __hltu2(a, b),     __hleu2(a, b),     __hgtu2(a, b),     __hgeu2(a, b),             __hisinf2(a),
      make_half2(__hmax_nan(a.x, b.x), __hmin_nan(a.x, b.x)),  mirror[31 - id]};
  for (half2 it : results) out[id] = it, out += 32;
}

// A table of pointers for a batched call of a library, and the tests that choose a wide load.
struct Row {
  const float *pointer, *optional;
  uintptr_t number;
  long misalignment;
};

__global__ ONE_WAVE void addresses(const float *data, Row *rows) {
  __shared__ __align__(16) short tile[32];
  alignas(16) float own[4];
  int id = threadIdx.x;
  const float *pointer = data + 40 - id;
  rows[id] = {pointer, id % 2 ? pointer : nullptr, reinterpret_cast<uintptr_t>(pointer),
              long(uintptr_t(tile + id) % 16 + 100 * (size_t(own + id % 4) % 16))};
}
