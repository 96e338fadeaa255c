#include "common.h"

using Block = Vector<int, 8>;

KERNEL(128) gemv(unsigned blocks, const Block *__restrict weights, const _Float16 *__restrict scales,
                    const Block *__restrict x, float *__restrict y) {
  unsigned row = BLOCK(x) * 4 + THREAD(x) / 32, lane = THREAD(x) % 32;
  float sum = 0;
  for (unsigned block = lane; block < blocks; block += 32) {
    Block codes = weights[row * blocks + block], inputs = x[block];
    int dot = 0;
#pragma unroll
    for (int i = 0; i < 8; ++i) dot = __builtin_amdgcn_sudot4(true, codes[i], true, inputs[i], dot, false);
    sum += (float)dot * (float)scales[row * blocks + block];
  }
  sum = wave_reduce(sum, Add());
  if (lane == 0) y[row] = sum;
}
