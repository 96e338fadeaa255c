// Views: typed windows on storage, with extents and a layout.
#pragma once
#include <loomcxx/buffer.h>

namespace loom::type {

using size_type = __SIZE_TYPE__;
// An extent that is given when the view is made.
inline constexpr size_type dynamic = ~size_type(0);

template <size_type... Extents> struct shape {
  static constexpr size_type rank = sizeof...(Extents);
};
template <class Shape, class T> class [[loom::type("view")]] view {
  T *data;
};
template <size_type Rank> class [[loom::type("encoding")]] layout {
  size_type strides;
};

// Any integer, so that braces around subscripts narrow nothing.
struct coordinate {
  long value;
  template <class T> constexpr coordinate(T value) : value(long(value)) {}
};
template <size_type Count> struct coordinates {
  coordinate values[Count];
};
template <> struct coordinates<0> {};
// One value for each dynamic extent.
template <size_type... Extents>
using dimensions = coordinates<(size_type(0) + ... + (Extents == dynamic))>;

} // namespace loom::type

namespace loom::encoding::layout {
template <type::size_type Rank = 2> [[loom::op("encoding.layout.dense")]] type::layout<Rank> dense();
// The strides count elements.
template <class... Strides>
[[loom::op("encoding.layout.strided")]] type::layout<sizeof...(Strides)> strided(Strides...);
} // namespace loom::encoding::layout

namespace loom::buffer {
template <type::size_type... Extents, class T>
[[loom::op("buffer.view")]] type::view<type::shape<Extents...>, T>
view(T *data, type::dimensions<Extents...> extents = {},
     type::layout<sizeof...(Extents)> layout = encoding::layout::dense<sizeof...(Extents)>());
} // namespace loom::buffer

namespace loom::view {

template <type::size_type... Extents, class Shape, class T>
  requires(sizeof...(Extents) == Shape::rank)
[[loom::op("view.subview")]] type::view<type::shape<Extents...>, T>
subview(type::view<Shape, T> source, type::coordinates<Shape::rank> origin,
        type::dimensions<Extents...> extents = {});

template <class Shape, class T, class... Subscripts>
  requires(sizeof...(Subscripts) == Shape::rank && !__is_volatile(T))
[[loom::op("view.load")]] __remove_cv(T) load(type::view<Shape, T> source, Subscripts...);
template <class Shape, class T, class... Subscripts>
  requires(sizeof...(Subscripts) == Shape::rank && __is_volatile(T))
[[loom::op("view.load", "volatile")]] __remove_cv(T) load(type::view<Shape, T> source, Subscripts...);

template <class Shape, class T, class... Subscripts>
  requires(sizeof...(Subscripts) == Shape::rank && !__is_const(T) && !__is_volatile(T))
[[loom::op("view.store")]] void store(__remove_cv(T) value, type::view<Shape, T> target, Subscripts...);
template <class Shape, class T, class... Subscripts>
  requires(sizeof...(Subscripts) == Shape::rank && !__is_const(T) && __is_volatile(T))
[[loom::op("view.store", "volatile")]] void store(__remove_cv(T) value, type::view<Shape, T> target,
                                                  Subscripts...);

} // namespace loom::view
