// Preloaded into the recent lavapipe, this makes it a device that keeps subnormals. A worker has the
// processor flush them at its first task, and unlocks a mutex before each later one. So there must be
// only one worker, whose first task is the probe that the runtime launches when it opens a device.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <xmmintrin.h>

enum { FLUSHES_RESULTS = 0x8000, FLUSHES_OPERANDS = 0x40 };

int pthread_mutex_unlock(pthread_mutex_t *mutex) {
  static int (*unlock)(pthread_mutex_t *);
  if (!unlock) unlock = dlsym(RTLD_NEXT, "pthread_mutex_unlock");
  _mm_setcsr(_mm_getcsr() & ~(FLUSHES_RESULTS | FLUSHES_OPERANDS));
  return unlock(mutex);
}
