// Enough of HIP to run a generated kernel on the host. Each thread of a block is a coroutine.
#pragma once
#include <cstdio>
#include <cstdlib>
#include <ucontext.h>

#define __global__
#define __device__
#define __forceinline__ inline
#define __shared__ static

inline struct {
  unsigned x;
} threadIdx, blockIdx, blockDim;

namespace host {
constexpr unsigned MOST_THREADS = 64;
inline ucontext_t scheduler, threads[MOST_THREADS];
inline char stacks[MOST_THREADS][1 << 18];
inline unsigned finished;
inline void (*body)(char *);
inline char *memory;

// Reads `bytes` of memory from the standard input, and writes them out again after the launch.
inline void launch(void (*kernel)(char *), unsigned blocks, unsigned size, unsigned bytes) {
  body = kernel, memory = static_cast<char *>(std::malloc(bytes)), blockDim.x = size;
  if (std::fread(memory, 1, bytes, stdin) != bytes) std::abort();
  for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) {
    static bool is_done[MOST_THREADS];
    for (unsigned thread = 0; thread < size; ++thread) {
      ucontext_t &context = threads[thread];
      getcontext(&context);
      context.uc_stack = {stacks[thread], 0, sizeof stacks[thread]};
      context.uc_link = &scheduler;
      is_done[thread] = false;
      makecontext(&context, [] { body(memory), is_done[threadIdx.x] = true, ++finished; }, 0);
    }
    for (finished = 0; finished < size;)
      for (threadIdx.x = 0; threadIdx.x < size; ++threadIdx.x)
        if (!is_done[threadIdx.x]) swapcontext(&scheduler, &threads[threadIdx.x]);
  }
  std::fwrite(memory, 1, bytes, stdout);
  std::free(memory);
}
} // namespace host

inline void __syncthreads() { swapcontext(&host::threads[threadIdx.x], &host::scheduler); }

// All threads of the block make the call.
template <class T> T __shfl_xor(T value, int mask) {
  static T offered[host::MOST_THREADS];
  offered[threadIdx.x] = value;
  __syncthreads();
  value = offered[threadIdx.x ^ mask];
  __syncthreads();
  return value;
}

inline void atomicAdd(unsigned *address, unsigned value) { *address += value; }

struct any_pointer {
  void *address;
  template <class T> operator T *() const { return static_cast<T *>(address); }
};
