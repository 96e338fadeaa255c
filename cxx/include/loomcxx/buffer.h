// Storage: allocations, promises about pointers, and fences.
#pragma once

namespace loom {

namespace type {
// A whole Loom `buffer`, to hand to a Loom function. A pointer is a buffer and an offset.
template <class T> class [[loom::type("buffer")]] buffer {
  T *data;
};
} // namespace type

namespace atomic {
enum class ordering { relaxed, acquire, release, acq_rel, seq_cst };
enum class scope { thread, subgroup, workgroup, device, system };
} // namespace atomic

enum class memory_space { global = 1, workgroup, private_, constant, host, descriptor, generic };

namespace buffer {

template <class T, memory_space Space, __SIZE_TYPE__ Alignment = alignof(T)>
[[loom::op("buffer.alloca")]] T *alloca(__SIZE_TYPE__ count);

// The first element of a whole buffer.
template <class T> [[loom::op("buffer.duplicate")]] T *data(type::buffer<T> whole);

template <atomic::ordering Ordering, atomic::scope Scope> [[loom::op("buffer.fence")]] void fence();

// Each speaks of the buffer that the pointer leads into.
namespace assume {
template <__SIZE_TYPE__ Alignment, class T> [[loom::op("buffer.assume.alignment")]] T *alignment(T *);
template <loom::memory_space Space, class T>
[[loom::op("buffer.assume.memory_space")]] T *memory_space(T *);
} // namespace assume

} // namespace buffer
} // namespace loom
