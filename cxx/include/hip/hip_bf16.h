// `__hip_bfloat16` is `__bf16`, so it also has the built-in operators and conversions.
#pragma once
#include <hip/hip_runtime.h>

typedef __bf16 __hip_bfloat16, hip_bfloat16;

static inline __hip_bfloat16 __float2bfloat16(float x) { return (__bf16)x; }
static inline float __bfloat162float(__hip_bfloat16 x) { return x; }
[[loom::op("scalar.bitcast")]] unsigned short __bfloat16_as_ushort(__hip_bfloat16);
[[loom::op("scalar.bitcast")]] short __bfloat16_as_short(__hip_bfloat16);
[[loom::op("scalar.bitcast")]] __hip_bfloat16 __ushort_as_bfloat16(unsigned short);
[[loom::op("scalar.bitcast")]] __hip_bfloat16 __short_as_bfloat16(short);

#ifdef __cplusplus
using __hip_bfloat162 = HIP_vector_type<__bf16, 2>;
inline __hip_bfloat162 __float22bfloat162_rn(float2 it) { return {it.x, it.y}; }
inline float2 __bfloat1622float2(__hip_bfloat162 it) { return {it.x, it.y}; }
inline __hip_bfloat162 __halves2bfloat162(__hip_bfloat16 x, __hip_bfloat16 y) { return {x, y}; }
inline __hip_bfloat162 __bfloat162bfloat162(__hip_bfloat16 x) { return {x, x}; }
inline __hip_bfloat16 __low2bfloat16(__hip_bfloat162 it) { return it.x; }
inline __hip_bfloat16 __high2bfloat16(__hip_bfloat162 it) { return it.y; }
#include <loomcxx/halves.h>
#endif
