// The kernels of portable.loom, and axpy and row_sums of kernels.loom. OpenCL C 1.2 has no
// workgroup reduction, so one is a tree in local memory.

#define REDUCE(value, combine, width)                                                              \
  partial[item] = value;                                                                           \
  barrier(CLK_LOCAL_MEM_FENCE);                                                                    \
  for (size_t distance = width / 2; distance > 0; distance /= 2) {                                 \
    if (item < distance)                                                                           \
      partial[item] = combine(partial[item], partial[item + distance]);                            \
    barrier(CLK_LOCAL_MEM_FENCE);                                                                  \
  }

#define ADD(a, b) ((a) + (b))

kernel void axpy(int count, float a, global const float *x, global float *y) {
  size_t i = get_global_id(0);
  if (i < count)
    y[i] = fma(a, x[i], y[i]);
}

kernel void row_sums(global const float *x, global float *y) {
  local float partial[256];
  size_t item = get_local_id(0);
  REDUCE(x[get_global_id(0)], ADD, 256)
  if (item == 0)
    y[get_group_id(0)] = partial[0];
}

kernel void softmax(int count, global const float *x, global float *y) {
  local float partial[256];
  size_t item = get_local_id(0), start = get_group_id(0) * count;
  float most = -INFINITY, sum = 0;
  for (size_t i = item; i < count; i += 256)
    most = fmax(most, x[start + i]);
  REDUCE(most, fmax, 256)
  float peak = partial[0];
  barrier(CLK_LOCAL_MEM_FENCE);
  for (size_t i = item; i < count; i += 256)
    sum += y[start + i] = exp(x[start + i] - peak);
  REDUCE(sum, ADD, 256)
  float total = partial[0];
  for (size_t i = item; i < count; i += 256)
    y[start + i] /= total;
}

kernel void tiled_matmul(int n, global const float *a, global const float *b, global float *c) {
  local float a_tile[16][16], b_tile[16][16];
  size_t x = get_local_id(0), y = get_local_id(1), column = get_global_id(0), row = get_global_id(1);
  float sum = 0;
  for (size_t base = 0; base < n; base += 16) {
    a_tile[y][x] = a[row * n + base + x];
    b_tile[y][x] = b[(base + y) * n + column];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k < 16; ++k)
      sum = fma(a_tile[y][k], b_tile[k][x], sum);
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  c[row * n + column] = sum;
}

kernel void quantized_gemv(int blocks, global const char *codes, global const float *scales,
                           global const float *x, global float *y) {
  local float partial[32];
  size_t item = get_local_id(0), row = get_group_id(0);
  float sum = 0;
  for (size_t block = 0; block < blocks; ++block) {
    size_t at = row * blocks + block;
    sum = fma(codes[at * 32 + item] * scales[at], x[block * 32 + item], sum);
  }
  REDUCE(sum, ADD, 32)
  if (item == 0)
    y[row] = partial[0];
}
