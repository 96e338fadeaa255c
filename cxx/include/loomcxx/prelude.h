// Comes before every unit: the AMDGPU builtins of Clang that have a meaning in Loom.
#pragma once

[[loom::op("kernel.workitem.id", "x")]] unsigned __builtin_amdgcn_workitem_id_x();
[[loom::op("kernel.workitem.id", "y")]] unsigned __builtin_amdgcn_workitem_id_y();
[[loom::op("kernel.workitem.id", "z")]] unsigned __builtin_amdgcn_workitem_id_z();
[[loom::op("kernel.workgroup.id", "x")]] unsigned __builtin_amdgcn_workgroup_id_x();
[[loom::op("kernel.workgroup.id", "y")]] unsigned __builtin_amdgcn_workgroup_id_y();
[[loom::op("kernel.workgroup.id", "z")]] unsigned __builtin_amdgcn_workgroup_id_z();
[[loom::op("kernel.workgroup.size", "x")]] unsigned short __builtin_amdgcn_workgroup_size_x();
[[loom::op("kernel.workgroup.size", "y")]] unsigned short __builtin_amdgcn_workgroup_size_y();
[[loom::op("kernel.workgroup.size", "z")]] unsigned short __builtin_amdgcn_workgroup_size_z();
[[loom::op("kernel.subgroup.size")]] unsigned __builtin_amdgcn_wavefrontsize();
[[loom::op("kernel.subgroup.broadcast.first")]] int __builtin_amdgcn_readfirstlane(int);
[[loom::op("kernel.subgroup.broadcast")]] int __builtin_amdgcn_readlane(int, int lane);
[[loom::op("kernel.subgroup.vote.ballot")]] unsigned __builtin_amdgcn_ballot_w32(bool);
[[loom::op("kernel.subgroup.vote.ballot")]] unsigned long __builtin_amdgcn_ballot_w64(bool);
[[loom::op("kernel.barrier", "workgroup", "workgroup", "acq_rel")]] void __builtin_amdgcn_s_barrier();
[[loom::op("kernel.barrier", "workgroup", "subgroup", "acq_rel")]] void __builtin_amdgcn_wave_barrier();
void __builtin_amdgcn_fence(int ordering, const char *scope, ...);

[[loom::op("kernel.barrier", "global", "workgroup", "acq_rel")]] void __loom_global_barrier();
[[loom::op("kernel.barrier", "global", "subgroup", "acq_rel")]] void __loom_global_wave_barrier();
static inline void __loom_synchronize() { __loom_global_barrier(), __builtin_amdgcn_s_barrier(); }

[[loom::op("scalar.exp2f", "afn")]] float __builtin_amdgcn_exp2f(float);
[[loom::op("scalar.log2f", "afn")]] float __builtin_amdgcn_logf(float);
[[loom::op("scalar.sqrtf", "afn")]] float __builtin_amdgcn_sqrtf(float);
[[loom::op("scalar.rsqrtf", "afn")]] float __builtin_amdgcn_rsqf(float);
[[loom::op("scalar.divf", "arcp", "afn")]] float __loom_fast_divide(float, float);
static inline float __builtin_amdgcn_rcpf(float x) { return __loom_fast_divide(1.0f, x); }

