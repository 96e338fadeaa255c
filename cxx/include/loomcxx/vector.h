// Ops on the vectors of `vector_size` and `ext_vector_type`.
#pragma once
#include <loomcxx/scalar.h>
#include <loomcxx/view.h>

namespace loom::vector {

// The lane-wise ops, such as `fmaf` and `minnumf`.
using namespace loom::scalar;

template <class Vector> using element = __remove_cvref(decltype(Vector{}[0]));

template <class Vector> [[loom::op("vector.splat")]] Vector splat(element<Vector>);
template <class Result, class Vector> [[loom::op("vector.slice")]] Result slice(Vector, long first);

// Consecutive elements of the last axis.
template <class Vector, class Shape, class T>
  requires(!__is_volatile(T))
[[loom::op("vector.load")]] Vector load(type::view<Shape, T> source, type::coordinates<Shape::rank> origin);
template <class Vector, class Shape, class T>
  requires(!__is_const(T) && !__is_volatile(T))
[[loom::op("vector.store")]] void store(Vector, type::view<Shape, T> target, type::coordinates<Shape::rank> origin);

// A lane is active if that of the mask, such as the result of a comparison, is not zero.
template <class Vector, class Shape, class T, class Mask>
[[loom::op("vector.load.mask")]] Vector load_mask(type::view<Shape, T> source,
                                                  type::coordinates<Shape::rank> origin, Mask, Vector otherwise);
template <class Vector, class Shape, class T, class Mask>
  requires(!__is_const(T))
[[loom::op("vector.store.mask")]] void store_mask(Vector, type::view<Shape, T> target,
                                                  type::coordinates<Shape::rank> origin, Mask);
template <class Mask, class Vector> [[loom::op("vector.select")]] Vector select(Mask, Vector yes, Vector no);

namespace reduce {
#define LOOM_REDUCTION(kind)                                                                       \
  template <class Vector> [[loom::op("vector.reduce", #kind)]] element<Vector> kind(Vector, element<Vector> start);
LOOM_REDUCTION(addi) LOOM_REDUCTION(addf) LOOM_REDUCTION(muli) LOOM_REDUCTION(mulf) LOOM_REDUCTION(minsi)
LOOM_REDUCTION(maxsi) LOOM_REDUCTION(minui) LOOM_REDUCTION(maxui) LOOM_REDUCTION(andi) LOOM_REDUCTION(ori)
LOOM_REDUCTION(xori) LOOM_REDUCTION(minimumf) LOOM_REDUCTION(maximumf) LOOM_REDUCTION(minnumf)
LOOM_REDUCTION(maxnumf)
#undef LOOM_REDUCTION
} // namespace reduce

template <class Vector, class T> [[loom::op("vector.dotf")]] T dotf(Vector, Vector, T start);
template <class Vector, class Sums> [[loom::op("vector.dot2f")]] Sums dot2f(Vector, Vector, Sums);

// The bytes are signed if their C++ type is.
template <class Left, class Right, class Sums,
          detail::dot_signs = detail::dot_signs(2 * __is_signed(element<Left>) + __is_signed(element<Right>))>
[[loom::op("vector.dot4i")]] Sums dot4i(Left, Right, Sums);

} // namespace loom::vector
