#include "common.h"

KERNEL(256) transpose(unsigned rows, unsigned columns, const float *__restrict x, float *__restrict y) {
  SHARED float tile[32][33];
  unsigned lane = THREAD(x) % 32, band = THREAD(x) / 32;
  unsigned top = BLOCK(y) * 32, left = BLOCK(x) * 32;
#pragma unroll
  for (unsigned step = 0; step < 32; step += 8)
    tile[band + step][lane] = x[(top + band + step) * columns + left + lane];
  sync_threads();
#pragma unroll
  for (unsigned step = 0; step < 32; step += 8)
    y[(left + band + step) * rows + top + lane] = tile[lane][band + step];
}
