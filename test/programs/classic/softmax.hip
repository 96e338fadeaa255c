#include "common.h"

DEVICE float fast_exp(float x) { return __builtin_amdgcn_exp2f(x * 1.44269504f); }

KERNEL(256) softmax(unsigned count, const float *__restrict x, float *__restrict y) {
  SHARED float peaks[8], sums[8];
  x += BLOCK(x) * count, y += BLOCK(x) * count;
  float peak = -__builtin_inff(), sum = 0;
  for (unsigned i = THREAD(x); i < count; i += 256) peak = Max()(peak, x[i]);
  peak = block_reduce(peak, peaks, Max());
  for (unsigned i = THREAD(x); i < count; i += 256) sum += fast_exp(x[i] - peak);
  float scale = __builtin_amdgcn_rcpf(block_reduce(sum, sums, Add()));
  for (unsigned i = THREAD(x); i < count; i += 256) y[i] = fast_exp(x[i] - peak) * scale;
}
