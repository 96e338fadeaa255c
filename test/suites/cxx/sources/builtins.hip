// AMD's builtins, in a file that Clang compiles too. Each lane reads 16 words of `in` for each
// operand, and writes one row of `out` for each word of each result.
#if defined(__GFX9__) || __AMDGCN_WAVEFRONT_SIZE__ == 64
#define LANES 64
#else
#define LANES 32
#endif
#ifdef __LOOM__
#define KERNEL [[loom::kernel, loom::workgroup_size(LANES), loom::workgroup_count(1)]] void
#else
#define KERNEL extern "C" __attribute__((global, amdgpu_flat_work_group_size(LANES, LANES))) void
#endif
#define DEVICE __attribute__((device, always_inline))

template <class T, int N> using vector = T __attribute__((ext_vector_type(N)));
using half = _Float16;

struct Lane {
  const unsigned *in;
  unsigned *out;
  unsigned id = __builtin_amdgcn_workitem_id_x();

  template <class T> DEVICE T read(int operand, unsigned lane) const {
    T value;
    __builtin_memcpy(&value, in + (operand * LANES + lane) * 16, sizeof value);
    return value;
  }
  template <class T> DEVICE void write(T value) {
    unsigned words[sizeof value / 4];
    __builtin_memcpy(words, &value, sizeof value);
    for (unsigned word : words) out[id] = word, out += LANES;
  }
};

KERNEL words(const unsigned *in, unsigned *out) {
  Lane lane{in, out};
  unsigned a = lane.read<unsigned>(0, lane.id), b = lane.read<unsigned>(1, lane.id), c = lane.read<unsigned>(2, lane.id);
  lane.write(__builtin_amdgcn_perm(a, b, c));
  lane.write(__builtin_amdgcn_perm(a, b, c & 0x0f0f0f0f));
  lane.write(__builtin_amdgcn_perm(a, b, c & 0x07070707));
  lane.write(__builtin_amdgcn_alignbit(a, b, c));
  lane.write(__builtin_amdgcn_alignbyte(a, b, c & 3));
  lane.write(__builtin_amdgcn_ubfe(a, b, c));
  lane.write(__builtin_amdgcn_sbfe(a, b, c));
  lane.write(__builtin_amdgcn_mbcnt_lo(a, b));
  lane.write(__builtin_amdgcn_mbcnt_hi(a, b));
  lane.write(__builtin_amdgcn_ds_bpermute(a & 0xfc, b));
  lane.write(__builtin_amdgcn_udot4(a, b, c, false));
  lane.write(__builtin_amdgcn_udot8(a, b, c, false));
#ifdef __GFX9__
  lane.write(__builtin_amdgcn_sdot4(a, b, c, false));
  lane.write(__builtin_amdgcn_sdot8(a, b, c, false));
#else
  lane.write(__builtin_amdgcn_sudot4(true, a, false, b, c, false));
  lane.write(__builtin_amdgcn_sudot8(false, a, true, b, c, false));
  lane.write(__builtin_amdgcn_permlane16(a, b, in[0], in[1], false, false));
  lane.write(__builtin_amdgcn_permlanex16(a, b, in[0], in[1], false, false));
#endif
}

