#include "common.h"

KERNEL(256) reduction(unsigned count, const float4 *__restrict x, float *__restrict sums) {
  SHARED float partial[8];
  const float4 *row = x + BLOCK(x) * (count / 4);
  float4 sum = 0;
  for (unsigned i = THREAD(x); i < count / 4; i += 256) sum += row[i];
  float total = block_reduce(sum.x + sum.y + sum.z + sum.w, partial, Add());
  if (THREAD(x) == 0) sums[BLOCK(x)] = total;
}
