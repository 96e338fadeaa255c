// Kernels: their launch, their coordinates and their collectives. A collective needs the
// invocations of its scope to reach it together, and only a barrier orders memory.
#pragma once
#include <loomcxx/atomic.h>

#define LOOM_KERNEL [[loom::kernel]]
#define LOOM_DEVICE [[loom::device]]
#define LOOM_WORKGROUP [[loom::workgroup]]
#define LOOM_INLINE [[loom::inline]] inline
#define LOOM_FORCE_INLINE LOOM_INLINE

namespace loom {

struct uint3 {
  unsigned x, y, z;
};

// Promises comparisons of local integers, joined by `&&`. They are not evaluated.
[[loom::op("scalar.assume")]] void assume(bool condition);

namespace kernel {

// What the function of `[[loom::kernel(function)]]` returns.
struct configuration {
  uint3 workgroup_count, workgroup_size;
};
struct clustered_configuration {
  uint3 workgroup_count, workgroup_size, cluster_size;
};

enum class scan_mode { inclusive, exclusive };
enum class scan_direction { forward, reverse };

template <memory_space Space, atomic::scope Scope, atomic::ordering Ordering>
[[loom::op("kernel.barrier")]] void barrier();

#define LOOM_COLLECTIVE(level, kind)                                                               \
  namespace reduce {                                                                               \
  template <class T> [[loom::op("kernel." level ".reduce", #kind)]] T kind(T);                     \
  }                                                                                                \
  namespace scan {                                                                                 \
  template <scan_mode = scan_mode::inclusive, scan_direction = scan_direction::forward, class T>   \
  [[loom::op("kernel." level ".scan", #kind)]] T kind(T);                                          \
  }
#define LOOM_COLLECTIVES(level)                                                                    \
  LOOM_COLLECTIVE(level, addi) LOOM_COLLECTIVE(level, addf) LOOM_COLLECTIVE(level, muli)           \
  LOOM_COLLECTIVE(level, mulf) LOOM_COLLECTIVE(level, minsi) LOOM_COLLECTIVE(level, maxsi)         \
  LOOM_COLLECTIVE(level, minui) LOOM_COLLECTIVE(level, maxui) LOOM_COLLECTIVE(level, andi)         \
  LOOM_COLLECTIVE(level, ori) LOOM_COLLECTIVE(level, xori) LOOM_COLLECTIVE(level, minimumf)        \
  LOOM_COLLECTIVE(level, maximumf) LOOM_COLLECTIVE(level, minnumf) LOOM_COLLECTIVE(level, maxnumf) \
  namespace vote {                                                                                 \
  [[loom::op("kernel." level ".vote.any")]] bool any(bool);                                        \
  [[loom::op("kernel." level ".vote.all")]] bool all(bool);                                        \
  }

namespace workitem {
[[loom::op("kernel.workitem.id")]] extern const uint3 id;
}

namespace workgroup {
[[loom::op("kernel.workgroup.id")]] extern const uint3 id;
[[loom::op("kernel.workgroup.size")]] extern const uint3 size;
[[loom::op("kernel.workgroup.count")]] extern const uint3 count;
// Orders both workgroup and global memory.
inline void barrier() { __loom_synchronize(); }
LOOM_COLLECTIVES("workgroup")
} // namespace workgroup

namespace subgroup {

[[loom::op("kernel.subgroup.id")]] unsigned id();
[[loom::op("kernel.subgroup.count")]] unsigned count();
[[loom::op("kernel.subgroup.lane.id")]] unsigned lane_id();
[[loom::op("kernel.subgroup.size")]] unsigned size();
template <class Mask = unsigned long long> [[loom::op("kernel.subgroup.active.mask")]] Mask active_mask();
template <class T> [[loom::op("kernel.subgroup.broadcast")]] T broadcast(T value, unsigned lane);
template <class T> [[loom::op("kernel.subgroup.broadcast.first")]] T broadcast_first(T value);

// `value`, and `valid`: whether the lane that was read is active and within the width.
template <class T> using shuffle_result = detail::shuffled<T>;
#define LOOM_SHUFFLE(mode)                                                                         \
  template <class T>                                                                               \
  [[loom::op("kernel.subgroup.shuffle", #mode)]] shuffle_result<T> shuffle_##mode(T value, int lane, \
                                                                                  int width = size());
LOOM_SHUFFLE(xor) LOOM_SHUFFLE(up) LOOM_SHUFFLE(down) LOOM_SHUFFLE(index)

LOOM_COLLECTIVES("subgroup")
namespace vote {
template <class Mask = unsigned long long> [[loom::op("kernel.subgroup.vote.ballot")]] Mask ballot(bool);
}

} // namespace subgroup

#undef LOOM_SHUFFLE
#undef LOOM_COLLECTIVES
#undef LOOM_COLLECTIVE

namespace async {

class [[loom::type("kernel.async.token")]] token {};
class [[loom::type("kernel.async.group")]] group_token {};
enum class direction { global_to_workgroup, workgroup_to_global };

template <direction = direction::global_to_workgroup, class Source, class Target>
[[loom::op("kernel.async.copy", "cu", "regular")]] token copy(Source source, Target target);
// Each lane's view goes to its row of the target.
template <class Source, class Target>
[[loom::op("kernel.async.gather", "cu", "regular")]] token gather(Source source, Target target);
template <class... Tokens> [[loom::op("kernel.async.group")]] group_token group(Tokens...);
template <unsigned NewerGroups = 0> [[loom::op("kernel.async.wait")]] void wait(group_token);

} // namespace async
} // namespace kernel
} // namespace loom
