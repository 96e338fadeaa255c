// Part of the prelude: AMD's builtins for dot products and matrix products.
#pragma once

namespace loom::detail {

// An operand as a builtin takes it: the bits of a vector or of a record, or the value of a number.
template <class Vector, class T> Vector operand(T it) {
  if constexpr (!__is_arithmetic(T)) return __builtin_bit_cast(Vector, it);
  else if constexpr (__is_same(Vector, lanes<float, 1>)) return float(it);
  else if constexpr (sizeof(Vector) == 4) return __builtin_bit_cast(Vector, int(it));
  else return __builtin_bit_cast(Vector, long(it));
}

template <class Sum> Sum add_exactly(Sum sum, long products, bool clamps) {
  constexpr long least = __is_signed(Sum) ? -0x80000000l : 0, most = least + 0xffffffffl;
  long exact = sum + products;
  return Sum(!clamps ? exact : exact < least ? least : exact > most ? most : exact);
}

enum class dot_signs { u8u8, u8s8, s8u8, s8s8 };
enum class nibble_signs { u4u4, u4s4, s4u4, s4s4 };
template <dot_signs Signs>
[[loom::op("vector.dot4i")]] lanes<int, 1> dot4i(lanes<char, 4>, lanes<char, 4>, lanes<int, 1>);
template <nibble_signs Signs>
[[loom::op("vector.dot8i4")]] lanes<int, 1> dot8i4(lanes<int, 1>, lanes<int, 1>, lanes<int, 1>);
template <class Pair> [[loom::op("vector.dot2f")]] lanes<float, 1> dot2f(Pair, Pair, lanes<float, 1>);

template <int Bits, int Signs> int add_products(int a, int b, int sum) {
  using bytes = lanes<char, 4>;
  if constexpr (Bits == 8) return dot4i<dot_signs(Signs)>(operand<bytes>(a), operand<bytes>(b), sum)[0];
  else return dot8i4<nibble_signs(Signs)>(a, b, sum)[0];
}
// The flags are constants, so the importer keeps only one of the cases.
template <int Bits, class Sum> Sum mixed_dot(bool is_a_signed, int a, bool is_b_signed, int b, __remove_cv(Sum) sum, bool clamps) {
  int start = clamps ? 0 : sum;
  int total = is_a_signed ? is_b_signed ? add_products<Bits, 3>(a, b, start) : add_products<Bits, 2>(a, b, start)
                          : is_b_signed ? add_products<Bits, 1>(a, b, start) : add_products<Bits, 0>(a, b, start);
  return clamps ? add_exactly(sum, total, true) : total;
}
template <int Bits, class Sum> Sum dot(int a, int b, __remove_cv(Sum) sum, bool clamps) {
  return mixed_dot<Bits, Sum>(__is_signed(Sum), a, __is_signed(Sum), b, sum, clamps);
}
template <class T, class Sum, class A, class B> Sum dot_shorts(A left, B right, __remove_cv(Sum) sum, bool clamps) {
  auto a = operand<lanes<T, 2>>(left), b = operand<lanes<T, 2>>(right);
  return add_exactly(sum, long(a[0]) * b[0] + long(a[1]) * b[1], clamps);
}
template <class T, class A, class B>
float dot_floats(A a, B b, float sum, bool clamps) __attribute__((enable_if(!clamps, "a clamp is not supported"))) {
  return dot2f(operand<lanes<T, 2>>(a), operand<lanes<T, 2>>(b), sum)[0];
}

enum class role { lhs, rhs, init, result };
// What the words of a factor are packed with.
enum class packing { none, u8, i8, u4, i4, f8e4m3, f8e5m2 };
enum class overflow { none, saturate };
template <role Role, packing = packing::none, class V>
[[loom::op("vector.fragment")]] V as_fragment(V, int rows, int columns);
template <overflow, class A, class C> [[loom::op("vector.mma")]] C multiply(A, A, C);

// A lane holds `Count` of `T` of each factor, and `Sums` of `Sum`. The result has the type of `sum`.
template <int Side, int Depth, class T, int Count, class Sum, int Sums, packing Left = packing::none,
          packing Right = Left, overflow Overflow = overflow::none, class A, class B, class C>
C product(A a, B b, C sum) {
  auto left = as_fragment<role::lhs, Left>(operand<lanes<T, Count>>(a), Side, Depth);
  auto right = as_fragment<role::rhs, Right>(operand<lanes<T, Count>>(b), Depth, Side);
  auto init = as_fragment<role::init>(operand<lanes<Sum, Sums>>(sum), Side, Side);
  return __builtin_bit_cast(C, multiply<Overflow>(left, right, init));
}
template <int Depth, int Bits, int Words, int Sums, bool IsLeftSigned, bool IsRightSigned, bool Clamps, class A,
          class B, class C>
C integer_product(A a, B b, C sum) {
  constexpr int first = int(Bits == 8 ? packing::u8 : packing::u4);
  constexpr auto left = packing(first + IsLeftSigned), right = packing(first + IsRightSigned);
  return product<16, Depth, int, Words, int, Sums, left, right, overflow(Clamps)>(a, b, sum);
}
template <int Words, bool IsLeftE5M2, bool IsRightE5M2, class A, class B, class C>
C byte_float_product(A a, B b, C sum) {
  constexpr int first = int(packing::f8e4m3);
  return product<16, 16, int, Words, float, 4 * Words, packing(first + IsLeftE5M2), packing(first + IsRightE5M2)>(a, b, sum);
}
// On gfx11, 16-bit sums lie in the low or the high halves of the registers. The other halves stay.
template <class T, int Sums, bool IsHigh, class A, class B, class C> C half_product(A a, B b, C sum) {
  auto words = operand<lanes<unsigned, Sums / 2>>(sum);
  auto low = product<16, 16, T, 16, T, Sums>(a, b, IsHigh ? words >> 16 : words);
  return __builtin_bit_cast(C, IsHigh ? low << 16 | (words & 0xffff) : (words & 0xffff0000) | (low & 0xffff));
}
template <int Side, int Depth, class T, class A, class B, class C>
C mfma(A a, B b, C sum, int cbsz, int abid, int blgp)
    __attribute__((enable_if(!(cbsz | abid | blgp), "the last three arguments must be 0"))) {
  constexpr int count = Side * Depth / 64, sums = Side * Side / 64;
  if constexpr (__is_same(T, char))
    return product<Side, Depth, int, count / 4, int, sums, packing::i8>(a, b, sum);
  else if constexpr (__is_same(T, float) && count == 2) {
    // xf32 cuts the mantissas of its factors to 10 bits. Two products of `f32` then do the rest.
    auto left = __builtin_bit_cast(lanes<float, 2>, operand<lanes<unsigned, 2>>(a) & 0xffffe000);
    auto right = __builtin_bit_cast(lanes<float, 2>, operand<lanes<unsigned, 2>>(b) & 0xffffe000);
    sum = product<Side, Depth / 2, float, 1, float, sums>(left[0], right[0], sum);
    return product<Side, Depth / 2, float, 1, float, sums>(left[1], right[1], sum);
  } else
    return product<Side, Depth, T, count, float, sums>(a, b, sum);
}

} // namespace loom::detail

