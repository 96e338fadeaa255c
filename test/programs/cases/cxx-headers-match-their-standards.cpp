// Must hold: the built-in headers have the types and the results that the standard and HIP give.
#include <algorithm>
#include <cmath>
#include <hip/hip_fp16.h>
#include <limits>
#include <type_traits>
#include <utility>

#define HAS_TYPE(T, ...) static_assert(std::is_same_v<decltype(__VA_ARGS__), T>)
HAS_TYPE(const int &, std::min(1, 2));
HAS_TYPE(const int &, std::clamp(1, 2, 3));
HAS_TYPE(int &&, std::forward<int>(1));
HAS_TYPE(const char *, std::make_pair("a", 1).first);
HAS_TYPE(double, std::fma(1.0f, 2, 3.0f));
HAS_TYPE(double, std::ldexp(1, 2));
HAS_TYPE(long, std::labs(1));
HAS_TYPE(unsigned char, min(uchar(1), uchar(2)));
HAS_TYPE(unsigned, max(1, 2u));
HAS_TYPE(int, __any(1));
HAS_TYPE(int, __shfl_xor(short(1), 1));
static_assert(std::numeric_limits<const float>::max() > 1e38f);
static_assert(std::is_same_v<std::type_identity_t<int &>, int &>);

// `numbers[k]` is `k`. Each check sets a bit of `failed`.
extern "C" __global__ [[loom::workgroup_size(64), loom::workgroup_count(1)]]
void headers(const int *numbers, unsigned *failed) {
  const int k = numbers[threadIdx.x], zero = numbers[0];
  const float nan = float(zero) / float(zero);
  unsigned bits = 0, bit = 1;
  auto check = [&](bool holds) { bits |= holds ? 0 : bit, bit <<= 1; };

  int a = k, b = 31, low = 10, high = 20;
  check(&std::min(a, b) == (k <= 31 ? &a : &b) && &std::max(a, b) == (k >= 31 ? &a : &b));
  const int &clamped = std::clamp(a, low, high);
  a += 100, low = -1, high = -2;
  check(clamped == (k < 10 ? -1 : k > 20 ? -2 : k + 100));
  check(isnan(std::max(nan, 1.0f)) && std::max(1.0f, nan) == 1);
  {
    using namespace std;
    check(max(nan, 1.0f) == 1 && min(nan, 1.0f) == 1);
  }
  check(pow(float(zero - 1), 16777217 + zero) == -1);
  check(std::fma(k + 16777217, 1, 0) == k + 16777217 && std::ldexp(k + 16777217, 1) == 2 * k + 33554434);
  check(!std::isnan(k) && std::isfinite(k) && std::signbit(-k) == (k > 0));
  check(isnan(__saturatef(nan)) && __saturatef(k - 1.5f) == (k < 2 ? 0 : k > 2 ? 1 : 0.5f));
  check(__hne(__float2half(nan), __float2half(nan)) && !__hne(__half(k), __half(k)));
  check(__ballot((k + 1l) << 32) == 0 && __any(zero + 0.5f) == 0 && __all(k + 2) == 1);
  const int2 wrapped = make_int2(2147483647 - k, k) + make_int2(100, 1);
  check(wrapped.x < 0 && wrapped.y == k + 1);

  __shared__ std::pair<int, int> pairs[64];
  std::pair<int, int> blank;
  pairs[k] = {blank.first, k};
  __syncthreads();
  check(pairs[63 - k].first == 0 && pairs[63 - k].second == 63 - k);
  failed[threadIdx.x] = bits;
}
