// The types that host code names outside of functions, so that it may share a file with kernels.
// They have no members and no values: a function that needs more is an error if a root reaches it.
#pragma once
#include <hip/hip_runtime.h>
#include <stdio.h>

#ifdef __cplusplus
#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>

namespace loom::detail {
// Its destructor makes the importer refuse it.
struct of_host {
  template <class... Arguments> of_host(Arguments &&...);
  template <class T> of_host(std::initializer_list<T>);
  ~of_host();
};
} // namespace loom::detail

namespace std {
#define LOOM_CLASS(name) struct name : loom::detail::of_host { using of_host::of_host; };
#define LOOM_TEMPLATE(name) template <class...> LOOM_CLASS(name)
LOOM_CLASS(string) LOOM_CLASS(string_view) LOOM_CLASS(mutex) LOOM_CLASS(recursive_mutex) LOOM_CLASS(once_flag)
LOOM_CLASS(condition_variable) LOOM_CLASS(thread) LOOM_CLASS(ostream) LOOM_CLASS(istream)
LOOM_CLASS(exception) LOOM_CLASS(runtime_error) LOOM_CLASS(mt19937)
LOOM_TEMPLATE(vector) LOOM_TEMPLATE(deque) LOOM_TEMPLATE(list) LOOM_TEMPLATE(map) LOOM_TEMPLATE(set)
LOOM_TEMPLATE(unordered_map) LOOM_TEMPLATE(unordered_set) LOOM_TEMPLATE(unique_ptr) LOOM_TEMPLATE(shared_ptr)
LOOM_TEMPLATE(atomic) LOOM_TEMPLATE(function) LOOM_TEMPLATE(unique_lock) LOOM_TEMPLATE(lock_guard)
#undef LOOM_TEMPLATE
#undef LOOM_CLASS
} // namespace std

namespace cooperative_groups {
struct grid_group {
  void sync() const;
};
__attribute__((unavailable("Loom has no cooperative launch, so one workgroup cannot wait for another")))
grid_group this_grid();
} // namespace cooperative_groups

typedef struct __loom_blas *hipblasHandle_t, *rocblas_handle;
enum hipblasStatus_t : int;
enum hipblasOperation_t : int;
enum hipblasDatatype_t : int;
enum hipblasComputeType_t : int;
#endif
