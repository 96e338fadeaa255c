// HIP's kernel language. There is no runtime: nothing here allocates or launches.
#pragma once
#pragma clang system_header
#include <assert.h>
#include <hip/hip_vector_types.h>
#include <hip/hip_version.h>
#include <limits.h>
#include <loomcxx/hipcc.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define __global__ __attribute__((loom_kernel))
#define __device__ __attribute__((loom_device))
#define __host__
#define __shared__ __attribute__((loom_workgroup))
#define __constant__ const
#define __managed__
#define __forceinline__ inline __attribute__((always_inline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __launch_bounds__(most, ...) __attribute__((loom_flat_workgroup_size(1, (most))))
#define HIP_DYNAMIC_SHARED(type, name) extern __shared__ type name[];

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned uint;
typedef unsigned long ulong;

// What host code names in its declarations.
typedef struct ihipStream_t *hipStream_t;
typedef struct ihipEvent_t *hipEvent_t;
typedef struct ihipGraph *hipGraph_t;
typedef struct hipGraphExec *hipGraphExec_t;
typedef struct hipGraphNode *hipGraphNode_t;
typedef struct hipDeviceProp_t hipDeviceProp_t;
typedef void *hipDeviceptr_t;
typedef enum hipError_t : int { hipSuccess } hipError_t;

#ifdef __cplusplus
struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};
#else
typedef uint3 dim3;
#endif

[[loom::op("kernel.workitem.id")]] extern const dim3 threadIdx;
[[loom::op("kernel.workgroup.id")]] extern const dim3 blockIdx;
[[loom::op("kernel.workgroup.size")]] extern const dim3 blockDim;
[[loom::op("kernel.workgroup.count")]] extern const dim3 gridDim;
[[loom::op("kernel.subgroup.size")]] extern const int warpSize;
[[loom::op("kernel.subgroup.lane.id")]] unsigned __lane_id();
#define hipThreadIdx_x (threadIdx.x)
#define hipThreadIdx_y (threadIdx.y)
#define hipThreadIdx_z (threadIdx.z)
#define hipBlockIdx_x (blockIdx.x)
#define hipBlockIdx_y (blockIdx.y)
#define hipBlockIdx_z (blockIdx.z)
#define hipBlockDim_x (blockDim.x)
#define hipBlockDim_y (blockDim.y)
#define hipBlockDim_z (blockDim.z)
#define hipGridDim_x (gridDim.x)
#define hipGridDim_y (gridDim.y)
#define hipGridDim_z (gridDim.z)

static inline void __syncthreads() { __loom_synchronize(); }
static inline void __syncwarp() { __loom_global_wave_barrier(), __builtin_amdgcn_wave_barrier(); }
[[loom::op("buffer.fence", "seq_cst", "workgroup")]] void __threadfence_block();
[[loom::op("buffer.fence", "seq_cst", "device")]] void __threadfence();
[[loom::op("buffer.fence", "seq_cst", "system")]] void __threadfence_system();
[[loom::op("kernel.subgroup.vote.any")]] bool __loom_any(bool);
[[loom::op("kernel.subgroup.vote.all")]] bool __loom_all(bool);
[[loom::op("kernel.subgroup.vote.ballot")]] unsigned long long __loom_ballot(bool);
[[loom::op("kernel.subgroup.active.mask")]] unsigned long long __activemask();
[[loom::op("kernel.workgroup.vote.count")]] int __loom_count(bool);
static inline int __any(int holds) { return __loom_any(holds); }
static inline int __all(int holds) { return __loom_all(holds); }
static inline unsigned long long __ballot(int holds) { return __loom_ballot(holds); }
static inline int __syncthreads_count(int holds) { return __syncthreads(), __loom_count(holds); }
static inline int __syncthreads_or(int holds) { return __syncthreads_count(holds) != 0; }
static inline int __syncthreads_and(int holds) { return __syncthreads_count(!holds) == 0; }

