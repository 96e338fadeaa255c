// One function for each lane-wise op, under the op's name. Each takes scalars or vectors.
#pragma once

#define LOOM_UNARY(name) template <class T> [[loom::op("scalar." #name LOOM_FLAGS)]] T name(T);
#define LOOM_BINARY(name) template <class T> [[loom::op("scalar." #name LOOM_FLAGS)]] T name(T, T);
#define LOOM_TERNARY(name) template <class T> [[loom::op("scalar." #name LOOM_FLAGS)]] T name(T, T, T);
#define LOOM_FLOAT_OPS                                                                             \
  LOOM_UNARY(negf) LOOM_UNARY(absf) LOOM_UNARY(floorf) LOOM_UNARY(ceilf) LOOM_UNARY(truncf)        \
  LOOM_UNARY(roundf) LOOM_UNARY(roundevenf) LOOM_UNARY(sqrtf) LOOM_UNARY(rsqrtf)                   \
  LOOM_UNARY(cbrtf) LOOM_UNARY(expf) LOOM_UNARY(exp2f) LOOM_UNARY(expm1f) LOOM_UNARY(logf)         \
  LOOM_UNARY(log2f) LOOM_UNARY(log10f) LOOM_UNARY(log1pf) LOOM_UNARY(sinf) LOOM_UNARY(cosf)        \
  LOOM_UNARY(tanf) LOOM_UNARY(sinturnsf) LOOM_UNARY(costurnsf) LOOM_UNARY(asinf)                   \
  LOOM_UNARY(acosf) LOOM_UNARY(atanf) LOOM_UNARY(sinhf) LOOM_UNARY(coshf) LOOM_UNARY(tanhf)        \
  LOOM_UNARY(asinhf) LOOM_UNARY(acoshf) LOOM_UNARY(atanhf) LOOM_UNARY(erff) LOOM_UNARY(erfcf)      \
  LOOM_UNARY(logisticf) LOOM_UNARY(siluf) LOOM_UNARY(softplusf)                                    \
  LOOM_BINARY(addf) LOOM_BINARY(subf) LOOM_BINARY(mulf) LOOM_BINARY(divf) LOOM_BINARY(remf)        \
  LOOM_BINARY(minnumf) LOOM_BINARY(maxnumf) LOOM_BINARY(minimumf) LOOM_BINARY(maximumf)            \
  LOOM_BINARY(copysignf) LOOM_BINARY(powf) LOOM_BINARY(atan2f)                                     \
  LOOM_TERNARY(fmaf)

namespace loom::scalar {

#define LOOM_FLAGS
LOOM_FLOAT_OPS
LOOM_UNARY(signf) LOOM_UNARY(negi) LOOM_UNARY(absi) LOOM_UNARY(signi) LOOM_UNARY(ctlzi)
LOOM_UNARY(cttzi) LOOM_UNARY(ctpopi)
LOOM_BINARY(addi) LOOM_BINARY(subi) LOOM_BINARY(muli) LOOM_BINARY(andi) LOOM_BINARY(ori)
LOOM_BINARY(xori) LOOM_BINARY(shli) LOOM_BINARY(shrui) LOOM_BINARY(shrsi) LOOM_BINARY(rotli)
LOOM_BINARY(rotri) LOOM_BINARY(minsi) LOOM_BINARY(maxsi) LOOM_BINARY(minui) LOOM_BINARY(maxui)
LOOM_BINARY(divsi) LOOM_BINARY(divui) LOOM_BINARY(remsi) LOOM_BINARY(remui)
LOOM_BINARY(ceildivsi) LOOM_BINARY(ceildivui) LOOM_BINARY(floordivsi)
LOOM_TERNARY(fmai)
#undef LOOM_FLAGS

template <class T> [[loom::op("scalar.isnanf")]] bool isnanf(T);
template <class T> [[loom::op("scalar.isinff")]] bool isinff(T);
template <class T> [[loom::op("scalar.isfinitef")]] bool isfinitef(T);
template <class T> [[loom::op("scalar.ldexpf")]] T ldexpf(T, int exponent);

enum class clamp_mode { number, ieee, ordered };
template <clamp_mode = clamp_mode::number, class T> [[loom::op("scalar.clampf")]] T clampf(T, T low, T high);
enum class gelu_mode { erf, tanh };
template <gelu_mode = gelu_mode::erf, class T> [[loom::op("scalar.geluf")]] T geluf(T);

// These grant approximation, and no other fast-math flag.
namespace approximate {
#define LOOM_FLAGS , "afn"
LOOM_FLOAT_OPS
#undef LOOM_FLAGS
} // namespace approximate

} // namespace loom::scalar

#undef LOOM_FLOAT_OPS
#undef LOOM_TERNARY
#undef LOOM_BINARY
#undef LOOM_UNARY
