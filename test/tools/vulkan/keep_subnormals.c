// Preloaded into the recent lavapipe, this makes it a device that keeps subnormals. Each of its workers has
// the processor flush them when it starts, and then unlocks a mutex before every task.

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
