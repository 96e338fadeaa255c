#ifndef LOOM_CPU_ABI
#define LOOM_CPU_ABI

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Each function returns NULL, or why it failed. */

typedef struct {
  void *data;
  uint64_t length;
} loom_buffer;

/* Owns the buffers that host functions allocate. Start with {0}. */
typedef struct {
  void *blocks;
} loom_storage;

/* Bytes that last until the storage is released, aligned to 16. NULL if there is no memory. */
static inline void *loom_allocate(loom_storage *storage, size_t bytes) {
  char *block = bytes <= SIZE_MAX - 16 ? (char *)malloc(bytes + 16) : NULL;
  if (!block)
    return NULL;
  memcpy(block, &storage->blocks, sizeof storage->blocks);
  storage->blocks = block;
  return block + 16;
}

static inline void loom_release(loom_storage *storage) {
  while (storage->blocks) {
    void *block = storage->blocks;
    memcpy(&storage->blocks, block, sizeof storage->blocks);
    free(block);
  }
}

/* The workgroups of a launch, and the invocations of each. */
typedef struct {
  uint32_t counts[3], size[3];
} loom_grid;

static inline uint64_t loom_workgroups(const loom_grid *grid) {
  return (uint64_t)grid->counts[0] * grid->counts[1] * grid->counts[2];
}

/* `numbers` are the counts and the size, as a launch region gives them. */
static inline const char *loom_make_grid(const int64_t numbers[6], loom_grid *grid) {
  const int64_t limits[6] = {INT32_MAX, 65535, 65535, 1024, 1024, 1024};
  for (int axis = 0; axis < 6; ++axis)
    if (numbers[axis] < (axis < 3 ? 0 : 1) || numbers[axis] > limits[axis])
      return "the grid or the workgroup size is out of range";
  for (int axis = 0; axis < 3; ++axis) {
    grid->counts[axis] = (uint32_t)numbers[axis];
    grid->size[axis] = (uint32_t)numbers[3 + axis];
  }
  return numbers[3] * numbers[4] * numbers[5] > 1024 ? "the workgroup is too large" : NULL;
}

/* Runs the workgroups from `first` up to `end`. `scratch` is aligned to 256, and one thread's. */
typedef const char *loom_entry(const void *arguments, const loom_grid *grid, uint64_t first,
                               uint64_t end, void *scratch);

static inline const char *loom_run(loom_entry *entry, uint64_t scratch_bytes, const void *arguments,
                                   const loom_grid *grid, uint64_t first, uint64_t end) {
  char *memory = (char *)malloc(scratch_bytes + 255);
  if (!memory)
    return "there is no memory for the kernel's scratch";
  const char *failure = entry(arguments, grid, first, end, memory + (-(uintptr_t)memory & 255));
  free(memory);
  return failure;
}

#endif

/* Clang quotes a symbol for the assembler, and GCC passes it on as it is. */
#ifndef LOOM_SYMBOL
#ifdef __clang__
#define LOOM_SYMBOL(plain, quoted) __asm__(plain)
#else
#define LOOM_SYMBOL(plain, quoted) __asm__(quoted)
#endif
#endif

/* A header of an earlier release may have defined all of the above, and none of this. */
#ifndef LOOM_CPU_OBJECT
#define LOOM_CPU_OBJECT

/* The first member of each object that a `ref` or a `ptr` points to. */
typedef struct loom_object {
  uint64_t references;
  void (*destroy)(struct loom_object *);
} loom_object;

static inline void loom_object_retain(void *object) {
  if (object)
    __atomic_fetch_add(&((loom_object *)object)->references, 1, __ATOMIC_RELAXED);
}

static inline void loom_object_release(void *object) {
  loom_object *counted = (loom_object *)object;
  if (counted && __atomic_fetch_sub(&counted->references, 1, __ATOMIC_ACQ_REL) == 1)
    counted->destroy(counted);
}

#endif
