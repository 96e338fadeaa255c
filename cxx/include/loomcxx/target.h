// What `[[loom::target(object)]]` takes.
#pragma once

namespace loom::amdgpu {
struct target {
  // A processor or a family, such as "gfx942" or "gfx11-generic".
  const char *kind;
  // 0 is the processor's own.
  unsigned subgroup_size = 0;
};
} // namespace loom::amdgpu
