// `__half` is `_Float16`, so it also has the built-in operators and conversions.
#pragma once
#include <hip/hip_runtime.h>

typedef _Float16 __half, half;

static inline __half __float2half(float x) { return (__half)x; }
static inline __half __float2half_rn(float x) { return (__half)x; }
static inline __half __int2half_rn(int x) { return (__half)x; }
static inline __half __uint2half_rn(unsigned x) { return (__half)x; }
static inline __half __short2half_rn(short x) { return (__half)x; }
static inline __half __ushort2half_rn(unsigned short x) { return (__half)x; }
static inline int __half2int_rn(__half x) { return (int)rintf(x); }
static inline int __half2int_rz(__half x) { return (int)x; }
static inline float __half2float(__half x) { return x; }
[[loom::op("scalar.bitcast")]] unsigned short __half_as_ushort(__half);
[[loom::op("scalar.bitcast")]] short __half_as_short(__half);
[[loom::op("scalar.bitcast")]] __half __ushort_as_half(unsigned short);
[[loom::op("scalar.bitcast")]] __half __short_as_half(short);

[[loom::op("scalar.addf")]] __half __hadd(__half, __half);
[[loom::op("scalar.subf")]] __half __hsub(__half, __half);
[[loom::op("scalar.mulf")]] __half __hmul(__half, __half);
[[loom::op("scalar.divf")]] __half __hdiv(__half, __half);
[[loom::op("scalar.fmaf")]] __half __hfma(__half, __half, __half);
[[loom::op("scalar.maxnumf")]] __half __hmax(__half, __half);
[[loom::op("scalar.minnumf")]] __half __hmin(__half, __half);
[[loom::op("scalar.negf")]] __half __hneg(__half);
[[loom::op("scalar.absf")]] __half __habs(__half);
[[loom::op("scalar.expf")]] __half hexp(__half);
[[loom::op("scalar.logf")]] __half hlog(__half);
[[loom::op("scalar.sqrtf")]] __half hsqrt(__half);
[[loom::op("scalar.rsqrtf")]] __half hrsqrt(__half);
[[loom::op("scalar.isnanf")]] bool __hisnan(__half);
[[loom::op("scalar.cmpf", "oeq")]] bool __heq(__half, __half);
[[loom::op("scalar.cmpf", "une")]] bool __hne(__half, __half);
[[loom::op("scalar.cmpf", "olt")]] bool __hlt(__half, __half);
[[loom::op("scalar.cmpf", "ole")]] bool __hle(__half, __half);
[[loom::op("scalar.cmpf", "ogt")]] bool __hgt(__half, __half);
[[loom::op("scalar.cmpf", "oge")]] bool __hge(__half, __half);

#ifdef __cplusplus
using __half2 = HIP_vector_type<__half, 2>;
using half2 = __half2;

inline __half2 make_half2(__half x, __half y) { return {x, y}; }
inline __half2 __halves2half2(__half x, __half y) { return {x, y}; }
inline __half2 __half2half2(__half x) { return {x, x}; }
inline __half2 __float2half2_rn(float x) { return {x, x}; }
inline __half2 __floats2half2_rn(float x, float y) { return {x, y}; }
inline __half2 __float22half2_rn(float2 it) { return {it.x, it.y}; }
inline float2 __half22float2(__half2 it) { return {it.x, it.y}; }
inline __half __low2half(__half2 it) { return it.x; }
inline __half __high2half(__half2 it) { return it.y; }
inline float __low2float(__half2 it) { return it.x; }
inline float __high2float(__half2 it) { return it.y; }
inline __half2 __low2half2(__half2 it) { return {it.x, it.x}; }
inline __half2 __high2half2(__half2 it) { return {it.y, it.y}; }
inline __half2 __lows2half2(__half2 a, __half2 b) { return {a.x, b.x}; }
inline __half2 __highs2half2(__half2 a, __half2 b) { return {a.y, b.y}; }
// Unlike the templates of the same names, these take what converts to a `__half2`.
inline __half2 __hadd2(__half2 a, __half2 b) { return {a.x + b.x, a.y + b.y}; }
inline __half2 __hsub2(__half2 a, __half2 b) { return {a.x - b.x, a.y - b.y}; }
inline __half2 __hmul2(__half2 a, __half2 b) { return {a.x * b.x, a.y * b.y}; }
inline __half2 __hfma2(__half2 a, __half2 b, __half2 c) {
  return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)};
}
#include <loomcxx/halves.h>
#endif
