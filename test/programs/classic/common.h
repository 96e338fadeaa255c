// What the HIP kernels would take from ROCm's headers, written with clang's builtins.
#pragma once

#define KERNEL(size) extern "C" __attribute__((global, amdgpu_flat_work_group_size(size, size))) void
#define DEVICE static inline __attribute__((device, always_inline))
#define SHARED __attribute__((shared))
#define THREAD(axis) __builtin_amdgcn_workitem_id_##axis()
#define BLOCK(axis) __builtin_amdgcn_workgroup_id_##axis()

template <class T, int N> using Vector = T __attribute__((ext_vector_type(N)));
using float4 = Vector<float, 4>;

DEVICE void sync_threads() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup", "local");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup", "local");
}

// The value of lane `this ^ MASK`, through DPP as rocPRIM does it.
template <int MASK> DEVICE float exchange(float x) {
  int bits = __builtin_bit_cast(int, x);
  if constexpr (MASK == 16)
    bits = __builtin_amdgcn_permlanex16(bits, bits, 0x76543210, 0xfedcba98, true, false);
  else
    bits = __builtin_amdgcn_update_dpp(0, bits, 0x160 | MASK, 15, 15, true);
  return __builtin_bit_cast(float, bits);
}

template <int LANES = 32, class Combine> DEVICE float wave_reduce(float x, Combine combine) {
  if constexpr (LANES == 1) return x;
  else return wave_reduce<LANES / 2>(combine(x, exchange<LANES / 2>(x)), combine);
}

// Over 256 threads. Each call needs `partial` for itself.
template <class Combine> DEVICE float block_reduce(float x, float *partial, Combine combine) {
  x = wave_reduce(x, combine);
  if (THREAD(x) % 32 == 0) partial[THREAD(x) / 32] = x;
  sync_threads();
  return wave_reduce<8>(partial[THREAD(x) % 8], combine);
}

struct Add {
  __attribute__((device)) float operator()(float a, float b) const { return a + b; }
};
struct Max {
  __attribute__((device)) float operator()(float a, float b) const { return __builtin_fmaxf(a, b); }
};