KERNEL lanes(const unsigned *in, unsigned *out) {
  Lane lane{in, out};
  int a = lane.read<int>(0, lane.id), b = lane.read<int>(1, lane.id);
  lane.write(__builtin_amdgcn_wavefrontsize());
  lane.write(__builtin_amdgcn_workitem_id_y() + 2 * __builtin_amdgcn_workitem_id_z() + 4 * __builtin_amdgcn_workgroup_id_x() +
             8 * __builtin_amdgcn_workgroup_id_y() + 16 * __builtin_amdgcn_workgroup_id_z());
  lane.write(__builtin_amdgcn_workgroup_size_x() + 100 * __builtin_amdgcn_workgroup_size_y() +
             1000 * __builtin_amdgcn_workgroup_size_z());
  __builtin_amdgcn_iglp_opt(0), __builtin_amdgcn_sched_barrier(0), __builtin_amdgcn_sched_group_barrier(2, 1, 0);
  __builtin_amdgcn_s_setprio(1), __builtin_amdgcn_s_sleep(1), __builtin_amdgcn_wave_barrier();
  lane.write(__builtin_amdgcn_readlane(a, in[0] % LANES));
  int first = 0;
  if (b & 4) first = __builtin_amdgcn_readfirstlane(a);
  lane.write(first);
#if LANES == 32
  lane.write(__builtin_amdgcn_ballot_w32(a < b));
#else
  lane.write(__builtin_amdgcn_ballot_w64(a < b));
#endif
  lane.write(__builtin_amdgcn_update_dpp(a, b, 0x4e, 15, 15, false));
  lane.write(__builtin_amdgcn_update_dpp(a, b, 0x103, 15, 15, false));
  lane.write(__builtin_amdgcn_update_dpp(a, b, 0x115, 15, 15, true));
  lane.write(__builtin_amdgcn_update_dpp(a, b, 0x127, 9, 15, false));
  lane.write(__builtin_amdgcn_update_dpp(a, b, 0x140, 15, 6, true));
  lane.write(__builtin_amdgcn_update_dpp(a, b, 0x141, 15, 15, false));
  lane.write(__builtin_amdgcn_update_dpp(a, b, 0x159, 15, 15, false));
  lane.write(__builtin_amdgcn_mov_dpp(b, 0x111, 15, 15, true));
#ifdef __GFX9__
  lane.write(__builtin_amdgcn_sdot2(__builtin_bit_cast(vector<short, 2>, a), __builtin_bit_cast(vector<short, 2>, b), a, false));
  lane.write(__builtin_amdgcn_udot2(__builtin_bit_cast(vector<unsigned short, 2>, a),
                                    __builtin_bit_cast(vector<unsigned short, 2>, b), a, false));
#else
  lane.write(__builtin_amdgcn_update_dpp(a, b, 0x16b, 15, 15, false));
  lane.write(__builtin_amdgcn_permlane64(a));
#endif
  // A power of four, of which these are exact.
  float x = 1 << (a & 14);
  lane.write(__builtin_amdgcn_logf(x));
  lane.write(__builtin_amdgcn_exp2f(a & 15));
  lane.write(__builtin_amdgcn_sqrtf(x));
  lane.write(__builtin_amdgcn_rsqf(x));
  lane.write(__builtin_amdgcn_rcpf(x));
}

// The factors are random bytes, or small whole numbers, whose sums are exact in any order.
#define A(T, N) lane.read<vector<T, N>>(0, row)
#define B(T, N) lane.read<vector<T, N>>(1, row)
#define C(T, N) lane.read<vector<T, N>>(2, lane.id)
#define SMALL(T, N, it) __builtin_convertvector(it(char, N) >> 5, vector<T, N>)
#define BF16(N, it) __builtin_convertvector(__builtin_bit_cast(vector<int, N>, SMALL(float, N, it)) >> 16, vector<short, N>)
#define LONG(it) __builtin_bit_cast(long, it(int, 2))
#define WORDS(it) __builtin_bit_cast(vector<unsigned, SUMS>, it)
#define FP8(it) ((BYTES(it) & 0x8f8f8f8f) | 0x30303030)
#define BF8(it) ((BYTES(it) & 0x87878787) | 0x38383838)
#define SUMS (256 / LANES)
#if LANES == 32
#define BYTES(it) it(int, 2)
#else
#define BYTES(it) it(int, 2)[0]
#endif

#define JOIN(name, lanes, suffix) __builtin_amdgcn_wmma_##name##_w##lanes##suffix
#define NAME(name, lanes, suffix) JOIN(name, lanes, suffix)
#ifdef __GFX12__
#define WMMA(name) NAME(name, LANES, _gfx12)
#else
#define WMMA(name) NAME(name, LANES, )
#endif

