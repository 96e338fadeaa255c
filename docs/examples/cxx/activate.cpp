#include <hip/hip_runtime.h>
#include <loomcxx/template.h>
#include "gain.h"

// A Loom template: the link chooses its provider.
LOOM_TEMPLATE_DECL("activation") float activation(float x);

template <int Items> __device__ void apply(const float *in, float *out, unsigned first) {
  [[loom::unroll]] for (int i = 0; i < Items; ++i)
    out[first + 64 * i] = activation(GAIN * in[first + 64 * i]);
}

__global__ [[loom::workgroup_size(64, 1, 1), loom::workgroup_count(8, 1, 1)]]
void activate([[loom::noalias]] const float *in, [[loom::noalias]] float *out) {
  apply<2>(in, out, blockIdx.x * 128 + threadIdx.x);
}
