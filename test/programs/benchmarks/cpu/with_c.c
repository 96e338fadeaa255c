// The kernels of kernels.loom beside the same computations in C, on one thread.
#include "kernels.h"

// The vectors fit in the second-level cache, so that the code is measured and not the memory.
enum { COUNT = 65531, ROWS = 256, SIDE = 256, ELEMENTS = 65536 };
// Of many short rounds, some run while nothing else disturbs the core.
enum { ROUNDS = 300 };

#include "timing.h"

static _Alignas(64) float x[ELEMENTS];
static _Alignas(64) _Float16 a[SIDE][SIDE], b[SIDE][SIDE];

static void loom_axpy(void) { check(axpy_launch(COUNT, COUNT, 0.5f, x, ours)); }
static void loom_row_sums(void) { check(row_sums_launch(ROWS, ROWS, x, ours)); }
static void loom_matmul(void) { check(matmul_launch(a, b, ours)); }

static void c_axpy(void) {
  for (int i = 0; i < COUNT; ++i)
    theirs[i] = fmaf(0.5f, x[i], theirs[i]);
}

// With leave to reassociate, as the kernel's tree does: without it the loop stays scalar.
static void c_row_sums(void) {
#pragma clang fp reassociate(on)
  for (int row = 0; row < ROWS; ++row) {
    float sum = 0;
    for (int i = 0; i < 256; ++i)
      sum += x[row * 256 + i];
    theirs[row] = sum;
  }
}

// The inner loop runs along rows, and so is vectorized.
static void c_matmul(void) {
  for (int i = 0; i < SIDE; ++i) {
    float *row = theirs + i * SIDE;
    for (int j = 0; j < SIDE; ++j)
      row[j] = 0;
    for (int k = 0; k < SIDE; ++k)
      for (int j = 0; j < SIDE; ++j)
        row[j] += (float)a[i][k] * (float)b[k][j];
  }
}

int main(void) {
  for (int i = 0; i < ELEMENTS; ++i) {
    x[i] = noise();
    a[i / SIDE][i % SIDE] = noise();
    b[i / SIDE][i % SIDE] = noise();
  }
  puts("| Kernel | Loom, µs | C, µs | Ratio |\n|---|--:|--:|--:|");
  compare("Elementwise", loom_axpy, c_axpy, 50);
  compare("Barrier reduction", loom_row_sums, c_row_sums, 20);
  compare("WMMA matmul", loom_matmul, c_matmul, 1);
}
