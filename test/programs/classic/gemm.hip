#include "common.h"

using Chunk = Vector<_Float16, 8>;
using Factor = Vector<_Float16, 16>;

DEVICE Factor factor(const Chunk *at) {
  return __builtin_shufflevector(at[0], at[1], 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
}

KERNEL(128) gemm(unsigned n, unsigned k, const Chunk *__restrict a, const Chunk *__restrict b, float *__restrict c) {
  SHARED Chunk left[64][5], right[64][5];
  unsigned line = THREAD(x) / 2, chunk = THREAD(x) % 2 * 2, wave = THREAD(x) / 32, lane = THREAD(x) % 16;
  unsigned top = wave / 2 * 32, side = wave % 2 * 32;
  a += (BLOCK(y) * 64 + line) * (k / 8) + chunk;
  b += (BLOCK(x) * 64 + line) * (k / 8) + chunk;
  Vector<float, 8> sums[2][2] = {};
  for (unsigned at = 0; at < k / 8; at += 4) {
    left[line][chunk] = a[at], left[line][chunk + 1] = a[at + 1];
    right[line][chunk] = b[at], right[line][chunk + 1] = b[at + 1];
    sync_threads();
#pragma unroll
    for (int half = 0; half < 4; half += 2)
#pragma unroll
      for (int i = 0; i < 2; ++i)
#pragma unroll
        for (int j = 0; j < 2; ++j)
          sums[i][j] = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(
              factor(&left[top + 16 * i + lane][half]), factor(&right[side + 16 * j + lane][half]), sums[i][j]);
    sync_threads();
  }
  c += (BLOCK(y) * 64 + top + THREAD(x) / 16 % 2) * n + BLOCK(x) * 64 + side + lane;
#pragma unroll
  for (unsigned i = 0; i < 2; ++i)
#pragma unroll
    for (unsigned e = 0; e < 8; ++e) {
      float *row = c + (16 * i + 2 * e) * n;
      row[0] = sums[i][0][e], row[16] = sums[i][1][e];
    }
}