#define __builtin_amdgcn_sudot4 ::loom::detail::mixed_dot<8, int>
#define __builtin_amdgcn_sudot8 ::loom::detail::mixed_dot<4, int>
#define __builtin_amdgcn_sdot4 ::loom::detail::dot<8, int>
#define __builtin_amdgcn_udot4 ::loom::detail::dot<8, unsigned>
#define __builtin_amdgcn_sdot8 ::loom::detail::dot<4, int>
#define __builtin_amdgcn_udot8 ::loom::detail::dot<4, unsigned>
#define __builtin_amdgcn_sdot2 ::loom::detail::dot_shorts<short, int>
#define __builtin_amdgcn_udot2 ::loom::detail::dot_shorts<unsigned short, unsigned>
#define __builtin_amdgcn_fdot2 ::loom::detail::dot_floats<_Float16>
#define __builtin_amdgcn_fdot2_f32_bf16 ::loom::detail::dot_floats<__bf16>

#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w32 ::loom::detail::product<16, 16, _Float16, 16, float, 8>
#define __builtin_amdgcn_wmma_f16_16x16x16_f16_w32(a, b, sum, is_high) \
  ::loom::detail::half_product<_Float16, 16, (is_high)>(a, b, sum)
#define __builtin_amdgcn_wmma_f16_16x16x16_f16_tied_w32(a, b, sum, is_high) \
  ::loom::detail::half_product<_Float16, 16, (is_high)>(a, b, sum)
