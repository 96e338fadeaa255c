#include <hip/hip_runtime.h>
#include <vector>

struct Terms { float factor, sum; };

template <int Items> static __global__ void scale(float *x, const Terms terms) {
  for (int i = 0; i < Items; ++i) {
    float &it = x[(blockIdx.x * blockDim.x + threadIdx.x) * Items + i];
    it = it * terms.factor + terms.sum;
  }
}

void scale_all(const std::vector<float *> &rows, int columns, hipStream_t stream) {
  for (float *row : rows) scale<2><<<columns / 128, 64, 0, stream>>>(row, {3, 1});
}
