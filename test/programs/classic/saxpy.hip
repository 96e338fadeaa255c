#include "common.h"

KERNEL(256) saxpy(unsigned count, float a, const float4 *__restrict x, float4 *__restrict y) {
  unsigned i = BLOCK(x) * 256 + THREAD(x);
  if (i < count / 4) y[i] = a * x[i] + y[i];
}