[[loom::op("scalar.expf", "afn")]] float __expf(float);
[[loom::op("scalar.logf", "afn")]] float __logf(float);
[[loom::op("scalar.log2f", "afn")]] float __log2f(float);
[[loom::op("scalar.log10f", "afn")]] float __log10f(float);
[[loom::op("scalar.sinf", "afn")]] float __sinf(float);
[[loom::op("scalar.cosf", "afn")]] float __cosf(float);
[[loom::op("scalar.tanf", "afn")]] float __tanf(float);
[[loom::op("scalar.powf", "afn")]] float __powf(float, float);
[[loom::op("scalar.divf", "arcp", "afn")]] float __fdividef(float, float);
[[loom::op("scalar.addf")]] float __fadd_rn(float, float);
[[loom::op("scalar.subf")]] float __fsub_rn(float, float);
[[loom::op("scalar.mulf")]] float __fmul_rn(float, float);
[[loom::op("scalar.divf")]] float __fdiv_rn(float, float);
[[loom::op("scalar.fmaf")]] float __fmaf_rn(float, float, float);
[[loom::op("scalar.sqrtf")]] float __fsqrt_rn(float);
[[loom::op("scalar.rsqrtf")]] float __frsqrt_rn(float);
static inline float __frcp_rn(float x) { return 1.0f / x; }
static inline float __saturatef(float x) { return x < 0 ? 0 : x > 1 ? 1 : x; }
static inline void sincosf(float x, float *sine, float *cosine) { *sine = sinf(x), *cosine = cosf(x); }
static inline void __sincosf(float x, float *sine, float *cosine) { *sine = __sinf(x), *cosine = __cosf(x); }
static inline int __float2int_rn(float x) { return (int)rintf(x); }
static inline int __float2int_rd(float x) { return (int)floorf(x); }
static inline int __float2int_ru(float x) { return (int)ceilf(x); }
static inline int __float2int_rz(float x) { return (int)x; }
static inline float __int2float_rn(int x) { return (float)x; }
static inline float __uint2float_rn(unsigned x) { return (float)x; }

[[loom::op("scalar.bitcast")]] int __float_as_int(float);
[[loom::op("scalar.bitcast")]] unsigned __float_as_uint(float);
[[loom::op("scalar.bitcast")]] float __int_as_float(int);
[[loom::op("scalar.bitcast")]] float __uint_as_float(unsigned);
[[loom::op("scalar.bitcast")]] long long __double_as_longlong(double);
[[loom::op("scalar.bitcast")]] double __longlong_as_double(long long);

[[loom::op("scalar.ctpopi")]] unsigned __popc(unsigned);
[[loom::op("scalar.ctlzi")]] int __clz(int);
static inline unsigned __popcll(unsigned long long x) { return __builtin_popcountll(x); }
static inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
static inline unsigned __ffs(int x) { return x ? __builtin_ctz(x) + 1 : 0; }
static inline unsigned __ffsll(long long x) { return x ? __builtin_ctzll(x) + 1 : 0; }
static inline unsigned __umulhi(unsigned a, unsigned b) { return (uint64_t)a * b >> 32; }
static inline int __mulhi(int a, int b) { return (int64_t)a * b >> 32; }
static inline int __mul24(int a, int b) { return __builtin_amdgcn_sbfe(a, 0, 24) * __builtin_amdgcn_sbfe(b, 0, 24); }
static inline int __umul24(unsigned a, unsigned b) { return (a & 0xffffff) * (b & 0xffffff); }
// Each of the four low nibbles of `picks` names one of the eight bytes.
static inline unsigned __byte_perm(unsigned low, unsigned high, unsigned picks) {
  picks = (picks & 0x77) | (picks & 0x7700) << 8;
  return __builtin_amdgcn_perm(high, low, (picks | picks << 4) & 0x07070707);
}
static inline bool __isnanf(float x) { return __builtin_isnan(x); }
static inline bool __isinff(float x) { return __builtin_isinf(x); }
static inline unsigned __brev(unsigned x) {
  x = (x >> 1 & 0x55555555) | (x & 0x55555555) << 1;
  x = (x >> 2 & 0x33333333) | (x & 0x33333333) << 2;
  x = (x >> 4 & 0x0f0f0f0f) | (x & 0x0f0f0f0f) << 4;
  return x >> 24 | (x >> 8 & 0xff00) | (x & 0xff00) << 8 | x << 24;
}

