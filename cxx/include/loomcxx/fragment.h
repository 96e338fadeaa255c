// Matrices that a subgroup holds together, each lane's share in a vector.
#pragma once
#include <loomcxx/vector.h>

namespace loom::vector {

namespace fragment {

using detail::role;

template <class Rows = int, class Columns = int> struct shape {
  Rows rows;
  Columns columns;
};

// Says what a vector is. One that has been in memory, as in an array, needs this again.
template <role Role, class Vector, class Shape = shape<>>
[[loom::op("vector.fragment")]] Vector attach(Vector, Shape);

template <role Role, class Result, class Vector, class Shape = shape<>>
[[loom::op("vector.fragment.repack")]] Result repack(Vector, Shape);

template <role Role, class Vector, class Extents, class T, class Shape = shape<>>
[[loom::op("vector.fragment.load")]] Vector load(type::view<Extents, T> source,
                                                 type::coordinates<Extents::rank> origin, Shape);

template <role Role, class Vector, class Extents, class T, class Shape = shape<>>
  requires(!__is_const(T))
[[loom::op("vector.fragment.store")]] void store(Vector, type::view<Extents, T> target,
                                                 type::coordinates<Extents::rank> origin, Shape);

} // namespace fragment

enum class mma_flags { none, saturate };

template <mma_flags = mma_flags::none, class Left, class Right, class Sums>
[[loom::op("vector.mma")]] Sums mma(Left, Right, Sums);

} // namespace loom::vector
