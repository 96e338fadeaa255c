// Atomic accesses. `Storage` is a pointer, or a view that is followed by its subscripts.
#pragma once
#include <loomcxx/view.h>

namespace loom::atomic {
enum class kind {
  xchgi, xchgf, addi, addf, subi, andi, ori, xori,
  minsi, maxsi, minui, maxui, minimumf, maximumf, minnumf, maxnumf,
};
} // namespace loom::atomic

namespace loom::view::atomic {
using loom::atomic::kind, loom::atomic::ordering, loom::atomic::scope;

template <ordering Ordering, scope Scope, class T>
[[loom::op("view.atomic.load")]] T load(const volatile T *source);
template <ordering Ordering, scope Scope, class Shape, class T, class... Subscripts>
[[loom::op("view.atomic.load")]] __remove_cv(T) load(type::view<Shape, T> source, Subscripts...);

template <ordering Ordering, scope Scope, class T, class Storage, class... Subscripts>
[[loom::op("view.atomic.store")]] void store(T value, Storage, Subscripts...);

// Returns the old value.
template <kind Kind, ordering Ordering, scope Scope, class T, class Storage, class... Subscripts>
[[loom::op("view.atomic.rmw")]] T rmw(T value, Storage, Subscripts...);

template <kind Kind, ordering Ordering, scope Scope, class T, class Storage, class... Subscripts>
[[loom::op("view.atomic.reduce")]] void reduce(T value, Storage, Subscripts...);

// Returns the old value.
template <ordering Success, ordering Failure, scope Scope, class T, class Storage, class... Subscripts>
[[loom::op("view.atomic.cmpxchg")]] T cmpxchg(T expected, T replacement, Storage, Subscripts...);

} // namespace loom::view::atomic
