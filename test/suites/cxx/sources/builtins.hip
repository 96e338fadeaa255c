// AMD's builtins, in a file that Clang compiles too. Each lane reads 16 words of `in` for each
// operand, and writes one row of `out` for each word of each result.
#ifdef __GFX9__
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

// The factors are random bytes, or small whole numbers, whose sums are exact in any order.
#define A(T, N) lane.read<vector<T, N>>(0, row)
#define B(T, N) lane.read<vector<T, N>>(1, row)
#define C(T, N) lane.read<vector<T, N>>(2, lane.id)
#define SMALL(T, N, it) __builtin_convertvector(it(char, N) >> 5, vector<T, N>)
#define BF16(N, it) __builtin_convertvector(__builtin_bit_cast(vector<int, N>, SMALL(float, N, it)) >> 16, vector<short, N>)
#define LONG(it) __builtin_bit_cast(long, it(int, 2))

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
  lane.write(__builtin_amdgcn_wmma_f32_16x16x16_f16_w32(SMALL(half, 16, A), SMALL(half, 16, B), SMALL(float, 8, C)));
  lane.write(__builtin_amdgcn_wmma_f32_16x16x16_bf16_w32(BF16(16, A), BF16(16, B), SMALL(float, 8, C)));
  lane.write(__builtin_amdgcn_wmma_f16_16x16x16_f16_tied_w32(SMALL(half, 16, A), SMALL(half, 16, B), SMALL(half, 16, C), false));
  lane.write(__builtin_amdgcn_wmma_f16_16x16x16_f16_tied_w32(SMALL(half, 16, A), SMALL(half, 16, B), SMALL(half, 16, C), true));
  lane.write(__builtin_amdgcn_wmma_bf16_16x16x16_bf16_tied_w32(BF16(16, A), BF16(16, B), BF16(16, C), true));
  lane.write(__builtin_amdgcn_wmma_i32_16x16x16_iu8_w32(true, A(int, 4), false, B(int, 4), C(int, 8), false));
  lane.write(__builtin_amdgcn_wmma_i32_16x16x16_iu8_w32(false, A(int, 4), false, B(int, 4), C(int, 8) | 0x7ff00000, true));
  lane.write(__builtin_amdgcn_wmma_i32_16x16x16_iu4_w32(false, A(int, 2), true, B(int, 2), C(int, 8), false));
#elif defined(__GFX12__)
  lane.write(__builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(SMALL(half, 8, A), SMALL(half, 8, B), SMALL(float, 8, C)));
  lane.write(__builtin_amdgcn_wmma_f32_16x16x16_bf16_w32_gfx12(BF16(8, A), BF16(8, B), SMALL(float, 8, C)));
  lane.write(__builtin_amdgcn_wmma_f16_16x16x16_f16_w32_gfx12(SMALL(half, 8, A), SMALL(half, 8, B), SMALL(half, 8, C)));
  lane.write(__builtin_amdgcn_wmma_bf16_16x16x16_bf16_w32_gfx12(BF16(8, A), BF16(8, B), BF16(8, C)));
  lane.write(__builtin_amdgcn_wmma_i32_16x16x16_iu8_w32_gfx12(true, A(int, 2), false, B(int, 2), C(int, 8), false));
  lane.write(__builtin_amdgcn_wmma_i32_16x16x16_iu4_w32_gfx12(false, A(int, 2)[0], true, B(int, 2)[0], C(int, 8), false));
  lane.write(__builtin_amdgcn_wmma_i32_16x16x32_iu4_w32_gfx12(true, A(int, 2), true, B(int, 2), C(int, 8), true));
  lane.write(__builtin_amdgcn_wmma_f32_16x16x16_fp8_bf8_w32_gfx12((A(int, 2) & 0x8f8f8f8f) | 0x30303030,
                                                                  (B(int, 2) & 0x87878787) | 0x38383838, SMALL(float, 8, C)));
#else
  lane.write(__builtin_amdgcn_mfma_f32_16x16x4f32(SMALL(float, 2, A)[0], SMALL(float, 2, B)[0], SMALL(float, 4, C), 0, 0, 0));
  lane.write(__builtin_amdgcn_mfma_f32_32x32x2f32(SMALL(float, 2, A)[0], SMALL(float, 2, B)[0], SMALL(float, 16, C), 0, 0, 0));
  lane.write(__builtin_amdgcn_mfma_f32_16x16x16f16(SMALL(half, 4, A), SMALL(half, 4, B), SMALL(float, 4, C), 0, 0, 0));
  lane.write(__builtin_amdgcn_mfma_f32_32x32x8f16(SMALL(half, 4, A), SMALL(half, 4, B), SMALL(float, 16, C), 0, 0, 0));
  lane.write(__builtin_amdgcn_mfma_f32_16x16x16bf16_1k(BF16(4, A), BF16(4, B), SMALL(float, 4, C), 0, 0, 0));
  lane.write(__builtin_amdgcn_mfma_i32_16x16x32_i8(LONG(A), LONG(B), C(int, 4), 0, 0, 0));
  lane.write(__builtin_amdgcn_mfma_i32_32x32x16_i8(LONG(A), LONG(B), C(int, 16), 0, 0, 0));
#endif
}
