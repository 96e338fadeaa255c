// The standard math functions. Each becomes a scalar op: there is no `errno` and no library.
#pragma once

#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define HUGE_VAL __builtin_inf()
#define HUGE_VALF __builtin_inff()
#define M_E 2.7182818284590452354
#define M_LOG2E 1.4426950408889634074
#define M_LOG10E 0.43429448190325182765
#define M_LN2 0.69314718055994530942
#define M_LN10 2.30258509299404568402
#define M_PI 3.14159265358979323846
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.78539816339744830962
#define M_1_PI 0.31830988618379067154
#define M_2_PI 0.63661977236758134308
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440

#define LOOM_MATH(UNARY, BINARY)                                                                   \
  UNARY(fabs) UNARY(floor) UNARY(ceil) UNARY(trunc) UNARY(round) UNARY(roundeven) UNARY(rint)      \
  UNARY(nearbyint) UNARY(sqrt) UNARY(rsqrt) UNARY(cbrt) UNARY(exp) UNARY(exp2) UNARY(expm1)        \
  UNARY(log) UNARY(log2) UNARY(log10) UNARY(log1p) UNARY(sin) UNARY(cos) UNARY(tan) UNARY(asin)    \
  UNARY(acos) UNARY(atan) UNARY(sinh) UNARY(cosh) UNARY(tanh) UNARY(asinh) UNARY(acosh)            \
  UNARY(atanh) UNARY(erf) UNARY(erfc)                                                              \
  BINARY(fmin) BINARY(fmax) BINARY(fmod) BINARY(copysign) BINARY(pow) BINARY(atan2)

#ifdef __cplusplus
extern "C" {
#endif
#define LOOM_UNARY(name) double name(double); float name##f(float);
#define LOOM_BINARY(name) double name(double, double); float name##f(float, float);
LOOM_MATH(LOOM_UNARY, LOOM_BINARY)
#undef LOOM_UNARY
#undef LOOM_BINARY
double fma(double, double, double);
float fmaf(float, float, float);
double ldexp(double, int);
float ldexpf(float, int);
int abs(int);
long labs(long);
long long llabs(long long);

#ifndef __cplusplus
#define isnan(x) __builtin_isnan(x)
#define isinf(x) __builtin_isinf(x)
#define isfinite(x) __builtin_isfinite(x)
#define isgreater(a, b) __builtin_isgreater(a, b)
#define isgreaterequal(a, b) __builtin_isgreaterequal(a, b)
#define isless(a, b) __builtin_isless(a, b)
#define islessequal(a, b) __builtin_islessequal(a, b)
#define islessgreater(a, b) __builtin_islessgreater(a, b)
#define isunordered(a, b) __builtin_isunordered(a, b)
#else
}

// An integer is computed with as a `double`, and a narrower float as a `float`.
#define LOOM_UNARY(name)                                                                           \
  template <class T> requires(__is_arithmetic(T)) auto name(T x) {                                 \
    if constexpr (__is_integral(T)) return name(double(x));                                        \
    else return T(name##f(x));                                                                     \
  }
#define LOOM_BINARY(name)                                                                          \
  template <class A, class B> requires(__is_arithmetic(A) && __is_arithmetic(B)) auto name(A a, B b) { \
    if constexpr (__is_integral(A) || __is_integral(B) || sizeof(a + b) > 4)                       \
      return name(double(a), double(b));                                                           \
    else return decltype(a + b)(name##f(a, b));                                                    \
  }
LOOM_MATH(LOOM_UNARY, LOOM_BINARY)
#undef LOOM_UNARY
#undef LOOM_BINARY

inline float fma(float a, float b, float c) { return fmaf(a, b, c); }
template <class A, class B, class C> requires(__is_arithmetic(A) && __is_arithmetic(B) && __is_arithmetic(C))
auto fma(A a, B b, C c) {
  if constexpr (__is_integral(A) || __is_integral(B) || __is_integral(C) || sizeof(a + b + c) > 4)
    return fma(double(a), double(b), double(c));
  else if constexpr (__is_same(decltype(a + b + c), _Float16))
    return __builtin_fmaf16(a, b, c);
  else
    return decltype(a + b + c)(fmaf(a, b, c));
}
template <class T> requires(__is_integral(T)) double ldexp(T x, int exponent) { return ldexp(double(x), exponent); }
inline float ldexp(float x, int exponent) { return ldexpf(x, exponent); }
inline long abs(long x) { return labs(x); }
inline long long abs(long long x) { return llabs(x); }
inline float abs(float x) { return fabsf(x); }
inline double abs(double x) { return fabs(x); }
#define LOOM_CLASS(name, of_integers)                                                              \
  template <class T> bool name(T x) {                                                              \
    if constexpr (__is_integral(T)) return of_integers;                                            \
    else return __builtin_##name(x);                                                               \
  }
LOOM_CLASS(isnan, false) LOOM_CLASS(isinf, false) LOOM_CLASS(isfinite, true)
#undef LOOM_CLASS
#define LOOM_ORDER(name)                                                                           \
  template <class A, class B> requires(__is_arithmetic(A) && __is_arithmetic(B)) bool name(A a, B b) { \
    if constexpr (__is_integral(A) || __is_integral(B)) return __builtin_##name(double(a), double(b)); \
    else return __builtin_##name(a, b);                                                            \
  }
LOOM_ORDER(isgreater) LOOM_ORDER(isgreaterequal) LOOM_ORDER(isless) LOOM_ORDER(islessequal)
LOOM_ORDER(islessgreater) LOOM_ORDER(isunordered)
#undef LOOM_ORDER
template <class T> requires(__is_integral(T)) bool signbit(T x) { return x < 0; }
inline bool signbit(float x) { return __builtin_bit_cast(int, x) < 0; }
inline bool signbit(double x) { return __builtin_bit_cast(long, x) < 0; }
#endif
