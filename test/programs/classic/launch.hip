// Imports the kernel of the file SOURCE as it stands. Only its launch attributes are replaced: the
// grid is the workload, so that the compiler knows as little of it as clang does.
#include "common.h"
#include <loomcxx/kernel.h>

template <unsigned Size> loom::kernel::configuration launch(unsigned x, unsigned y, unsigned z) {
  return {{x, y, z}, {Size, 1, 1}};
}

#undef KERNEL
#define KERNEL(size) extern "C" [[loom::kernel(launch<size>)]] void
#include SOURCE