#define __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32 ::loom::detail::product<16, 16, __bf16, 16, float, 8>
#define __builtin_amdgcn_wmma_bf16_16x16x16_bf16_w32(a, b, sum, is_high) \
  ::loom::detail::half_product<__bf16, 16, (is_high)>(a, b, sum)
#define __builtin_amdgcn_wmma_bf16_16x16x16_bf16_tied_w32(a, b, sum, is_high) \
  ::loom::detail::half_product<__bf16, 16, (is_high)>(a, b, sum)
#define __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32(a_signed, a, b_signed, b, sum, clamp) \
  ::loom::detail::integer_product<16, 8, 4, 8, (a_signed), (b_signed), (clamp)>(a, b, sum)
#define __builtin_amdgcn_wmma_i32_16x16x16_iu4_w32(a_signed, a, b_signed, b, sum, clamp) \
  ::loom::detail::integer_product<16, 4, 2, 8, (a_signed), (b_signed), (clamp)>(a, b, sum)
#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w64 ::loom::detail::product<16, 16, _Float16, 16, float, 4>
#define __builtin_amdgcn_wmma_f16_16x16x16_f16_w64(a, b, sum, is_high) \
  ::loom::detail::half_product<_Float16, 8, (is_high)>(a, b, sum)
#define __builtin_amdgcn_wmma_f16_16x16x16_f16_tied_w64(a, b, sum, is_high) \
  ::loom::detail::half_product<_Float16, 8, (is_high)>(a, b, sum)
#define __builtin_amdgcn_wmma_f32_16x16x16_bf16_w64 ::loom::detail::product<16, 16, __bf16, 16, float, 4>
#define __builtin_amdgcn_wmma_bf16_16x16x16_bf16_w64(a, b, sum, is_high) \
  ::loom::detail::half_product<__bf16, 8, (is_high)>(a, b, sum)
#define __builtin_amdgcn_wmma_bf16_16x16x16_bf16_tied_w64(a, b, sum, is_high) \
  ::loom::detail::half_product<__bf16, 8, (is_high)>(a, b, sum)
#define __builtin_amdgcn_wmma_i32_16x16x16_iu8_w64(a_signed, a, b_signed, b, sum, clamp) \
  ::loom::detail::integer_product<16, 8, 4, 4, (a_signed), (b_signed), (clamp)>(a, b, sum)
#define __builtin_amdgcn_wmma_i32_16x16x16_iu4_w64(a_signed, a, b_signed, b, sum, clamp) \
  ::loom::detail::integer_product<16, 4, 2, 4, (a_signed), (b_signed), (clamp)>(a, b, sum)

#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12 ::loom::detail::product<16, 16, _Float16, 8, float, 8>
#define __builtin_amdgcn_wmma_f16_16x16x16_f16_w32_gfx12 ::loom::detail::product<16, 16, _Float16, 8, _Float16, 8>
#define __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32_gfx12 ::loom::detail::product<16, 16, __bf16, 8, float, 8>
#define __builtin_amdgcn_wmma_bf16_16x16x16_bf16_w32_gfx12 ::loom::detail::product<16, 16, __bf16, 8, __bf16, 8>
#define __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32_gfx12(a_signed, a, b_signed, b, sum, clamp) \
  ::loom::detail::integer_product<16, 8, 2, 8, (a_signed), (b_signed), (clamp)>(a, b, sum)
#define __builtin_amdgcn_wmma_i32_16x16x16_iu4_w32_gfx12(a_signed, a, b_signed, b, sum, clamp) \
  ::loom::detail::integer_product<16, 4, 1, 8, (a_signed), (b_signed), (clamp)>(a, b, sum)
#define __builtin_amdgcn_wmma_i32_16x16x32_iu4_w32_gfx12(a_signed, a, b_signed, b, sum, clamp) \
  ::loom::detail::integer_product<32, 4, 2, 8, (a_signed), (b_signed), (clamp)>(a, b, sum)
