// Times each kernel of kernels.loom beside the same computation in C, on one thread, after checking
// that the two agree. The two take turns, and each gets its best round.
#include "kernels.h"

#include <math.h>
#include <stdio.h>
#include <time.h>

// The vectors fit in the second-level cache, so that the code is measured and not the memory.
enum { COUNT = 65531, ROWS = 256, SIDE = 256, ELEMENTS = 65536, ROUNDS = 15 };

static _Alignas(64) float x[ELEMENTS], ours[ELEMENTS], theirs[ELEMENTS];
static _Alignas(64) _Float16 a[SIDE][SIDE], b[SIDE][SIDE];

static void check(const char *fault) {
  if (fault) {
    fprintf(stderr, "%s\n", fault);
    exit(1);
  }
}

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

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1e6 + time.tv_nsec * 1e-3;
}

static double microseconds(void (*volatile work)(void), int calls) {
  double start = now();
  for (int call = 0; call < calls; ++call)
    work();
  return (now() - start) / calls;
}

static float noise(void) { return 2.0f * rand() / (float)RAND_MAX - 1; }

static void compare(const char *name, void (*loom)(void), void (*c)(void), int calls) {
  for (int i = 0; i < ELEMENTS; ++i)
    ours[i] = theirs[i] = noise();
  loom();
  c();
  for (int i = 0; i < ELEMENTS; ++i)
    if (!(fabsf(ours[i] - theirs[i]) <= 1e-4f))
      check("the kernel and the C disagree");
  double best_loom = INFINITY, best_c = INFINITY;
  for (int round = 0; round < ROUNDS; ++round) {
    best_loom = fmin(best_loom, microseconds(loom, calls));
    best_c = fmin(best_c, microseconds(c, calls));
  }
  printf("| %s | %.1f | %.1f | %.2f |\n", name, best_loom, best_c, best_loom / best_c);
}

int main(void) {
  for (int i = 0; i < ELEMENTS; ++i) {
    x[i] = noise();
    a[i / SIDE][i % SIDE] = noise();
    b[i / SIDE][i % SIDE] = noise();
  }
  puts("| Kernel | Loom, µs | C, µs | Ratio |\n|---|--:|--:|--:|");
  compare("Elementwise", loom_axpy, c_axpy, 500);
  compare("Barrier reduction", loom_row_sums, c_row_sums, 200);
  compare("WMMA matmul", loom_matmul, c_matmul, 5);
}
