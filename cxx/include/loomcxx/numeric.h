// Floats of 8 bits, and conversions.
#pragma once
#include <stdfloat>

namespace loom {

namespace detail {

enum class [[loom::type("f8E4M3")]] e4m3 : unsigned char {};
enum class [[loom::type("f8E5M2")]] e5m2 : unsigned char {};
template <class To, class From> [[loom::op("scalar.fptrunc")]] To narrow(From);
template <class To, class From> [[loom::op("scalar.extf")]] To widen(From);

// Arithmetic on one is done in `float`.
template <class Format> struct minifloat {
  Format bits;

  minifloat() = default;
  minifloat(double value) : bits(narrow<Format>(value)) {}
  template <class T> requires(__is_arithmetic(T)) minifloat(T value) : bits(narrow<Format>(float(value))) {}
  template <class Other> explicit minifloat(minifloat<Other> value) : minifloat(float(value)) {}
  operator float() const { return widen<float>(bits); }
};

} // namespace detail

namespace type {
// It has no infinity, and saturates at ±448.
using float8_e4m3fn_t = detail::minifloat<detail::e4m3>;
// Its largest finite value is 57,344.
using float8_e5m2_t = detail::minifloat<detail::e5m2>;
} // namespace type

// Converts a scalar, or each lane of a vector.
template <class To, class From> constexpr To convert(From value) {
  if constexpr (requires { __builtin_convertvector(value, To); })
    return __builtin_convertvector(value, To);
  else
    return To(value);
}

} // namespace loom
