// The functions that `hip_fp16.h` and `hip_bf16.h` have alike, for a 16-bit float `T` and its pairs.
// They are templates, so that a unit pays only for those that it calls.
#pragma once
#include <hip/hip_runtime.h>

#define LOOM_PAIR HIP_vector_type<T, 2>
#define LOOM_FOR_HALVES template <class T> requires(sizeof(T) == 2 && __is_floating_point(T))

// `hip_fp16.h` has plain functions for this group too, which C can call.
LOOM_FOR_HALVES [[loom::op("scalar.addf")]] T __hadd(T, T);
LOOM_FOR_HALVES [[loom::op("scalar.subf")]] T __hsub(T, T);
LOOM_FOR_HALVES [[loom::op("scalar.mulf")]] T __hmul(T, T);
LOOM_FOR_HALVES [[loom::op("scalar.divf")]] T __hdiv(T, T);
LOOM_FOR_HALVES [[loom::op("scalar.fmaf")]] T __hfma(T, T, T);
LOOM_FOR_HALVES [[loom::op("scalar.maxnumf")]] T __hmax(T, T);
LOOM_FOR_HALVES [[loom::op("scalar.minnumf")]] T __hmin(T, T);
LOOM_FOR_HALVES [[loom::op("scalar.negf")]] T __hneg(T);
LOOM_FOR_HALVES [[loom::op("scalar.absf")]] T __habs(T);
LOOM_FOR_HALVES [[loom::op("scalar.isnanf")]] bool __hisnan(T);
LOOM_FOR_HALVES [[loom::op("scalar.expf")]] T hexp(T);
LOOM_FOR_HALVES [[loom::op("scalar.logf")]] T hlog(T);
LOOM_FOR_HALVES [[loom::op("scalar.sqrtf")]] T hsqrt(T);
LOOM_FOR_HALVES [[loom::op("scalar.rsqrtf")]] T hrsqrt(T);
LOOM_FOR_HALVES [[loom::op("scalar.cmpf", "oeq")]] bool __heq(T, T);
LOOM_FOR_HALVES [[loom::op("scalar.cmpf", "une")]] bool __hne(T, T);
LOOM_FOR_HALVES [[loom::op("scalar.cmpf", "olt")]] bool __hlt(T, T);
LOOM_FOR_HALVES [[loom::op("scalar.cmpf", "ole")]] bool __hle(T, T);
LOOM_FOR_HALVES [[loom::op("scalar.cmpf", "ogt")]] bool __hgt(T, T);
LOOM_FOR_HALVES [[loom::op("scalar.cmpf", "oge")]] bool __hge(T, T);

#define LOOM_OP(name, op_) LOOM_FOR_HALVES [[loom::op("scalar." #op_)]] T name(T);
LOOM_OP(hexp2, exp2f) LOOM_OP(hlog2, log2f) LOOM_OP(hlog10, log10f) LOOM_OP(hsin, sinf) LOOM_OP(hcos, cosf)
LOOM_OP(hfloor, floorf) LOOM_OP(hceil, ceilf) LOOM_OP(htrunc, truncf) LOOM_OP(hrint, roundevenf)
#undef LOOM_OP
LOOM_FOR_HALVES T hexp10(T x) { return T(powf(10, x)); }
LOOM_FOR_HALVES T hrcp(T x) { return __hdiv(T(1), x); }
LOOM_FOR_HALVES [[loom::op("scalar.isinff")]] bool __hisinf(T);
LOOM_FOR_HALVES [[loom::op("scalar.maximumf")]] T __hmax_nan(T, T);
LOOM_FOR_HALVES [[loom::op("scalar.minimumf")]] T __hmin_nan(T, T);
// These hold if an operand is a NaN.
#define LOOM_UNORDERED(order) LOOM_FOR_HALVES [[loom::op("scalar.cmpf", "u" #order)]] bool __h##order##u(T, T);
LOOM_UNORDERED(eq) LOOM_UNORDERED(ne) LOOM_UNORDERED(lt) LOOM_UNORDERED(le) LOOM_UNORDERED(gt) LOOM_UNORDERED(ge)
#undef LOOM_UNORDERED
LOOM_FOR_HALVES T __hadd_sat(T a, T b) { return T(__saturatef(__hadd(a, b))); }
LOOM_FOR_HALVES T __hsub_sat(T a, T b) { return T(__saturatef(__hsub(a, b))); }
LOOM_FOR_HALVES T __hmul_sat(T a, T b) { return T(__saturatef(__hmul(a, b))); }
LOOM_FOR_HALVES T __hfma_sat(T a, T b, T c) { return T(__saturatef(__hfma(a, b, c))); }

