// Number formats, and the functions that the ISA pseudocode calls without defining.
//
// Integers have 128 bits and floats are doubles. A value is wrapped or rounded when it is stored.
// A NaN keeps its payload in the top of the double's, so a signalling one stays so until arithmetic.
#pragma once
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef uint8_t u8;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int64_t i64;
typedef __int128 wide;

#define INLINE static inline __attribute__((always_inline))
#define WIDE(literal) ((wide)literal##ULL)
#define INF ((double)INFINITY)
#define PI 3.14159265358979323846
#define REINTERPRET(from, to, value) ((union { from in; to out; }){value}).out

INLINE wide shift_left(wide x, wide count) { return (u64)count < 128 ? x << (int)count : 0; }
INLINE wide shift_right(wide x, wide count) { return x >> ((u64)count < 128 ? (int)count : 127); }
INLINE wide mask(wide width) { return shift_left(1, width) - 1; }
INLINE wide quotient(wide a, wide b) { return b ? a / b : 0; }
INLINE wide modulo(wide a, wide b) { return b ? a % b : 0; }
INLINE wide magnitude(wide x) { return x < 0 ? -x : x; }

INLINE wide signext_from_bit(wide x, wide width) {
  wide top = shift_left(1, width) >> 1;
  return ((x & mask(width)) ^ top) - top;
}

static inline wide power(wide base, wide exponent) {
  wide result = 1;
  for (int i = 0; i < exponent && i < 128; ++i) result *= base;
  return result;
}

// Every integer that an instruction converts has at most 32 bits; this spares a library call.
INLINE double real(wide x) { return (i64)x == x ? (double)(i64)x : (double)x; }

INLINE double from_f64(u64 bits) { return REINTERPRET(u64, double, bits); }
INLINE wide to_f64(double x) { return REINTERPRET(double, u64, x); }

#define QUIET_BIT (1ull << 51)
#define EXPONENT_BITS (0x7ffull << 52)

INLINE double from_f32(u32 bits) {
  float x = REINTERPRET(u32, float, bits);
  return isnan(x) ? from_f64((u64)(bits >> 31) << 63 | EXPONENT_BITS | (u64)bits << 29) : x;
}

INLINE wide to_f32(double x) {
  u64 bits = to_f64(x);
  if (isnan(x)) return bits >> 63 << 31 | (bits >> 29 & 0x7fffffff);
  return REINTERPRET(float, u32, (float)x);
}

INLINE double from_bf16(u32 bits) { return from_f32(bits << 16); }

static inline double from_f16(u64 bits) {
  u64 sign = (bits & 0x8000) << 48, rest = bits & 0x7fff;
  if (rest < 0x400) return from_f64(sign | to_f64((int)rest * 0x1p-24));
  if (rest >= 0x7c00) return from_f64(sign | EXPONENT_BITS | rest << 42);
  return from_f64(sign | (rest + ((1023 - 15) << 10)) << 42);
}

INLINE double from_bf8(u8 bits) { return from_f16(bits << 8); }
INLINE double from_fp8(u8 bits) {
  return (bits & 0x7f) == 0x7f ? NAN : 256 * from_f16((bits & 0x80) << 8 | (bits & 0x7f) << 7);
}

static inline wide to_f16(double x) {
  double size = fabs(x);
  u64 sign = signbit(x) ? 0x8000 : 0, bits = to_f64(size);
  if (isnan(x)) return sign | (bits >> 42 & 0x7fff);
  if (size >= 65520) return sign | 0x7c00;
  if (size < 0x1p-14) return sign | (u64)rint(size * 0x1p24);
  return sign | (((bits + (1ull << 41) - 1 + (bits >> 42 & 1)) >> 42) - ((1023 - 15) << 10));
}

static inline wide to_bf16(double x) {
  u32 bits = to_f32(x);
  return isnan(x) ? bits >> 16 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

// Rounds an inexact sum to odd, so that the later rounding to 32 or 16 bits is the only one.
INLINE double fma32(double a, double b, double c) {
  double product = a * b, total = product + c, part = total - product;
  double error = (product - (total - part)) + (c - part);
  u64 bits = to_f64(total);
  if (error == 0 || !isfinite(total) || bits & 1) return total;
  return from_f64((error > 0) == (total > 0) ? bits + 1 : bits - 1);
}

static inline double f16_toward_zero(double x) {
  u64 bits = to_f16(x);
  return from_f16(fabs(from_f16(bits)) > fabs(x) ? bits - 1 : bits);
}

static inline double mantissa(double x) { return frexp(x, &(int){0}); }
static inline wide frexp_exponent(double x) {
  int exponent = 0;
  if (isfinite(x)) frexp(x, &exponent);
  return exponent;
}

// `x - floor(x)`, but below 1 in a format with this many significant bits.
static inline double fraction(double x, wide precision) {
  double most = 1 - ldexp(1, -precision), part = x - floor(x);
  return part > most ? most : part;
}

INLINE double clamped(double x, bool clamps_nan) {
  return x > 1 ? 1 : x > 0 || (isnan(x) && !clamps_nan) ? x : 0;
}

INLINE double cvtToQuietNAN(double x) { return isnan(x) ? from_f64(to_f64(x) | QUIET_BIT) : x; }
INLINE double flushed(double x) { return fabs(x) < 0x1p-126 ? copysign(0, x) : x; }
INLINE double rounded_to_f32(double x) { return (float)x; }
INLINE double fract(double x) { return x - floor(x); }
INLINE bool isEven(double x) { return fmod(x, 2) == 0; }
INLINE bool isNAN(double x) { return isnan(x); }
INLINE bool isQuietNAN(double x) { return isnan(x) && to_f64(x) & QUIET_BIT; }
INLINE bool isSignalNAN(double x) { return isnan(x) && !isQuietNAN(x); }
INLINE bool sign(double x) { return signbit(x); }
INLINE bool LT_NEG_ZERO(double a, double b) { return a < b || (a == b && sign(a) && !sign(b)); }
INLINE bool GT_NEG_ZERO(double a, double b) { return LT_NEG_ZERO(b, a); }
INLINE wide saturate(wide x, wide low, wide high) { return x < low ? low : x > high ? high : x; }
INLINE wide SAT8(wide x) { return saturate(x, 0, 255); }
INLINE wide ABSDIFF(wide a, wide b) { return magnitude(a - b); }
INLINE wide s_ff1_i32_b64(u64 x) { return x ? __builtin_ctzll(x) : -1; }
INLINE wide s_ff1_i32_b32(u32 x) { return s_ff1_i32_b64(x); }

INLINE double extremum(double a, double b, bool prefers_a) {
  if (isSignalNAN(a) || isSignalNAN(b)) return a + b;
  return prefers_a || isnan(b) ? a : b;
}

INLINE double least(double a, double b) { return extremum(a, b, LT_NEG_ZERO(a, b)); }
INLINE double greatest(double a, double b) { return extremum(a, b, GT_NEG_ZERO(a, b)); }

INLINE wide to_integer(double x, i64 low, i64 high) {
  return isnan(x) ? 0 : x < (double)low ? low : x > (double)high ? high : (i64)x;
}

static inline wide reverse(wide x, wide width) {
  u64 result = 0;
  for (int bit = 0; bit < width; ++bit) result = result << 1 | (x >> bit & 1);
  return result;
}

INLINE wide BYTE_PERMUTE(u64 data, u32 selector) {
  if (selector < 8) return data >> 8 * selector & 0xff;
  if (selector < 12) return 0xff * (data >> (16 * (selector - 8) + 15) & 1);
  return selector == 12 ? 0 : 0xff;
}