KERNEL products(const unsigned *in, unsigned *out) {
  Lane lane{in, out};
#ifdef __GFX11__
  unsigned row = lane.id % 16;
#else
  unsigned row = lane.id;
#endif
  float sum = SMALL(float, 2, C)[0];
  lane.write(__builtin_amdgcn_fdot2(SMALL(half, 2, A), SMALL(half, 2, B), sum, false));
  asm volatile("v_dot2_f32_f16 %0, %1, %2, %0" : "+v"(sum) : "v"(SMALL(half, 2, B)), "v"(SMALL(half, 2, C)));
  lane.write(sum);
#if defined(__GFX11__)
  lane.write(__builtin_amdgcn_fdot2_f32_bf16(BF16(2, A), BF16(2, B), sum, false));
  lane.write(WMMA(f32_16x16x16_f16)(SMALL(half, 16, A), SMALL(half, 16, B), SMALL(float, SUMS, C)));
  lane.write(WMMA(f32_16x16x16_bf16)(BF16(16, A), BF16(16, B), SMALL(float, SUMS, C)));
  lane.write(WMMA(f16_16x16x16_f16_tied)(SMALL(half, 16, A), SMALL(half, 16, B), SMALL(half, 2 * SUMS, C), false));
  lane.write(WMMA(f16_16x16x16_f16_tied)(SMALL(half, 16, A), SMALL(half, 16, B), SMALL(half, 2 * SUMS, C), true));
  lane.write(WMMA(bf16_16x16x16_bf16_tied)(BF16(16, A), BF16(16, B), BF16(2 * SUMS, C), true));
  // These leave the other half of each register undefined.
  lane.write(WORDS(WMMA(f16_16x16x16_f16)(SMALL(half, 16, A), SMALL(half, 16, B), SMALL(half, 2 * SUMS, C), true)) >> 16);
  lane.write(WORDS(WMMA(bf16_16x16x16_bf16)(BF16(16, A), BF16(16, B), BF16(2 * SUMS, C), false)) << 16);
  lane.write(WMMA(i32_16x16x16_iu8)(true, A(int, 4), false, B(int, 4), C(int, SUMS), false));
  lane.write(WMMA(i32_16x16x16_iu8)(false, A(int, 4), false, B(int, 4), C(int, SUMS) | 0x7ff00000, true));
  lane.write(WMMA(i32_16x16x16_iu4)(false, A(int, 2), true, B(int, 2), C(int, SUMS), false));
#elif defined(__GFX12__)
  lane.write(WMMA(f32_16x16x16_f16)(SMALL(half, SUMS, A), SMALL(half, SUMS, B), SMALL(float, SUMS, C)));
  lane.write(WMMA(f32_16x16x16_bf16)(BF16(SUMS, A), BF16(SUMS, B), SMALL(float, SUMS, C)));
  lane.write(WMMA(f16_16x16x16_f16)(SMALL(half, SUMS, A), SMALL(half, SUMS, B), SMALL(half, SUMS, C)));
  lane.write(WMMA(bf16_16x16x16_bf16)(BF16(SUMS, A), BF16(SUMS, B), BF16(SUMS, C)));
  lane.write(WMMA(i32_16x16x16_iu8)(true, BYTES(A), false, BYTES(B), C(int, SUMS), false));
  lane.write(WMMA(i32_16x16x32_iu4)(true, BYTES(A), true, BYTES(B), C(int, SUMS), true));
#if LANES == 32
  lane.write(WMMA(i32_16x16x16_iu4)(false, A(int, 2)[0], true, B(int, 2)[0], C(int, 8), false));
#endif
  lane.write(WMMA(f32_16x16x16_fp8_fp8)(FP8(A), FP8(B), SMALL(float, SUMS, C)));
  lane.write(WMMA(f32_16x16x16_fp8_bf8)(FP8(A), BF8(B), SMALL(float, SUMS, C)));
  lane.write(WMMA(f32_16x16x16_bf8_fp8)(BF8(A), FP8(B), SMALL(float, SUMS, C)));
  lane.write(WMMA(f32_16x16x16_bf8_bf8)(BF8(A), BF8(B), SMALL(float, SUMS, C)));
#else
  lane.write(__builtin_amdgcn_mfma_f32_16x16x4f32(SMALL(float, 2, A)[0], SMALL(float, 2, B)[0], SMALL(float, 4, C), 0, 0, 0));
  lane.write(__builtin_amdgcn_mfma_f32_32x32x2f32(SMALL(float, 2, A)[0], SMALL(float, 2, B)[0], SMALL(float, 16, C), 0, 0, 0));
  lane.write(__builtin_amdgcn_mfma_f32_16x16x16f16(SMALL(half, 4, A), SMALL(half, 4, B), SMALL(float, 4, C), 0, 0, 0));
  lane.write(__builtin_amdgcn_mfma_f32_32x32x8f16(SMALL(half, 4, A), SMALL(half, 4, B), SMALL(float, 16, C), 0, 0, 0));
  lane.write(__builtin_amdgcn_mfma_f32_16x16x16bf16_1k(BF16(4, A), BF16(4, B), SMALL(float, 4, C), 0, 0, 0));
  lane.write(__builtin_amdgcn_mfma_f32_32x32x8bf16_1k(BF16(4, A), BF16(4, B), SMALL(float, 16, C), 0, 0, 0));
  lane.write(__builtin_amdgcn_mfma_i32_16x16x32_i8(LONG(A), LONG(B), C(int, 4), 0, 0, 0));
  lane.write(__builtin_amdgcn_mfma_i32_32x32x16_i8(LONG(A), LONG(B), C(int, 16), 0, 0, 0));
#endif
}
