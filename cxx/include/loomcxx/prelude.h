// Comes before every unit: the AMDGPU builtins of Clang that have a meaning in Loom.
#pragma once
#pragma clang system_header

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

// Hints on timing, which change no result. Loom schedules for itself.
static inline void __builtin_amdgcn_sched_barrier(int) {}
static inline void __builtin_amdgcn_sched_group_barrier(int, int, int) {}
static inline void __builtin_amdgcn_iglp_opt(int) {}
static inline void __builtin_amdgcn_s_setprio(short) {}
static inline void __builtin_amdgcn_s_sleep(int) {}

typedef char __loom_bytes4 __attribute__((ext_vector_type(4)));
typedef char __loom_bytes8 __attribute__((ext_vector_type(8)));
[[loom::op("vector.table.lookup")]] __loom_bytes4 __loom_look_up(__loom_bytes8 table, __loom_bytes4 picks);
static inline unsigned __loom_pick_bytes(unsigned high, unsigned low, unsigned picks) {
  __loom_bytes8 table = __builtin_bit_cast(__loom_bytes8, (unsigned long)high << 32 | low);
  return __builtin_bit_cast(unsigned, __loom_look_up(table, __builtin_bit_cast(__loom_bytes4, picks & 0x07070707)));
}
// All ones in each byte of `bytes` that is not zero. The lowest bit of each must be clear.
static inline unsigned __loom_byte_mask(unsigned bytes) { return ((bytes >> 1) + 0x7f7f7f7f >> 7 & 0x01010101) * 0xff; }
// A byte of `picks` names one of the eight bytes (0 to 7), spreads the sign of one of their halves
// (8 to 11), or gives 0 (12) or all ones. Only the first case is left where no pick can exceed 7.
static inline unsigned __builtin_amdgcn_perm(unsigned high, unsigned low, unsigned picks) {
  unsigned signs = __loom_byte_mask(__loom_pick_bytes(high, low, 0x07050301) & 0x80808080);
  unsigned special = __loom_pick_bytes(0xffffff00, signs, picks) | __loom_byte_mask(picks & 0xf0f0f0f0);
  unsigned is_special = __loom_byte_mask(picks & 0xf8f8f8f8);
  return (__loom_pick_bytes(high, low, picks) & ~is_special) | (special & is_special);
}
static inline unsigned __builtin_amdgcn_alignbit(unsigned high, unsigned low, unsigned bits) {
  return ((unsigned long)high << 32 | low) >> (bits & 31);
}
static inline unsigned __builtin_amdgcn_alignbyte(unsigned high, unsigned low, unsigned bytes) {
  return __builtin_amdgcn_alignbit(high, low, bytes * 8);
}
static inline unsigned __builtin_amdgcn_ubfe(unsigned word, unsigned first, unsigned count) {
  return word >> (first & 31) & (1u << (count & 31)) - 1;
}
static inline unsigned __builtin_amdgcn_sbfe(unsigned word, unsigned first, unsigned count) {
  unsigned end = 1u << (count & 31), field = (int)word >> (first & 31) & end - 1;
  return (field ^ end >> 1) - (end >> 1);
}

[[loom::op("kernel.subgroup.lane.id")]] unsigned __loom_lane();
static inline unsigned __builtin_amdgcn_mbcnt_lo(unsigned mask, unsigned sum) {
  return sum + __builtin_popcount(mask & (1ul << __loom_lane()) - 1);
}
static inline unsigned __builtin_amdgcn_mbcnt_hi(unsigned mask, unsigned sum) {
  return sum + __builtin_popcount(mask & (1ul << __loom_lane()) - 1 >> 32);
}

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

template <class T>
T __builtin_amdgcn_permlane16(T old, T value, unsigned low, unsigned high, bool reads_inactive, bool gives_zero) {
  using namespace loom::detail;
  unsigned lane = lane_id();
  auto read = shuffle<shuffle_mode::index>(value, (lane & 8 ? high : low) >> lane % 8 * 4 & 15, 16);
  return reads_inactive || read.valid ? read.value : gives_zero ? T() : old;
}
// In a wave32 it does nothing.
template <class T> T __builtin_amdgcn_permlane64(T value) {
  unsigned lanes = __builtin_amdgcn_wavefrontsize();
  return loom::detail::shuffle_xor(value, lanes & 64 ? 32 : 0, lanes).value;
}
// An inactive lane is read as 0. On gfx10 and gfx11, a lane of a wave64 reaches only its own half.
inline int __builtin_amdgcn_ds_bpermute(int address, int value) {
  using namespace loom::detail;
  unsigned lanes = __LOOM_PERMUTED_LANES__ == 32 ? 32 : __builtin_amdgcn_wavefrontsize();
  auto read = shuffle<shuffle_mode::index>(value, address >> 2 & lanes - 1, lanes);
  return read.valid ? read.value : 0;
}

#define __builtin_amdgcn_update_dpp(old, value, control, rows, banks, zero)                        \
  ::loom::detail::dpp<(control), (rows), (banks), (zero)>(old, value)
#define __builtin_amdgcn_mov_dpp(value, control, rows, banks, zero)                                \
  ::loom::detail::dpp<(control), (rows), (banks), (zero)>(0, value)

#include <loomcxx/products.h>
#endif