#ifdef __cplusplus
// A large odd exponent is even as a `float`.
inline float pow(float base, int exponent) {
  float power = powf(base, exponent);
  return exponent % 2 ? copysignf(power, base) : power;
}
template <class T> T __ldg(const T *address) { return *address; }

// Of a NaN and a number, these give the number. The second is preferred to `std::min` and `std::max`
// where both are in scope, as HIP's overloads for floats are.
#define LOOM_EXTREMUM(name, order)                                                                 \
  template <class A, class B> requires(__is_arithmetic(A) && __is_arithmetic(B))                   \
  constexpr auto name(A a, B b) -> decltype(true ? A() : B()) {                                    \
    using T = decltype(a + b);                                                                     \
    if consteval { return T(a) order T(b) || b != b ? T(a) : T(b); }                               \
    if constexpr (__is_integral(T)) return __builtin_elementwise_##name(T(a), T(b));               \
    else return __builtin_elementwise_##name##num(T(a), T(b));                                     \
  }                                                                                                \
  template <class T> requires(__is_floating_point(T)) constexpr T name(const T &a, const T &b) {   \
    return name<T, T>(a, b);                                                                       \
  }
LOOM_EXTREMUM(min, <) LOOM_EXTREMUM(max, >)
#undef LOOM_EXTREMUM

namespace loom::detail {
// HIP shuffles a narrow integer as an `int`.
template <class T> constexpr auto promote(T it) {
  if constexpr (__is_integral(T)) return +it;
  else return it;
}
// It shuffles a record, such as `half2`, as the integer that has its bits.
template <class T> concept packed = __is_class(T) && (sizeof(T) == 4 || sizeof(T) == 8);
template <packed T> auto as_integer(T it) {
  if constexpr (sizeof(T) == 4) return __builtin_bit_cast(int, it);
  else return __builtin_bit_cast(long, it);
}
} // namespace loom::detail

// A lane whose partner lies outside its group of `width` keeps its own value.
template <class T> auto __shfl(T value, int lane, int width = warpSize) {
  using namespace loom::detail;
  return promote(shuffle<shuffle_mode::index>(value, lane & (width - 1), width).value);
}
template <class T> auto __shfl_up(T value, unsigned delta, int width = warpSize) {
  using namespace loom::detail;
  T other = shuffle<shuffle_mode::up>(value, delta, width).value;
  return promote((lane_id() & (width - 1)) >= delta ? other : value);
}
template <class T> auto __shfl_down(T value, unsigned delta, int width = warpSize) {
  using namespace loom::detail;
  T other = shuffle<shuffle_mode::down>(value, delta, width).value;
  return promote((lane_id() & (width - 1)) + delta < unsigned(width) ? other : value);
}
template <class T> auto __shfl_xor(T value, int mask, int width = warpSize) {
  using namespace loom::detail;
  T other = shuffle_xor(value, mask, warpSize).value;
  bool is_inside = unsigned(mask) < unsigned(width) || (lane_id() ^ mask) <= (lane_id() | (width - 1));
  return promote(is_inside ? other : value);
}
#define LOOM_PACKED(name, Lane)                                                                    \
  template <loom::detail::packed T> auto name(T value, Lane lane, int width = warpSize) {          \
    return __builtin_bit_cast(T, name(loom::detail::as_integer(value), lane, width));              \
  }