#define __builtin_amdgcn_wmma_f32_16x16x16_fp8_fp8_w32_gfx12 ::loom::detail::byte_float_product<2, false, false>
#define __builtin_amdgcn_wmma_f32_16x16x16_fp8_bf8_w32_gfx12 ::loom::detail::byte_float_product<2, false, true>
#define __builtin_amdgcn_wmma_f32_16x16x16_bf8_fp8_w32_gfx12 ::loom::detail::byte_float_product<2, true, false>
#define __builtin_amdgcn_wmma_f32_16x16x16_bf8_bf8_w32_gfx12 ::loom::detail::byte_float_product<2, true, true>
#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w64_gfx12 ::loom::detail::product<16, 16, _Float16, 4, float, 4>
#define __builtin_amdgcn_wmma_f16_16x16x16_f16_w64_gfx12 ::loom::detail::product<16, 16, _Float16, 4, _Float16, 4>
#define __builtin_amdgcn_wmma_f32_16x16x16_bf16_w64_gfx12 ::loom::detail::product<16, 16, __bf16, 4, float, 4>
#define __builtin_amdgcn_wmma_bf16_16x16x16_bf16_w64_gfx12 ::loom::detail::product<16, 16, __bf16, 4, __bf16, 4>
#define __builtin_amdgcn_wmma_i32_16x16x16_iu8_w64_gfx12(a_signed, a, b_signed, b, sum, clamp) \
  ::loom::detail::integer_product<16, 8, 1, 4, (a_signed), (b_signed), (clamp)>(a, b, sum)
#define __builtin_amdgcn_wmma_i32_16x16x32_iu4_w64_gfx12(a_signed, a, b_signed, b, sum, clamp) \
  ::loom::detail::integer_product<32, 4, 1, 4, (a_signed), (b_signed), (clamp)>(a, b, sum)
#define __builtin_amdgcn_wmma_f32_16x16x16_fp8_fp8_w64_gfx12 ::loom::detail::byte_float_product<1, false, false>
#define __builtin_amdgcn_wmma_f32_16x16x16_fp8_bf8_w64_gfx12 ::loom::detail::byte_float_product<1, false, true>
#define __builtin_amdgcn_wmma_f32_16x16x16_bf8_fp8_w64_gfx12 ::loom::detail::byte_float_product<1, true, false>
#define __builtin_amdgcn_wmma_f32_16x16x16_bf8_bf8_w64_gfx12 ::loom::detail::byte_float_product<1, true, true>

#define __builtin_amdgcn_mfma_f32_16x16x4f32 ::loom::detail::mfma<16, 4, float>
#define __builtin_amdgcn_mfma_f32_32x32x2f32 ::loom::detail::mfma<32, 2, float>
#define __builtin_amdgcn_mfma_f32_16x16x16f16 ::loom::detail::mfma<16, 16, _Float16>
#define __builtin_amdgcn_mfma_f32_16x16x16bf16_1k ::loom::detail::mfma<16, 16, __bf16>
#define __builtin_amdgcn_mfma_i32_16x16x16i8 ::loom::detail::mfma<16, 16, char>
#define __builtin_amdgcn_mfma_f32_32x32x8f16 ::loom::detail::mfma<32, 8, _Float16>
#define __builtin_amdgcn_mfma_f32_32x32x8bf16_1k ::loom::detail::mfma<32, 8, __bf16>
#define __builtin_amdgcn_mfma_i32_32x32x8i8 ::loom::detail::mfma<32, 8, char>
#define __builtin_amdgcn_mfma_i32_16x16x32_i8 ::loom::detail::mfma<16, 32, char>
#define __builtin_amdgcn_mfma_f32_16x16x32_f16 ::loom::detail::mfma<16, 32, _Float16>
#define __builtin_amdgcn_mfma_f32_16x16x32_bf16 ::loom::detail::mfma<16, 32, __bf16>
#define __builtin_amdgcn_mfma_i32_32x32x16_i8 ::loom::detail::mfma<32, 16, char>
#define __builtin_amdgcn_mfma_f32_32x32x16_f16 ::loom::detail::mfma<32, 16, _Float16>
#define __builtin_amdgcn_mfma_f32_32x32x16_bf16 ::loom::detail::mfma<32, 16, __bf16>
#define __builtin_amdgcn_mfma_i32_16x16x64_i8 ::loom::detail::mfma<16, 64, char>
#define __builtin_amdgcn_mfma_i32_32x32x32_i8 ::loom::detail::mfma<32, 32, char>
#define __builtin_amdgcn_mfma_f32_16x16x8_xf32 ::loom::detail::mfma<16, 8, float>
#define __builtin_amdgcn_mfma_f32_32x32x4_xf32 ::loom::detail::mfma<32, 4, float>
