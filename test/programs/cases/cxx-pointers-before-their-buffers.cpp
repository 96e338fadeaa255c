// Must hold: every kind of access, comparison and call takes a pointer below a kernel's parameter.
#include <algorithm>
#include <hip/hip_runtime.h>
#include <loomcxx/view.h>

extern "C" int load_in_loom(const int *address);
extern "C" const int *back_in_loom(const int *address);
extern "C" const int *moved(const int *address, int count) { return address + count; }

[[gnu::noinline]] static int sum(const int *first, const int *last) {
  int total = 0;
  while (first < last) total += *--last;
  return total;
}
[[gnu::noinline]] static long apart(const int *a, const int *b) { return a - b; }
[[gnu::noinline]] static int element(const int *before, int number) { return before[number]; }

struct Left { int left; };
struct Right { int right; };
struct Both : Left, Right {};

// `ramp[k]` is `k` from -256 to 255, `low` is `ramp - 128`, and `zeros` has as many elements.
// Each check sets a bit of `failed`.
extern "C" __global__ [[loom::workgroup_size(64), loom::workgroup_count(1)]]
void below(const int *ramp, const int *low, int *zeros, unsigned *failed) {
  const unsigned lane = threadIdx.x;
  const int k = ramp[-1 - int(lane)];
  unsigned bits = 0, bit = 1;
  auto check = [&](bool holds) { bits |= holds ? 0 : bit, bit <<= 1; };

  check(k == -1 - int(lane));
  check(ramp[-3] == -3 && k[ramp] == k);
  check(ramp[short(k)] == k && ramp[static_cast<signed char>(k)] == k && ramp[long(k)] == k);
  check(ramp[size_t(k)] == k && *(ramp + 5 + (size_t(k) - 5)) == k);
  check(*(ramp - lane) == -int(lane) && *(ramp - size_t(lane)) == -int(lane));
  check(*(ramp - static_cast<unsigned char>(200)) == -200);
  check(reinterpret_cast<const signed char *>(ramp)[4 * k] == k);
  check(reinterpret_cast<const int4 *>(ramp)[k].w == 4 * k + 3);
  check(static_cast<const Both *>(reinterpret_cast<const Right *>(ramp))->left == -1);

  const int *walker = ramp + 2;
  for (int step = 0; step > k; --step) walker -= 2;
  check(*walker-- == 2 * k + 2 && *walker == 2 * k + 1);
  check(ramp + k < ramp && ramp + k - ramp == k && ramp + k != nullptr);
  check(ramp + k == low + 128 + k && low - 1 < ramp + k && low + k - ramp == k - 128);
  check(apart(ramp + k, ramp) == k && apart(low - 3, ramp + k) == -131 - k);
  check(sum(ramp + k, ramp + k + 3) == 3 * k + 3);
  check(*moved(ramp, k) == k && moved(ramp + k, 7)[-9] == k - 2);
  check(*(lane & 1 ? ramp + k : low - 1) == (lane & 1 ? k : -129));
  check(&std::min(ramp[k], low[k]) == ramp + k - 128);
  check(load_in_loom(ramp + k) == k && load_in_loom(ramp - k) == -k && load_in_loom(ramp - 9) == -9);
  check(*back_in_loom(ramp + k) == k - 2 && back_in_loom(ramp + 1) == ramp - 1);
  check(loom::view::load(loom::buffer::view<2>(ramp + k), 1) == k + 1);

  __shared__ int tile[64];
  tile[lane] = k;
  __syncthreads();
  check(element(tile + k, -k) == -1 && element(tile - 1, lane + 1) == k);

  int *own = zeros + 4 * k;
  memcpy(own, ramp + k, 2 * sizeof(int));
  memset(own + 2, 0xff, sizeof(int));
  check(atomicAdd(own + 3, 5) == 0 && __atomic_load_n(own + 3, __ATOMIC_RELAXED) == 5);
  check(own[0] == k && own[1] == k + 1 && own[2] == -1);
  failed[lane] = bits;
}