LOOM_PACKED(__shfl, int) LOOM_PACKED(__shfl_up, unsigned) LOOM_PACKED(__shfl_down, unsigned) LOOM_PACKED(__shfl_xor, int)
#undef LOOM_PACKED

#ifndef HIP_DISABLE_WARP_SYNC_BUILTINS
// The mask of these names the lanes that make the call, which are the active ones.
#define __shfl_sync(mask, ...) ((void)(mask), __shfl(__VA_ARGS__))
#define __shfl_up_sync(mask, ...) ((void)(mask), __shfl_up(__VA_ARGS__))
#define __shfl_down_sync(mask, ...) ((void)(mask), __shfl_down(__VA_ARGS__))
#define __shfl_xor_sync(mask, ...) ((void)(mask), __shfl_xor(__VA_ARGS__))
inline unsigned long long __ballot_sync(unsigned long long mask, int holds) { return __ballot(holds) & mask; }
inline int __any_sync(unsigned long long mask, int holds) { return __ballot_sync(mask, holds) != 0; }
inline int __all_sync(unsigned long long mask, int holds) { return __ballot_sync(mask, !holds) == 0; }
#endif

namespace loom::detail {
enum class update { xchgi, xchgf, addi, addf, subi, andi, ori, xori, minsi, maxsi, minui, maxui, minnumf, maxnumf };
enum class reach { workgroup, device, system };
template <update Kind, reach Scope, class T> [[loom::op("view.atomic.rmw", "relaxed")]] T rmw(T, T *);
template <reach Scope, class T> [[loom::op("view.atomic.cmpxchg", "relaxed", "relaxed")]] T cmpxchg(T, T, T *);
} // namespace loom::detail

// Each is relaxed, and returns the old value. The kinds are for floats, signed and unsigned integers.
#define LOOM_ATOMIC(name, scope, real, signed_, unsigned_)                                         \
  template <class T> T name(T *address, __remove_cv(T) value) {                                    \
    using enum loom::detail::update;                                                               \
    constexpr auto kind = __is_floating_point(T) ? real : __is_signed(T) ? signed_ : unsigned_;    \
    return loom::detail::rmw<kind, loom::detail::reach::scope>(value, address);                    \
  }
#define LOOM_ATOMICS(suffix, scope)                                                                \
  LOOM_ATOMIC(atomicAdd##suffix, scope, addf, addi, addi)                                          \
  LOOM_ATOMIC(atomicExch##suffix, scope, xchgf, xchgi, xchgi)                                      \
  LOOM_ATOMIC(atomicMin##suffix, scope, minnumf, minsi, minui)                                     \
  LOOM_ATOMIC(atomicMax##suffix, scope, maxnumf, maxsi, maxui)                                     \
  LOOM_ATOMIC(atomicAnd##suffix, scope, andi, andi, andi)                                          \
  LOOM_ATOMIC(atomicOr##suffix, scope, ori, ori, ori)                                              \
  LOOM_ATOMIC(atomicXor##suffix, scope, xori, xori, xori)                                          \
  template <class T> T atomicSub##suffix(T *address, __remove_cv(T) value) {                       \
    return atomicAdd##suffix(address, -value);                                                     \
  }                                                                                                \
  template <class T> T atomicCAS##suffix(T *address, __remove_cv(T) expected, __remove_cv(T) value) { \
    return loom::detail::cmpxchg<loom::detail::reach::scope>(expected, value, address);            \
  }
LOOM_ATOMICS(, device) LOOM_ATOMICS(_system, system)
LOOM_ATOMIC(unsafeAtomicAdd, device, addf, addi, addi)
#undef LOOM_ATOMICS
#undef LOOM_ATOMIC

template <class = void> unsigned atomicInc(unsigned *address, unsigned most) {
  unsigned old = 0, expected;
  do old = (expected = old, atomicCAS(address, old, old >= most ? 0 : old + 1));
  while (old != expected);
  return old;
}
#endif
