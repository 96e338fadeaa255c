// Times a Loom kernel beside another implementation, after checking that the two agree. The two
// take turns, and each gets its best round in CPU time.
#pragma once

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static void check(const char *failure) {
  if (failure) {
    fprintf(stderr, "%s\n", failure);
    exit(1);
  }
}

static float noise(void) { return 2.0f * rand() / (float)RAND_MAX - 1; }

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return time.tv_sec * 1e6 + time.tv_nsec * 1e-3;
}

static double microseconds(void (*volatile work)(void), int calls) {
  double start = now();
  for (int call = 0; call < calls; ++call)
    work();
  return (now() - start) / calls;
}

// The two write their results here. The including file defines the size, and ROUNDS.
static _Alignas(4096) float ours[ELEMENTS], theirs[ELEMENTS];

// Prints a row of a table, and returns the ratio of the times.
static double compare(const char *name, void (*loom)(void), void (*other)(void), int calls) {
  for (int i = 0; i < ELEMENTS; ++i)
    ours[i] = theirs[i] = noise();
  loom();
  other();
  for (int i = 0; i < ELEMENTS; ++i)
    if (!(fabsf(ours[i] - theirs[i]) <= 1e-5f + 1e-5f * fabsf(theirs[i])))
      check("the two disagree");
  double best_loom = INFINITY, best_other = INFINITY;
  for (int round = 0; round < ROUNDS; ++round) {
    best_loom = fmin(best_loom, microseconds(loom, calls));
    best_other = fmin(best_other, microseconds(other, calls));
  }
  printf("| %s | %.1f | %.1f | %.2f |\n", name, best_loom, best_other, best_loom / best_other);
  return best_loom / best_other;
}