#define LOOM_UNARY(name, each) LOOM_FOR_HALVES LOOM_PAIR name(LOOM_PAIR a) { return {each(a.x), each(a.y)}; }
LOOM_UNARY(h2exp, hexp) LOOM_UNARY(h2exp2, hexp2) LOOM_UNARY(h2exp10, hexp10) LOOM_UNARY(h2log, hlog)
LOOM_UNARY(h2log2, hlog2) LOOM_UNARY(h2log10, hlog10) LOOM_UNARY(h2sin, hsin) LOOM_UNARY(h2cos, hcos)
LOOM_UNARY(h2sqrt, hsqrt) LOOM_UNARY(h2rsqrt, hrsqrt) LOOM_UNARY(h2rcp, hrcp) LOOM_UNARY(h2floor, hfloor)
LOOM_UNARY(h2ceil, hceil) LOOM_UNARY(h2trunc, htrunc) LOOM_UNARY(h2rint, hrint) LOOM_UNARY(__hneg2, __hneg)
LOOM_UNARY(__habs2, __habs) LOOM_UNARY(__hisnan2, __hisnan) LOOM_UNARY(__hisinf2, __hisinf)
#undef LOOM_UNARY

#define LOOM_BINARY(name, each)                                                                    \
  LOOM_FOR_HALVES LOOM_PAIR name(LOOM_PAIR a, LOOM_PAIR b) { return {each(a.x, b.x), each(a.y, b.y)}; }
// A comparison gives 1 or 0 in each half, or whether it holds in both.
#define LOOM_COMPARISON(order)                                                                     \
  LOOM_BINARY(__h##order##2, __h##order)                                                           \
  LOOM_FOR_HALVES bool __hb##order##2(LOOM_PAIR a, LOOM_PAIR b) {                                  \
    return __h##order(a.x, b.x) && __h##order(a.y, b.y);                                           \
  }
LOOM_BINARY(__hadd2, __hadd) LOOM_BINARY(__hsub2, __hsub) LOOM_BINARY(__hmul2, __hmul) LOOM_BINARY(__h2div, __hdiv)
LOOM_BINARY(__hmax2, __hmax) LOOM_BINARY(__hmin2, __hmin)
LOOM_COMPARISON(eq) LOOM_COMPARISON(ne) LOOM_COMPARISON(lt) LOOM_COMPARISON(le) LOOM_COMPARISON(gt) LOOM_COMPARISON(ge)
LOOM_BINARY(__hequ2, __hequ) LOOM_BINARY(__hneu2, __hneu) LOOM_BINARY(__hltu2, __hltu) LOOM_BINARY(__hleu2, __hleu)
LOOM_BINARY(__hgtu2, __hgtu) LOOM_BINARY(__hgeu2, __hgeu)
LOOM_BINARY(__hadd2_sat, __hadd_sat) LOOM_BINARY(__hsub2_sat, __hsub_sat) LOOM_BINARY(__hmul2_sat, __hmul_sat)
#undef LOOM_COMPARISON
#undef LOOM_BINARY

LOOM_FOR_HALVES LOOM_PAIR __hfma2(LOOM_PAIR a, LOOM_PAIR b, LOOM_PAIR c) {
  return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)};
}
LOOM_FOR_HALVES LOOM_PAIR __hfma2_sat(LOOM_PAIR a, LOOM_PAIR b, LOOM_PAIR c) {
  return {__hfma_sat(a.x, b.x, c.x), __hfma_sat(a.y, b.y, c.y)};
}
LOOM_FOR_HALVES float __low2float(LOOM_PAIR it) { return it.x; }
LOOM_FOR_HALVES float __high2float(LOOM_PAIR it) { return it.y; }
LOOM_FOR_HALVES LOOM_PAIR __lowhigh2highlow(LOOM_PAIR it) { return {it.y, it.x}; }

#undef LOOM_FOR_HALVES
#undef LOOM_PAIR