#ifdef __cplusplus
namespace loom::detail {

template <class T, int N> using lanes = T __attribute__((ext_vector_type(N)));

template <class T> struct shuffled {
  T value;
  // Whether the lane that was read is active and within the width.
  bool valid;
};
enum class shuffle_mode { up, down, index };
template <shuffle_mode Mode, class T>
[[loom::op("kernel.subgroup.shuffle")]] shuffled<T> shuffle(T value, int lane, int width);
template <class T>
[[loom::op("kernel.subgroup.shuffle", "xor")]] shuffled<T> shuffle_xor(T value, int mask, int width);
[[loom::op("kernel.subgroup.lane.id")]] unsigned lane_id();

template <int Control, int Rows, int Banks, bool GivesZero, class T> T dpp(__remove_cv(T) old, T value) {
  constexpr int family = Control & ~15, count = Control & 15;
  unsigned lane = lane_id();
  shuffled<T> read;
  if constexpr (Control < 0x100)
    read = shuffle<shuffle_mode::index>(value, Control >> lane % 4 * 2 & 3, 4);
  else if constexpr (family == 0x100)
    read = shuffle<shuffle_mode::down>(value, count, 16);
  else if constexpr (family == 0x110)
    read = shuffle<shuffle_mode::up>(value, count, 16);
  else if constexpr (family == 0x120)
    read = shuffle<shuffle_mode::index>(value, (lane - count) % 16, 16);
  else if constexpr (Control == 0x140 || Control == 0x141)
    read = shuffle_xor(value, Control == 0x140 ? 15 : 7, 16);
  else if constexpr (family == 0x150)
    read = shuffle<shuffle_mode::index>(value, count, 16);
  else if constexpr (family == 0x160)
    read = shuffle_xor(value, count, 16);
  else
    static_assert(false, "only the DPP controls that stay within a row of 16 lanes are supported");
  bool is_written = (Rows == 15 || Rows >> lane / 16 & 1) && (Banks == 15 || Banks >> lane / 4 % 4 & 1);
  return !is_written ? old : read.valid ? read.value : GivesZero ? T() : old;
}

enum class dot_signs { u8u8, u8s8, s8u8, s8s8 };
template <dot_signs Signs>
[[loom::op("vector.dot4i")]] lanes<int, 1> dot4i(lanes<char, 4>, lanes<char, 4>, lanes<int, 1>);
template <bool IsLeftSigned, bool IsRightSigned, bool Clamps> int dot4(int left, int right, int sum) {
  static_assert(!Clamps, "a dot product that saturates is not supported");
  using bytes = lanes<char, 4>;
  constexpr auto signs = dot_signs(2 * IsLeftSigned + IsRightSigned);
  return dot4i<signs>(__builtin_bit_cast(bytes, left), __builtin_bit_cast(bytes, right), sum)[0];
}

enum class role { lhs, rhs, init, result };
template <role Role, class V> [[loom::op("vector.fragment")]] V as_fragment(V, int rows, int columns);
template <class A, class C> [[loom::op("vector.mma")]] C multiply(A, A, C);
template <int Side, int Depth, class A, class C> C product(A left, A right, C sum) {
  return multiply(as_fragment<role::lhs>(left, Side, Depth), as_fragment<role::rhs>(right, Depth, Side),
                  as_fragment<role::init>(sum, Side, Side));
}

} // namespace loom::detail

template <class T>
T __builtin_amdgcn_permlanex16(T old, T value, unsigned low, unsigned high, bool reads_inactive,
                               bool gives_zero) {
  using namespace loom::detail;
  unsigned lane = lane_id();
  unsigned source = (~lane & 16) | ((lane & 8 ? high : low) >> lane % 8 * 4 & 15);
  auto read = low == 0x76543210 && high == 0xfedcba98 ? shuffle_xor(value, 16, 32)
                                                      : shuffle<shuffle_mode::index>(value, source, 32);
  return reads_inactive || read.valid ? read.value : gives_zero ? T() : old;
}

#define __builtin_amdgcn_update_dpp(old, value, control, rows, banks, zero)                        \
  ::loom::detail::dpp<(control), (rows), (banks), (zero)>(old, value)
#define __builtin_amdgcn_mov_dpp(value, control, rows, banks, zero)                                \
  ::loom::detail::dpp<(control), (rows), (banks), (zero)>(0, value)
#define __builtin_amdgcn_sudot4(a_signed, a, b_signed, b, sum, clamp)                              \
  ::loom::detail::dot4<(a_signed), (b_signed), (clamp)>(a, b, sum)
#define __builtin_amdgcn_sdot4(a, b, sum, clamp) ::loom::detail::dot4<true, true, (clamp)>(a, b, sum)
#define __builtin_amdgcn_udot4(a, b, sum, clamp)                                                   \
  unsigned(::loom::detail::dot4<false, false, (clamp)>(a, b, sum))
#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(...) ::loom::detail::product<16, 16>(__VA_ARGS__)
#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w64(...) ::loom::detail::product<16, 16>(__VA_ARGS__)
#define __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(...) ::loom::detail::product<16, 16>(__VA_ARGS__)
#endif
