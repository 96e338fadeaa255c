// Kernels on the `loomcxx` headers.
#include <loomcxx/fragment.h>
#include <loomcxx/kernel.h>
#include <loomcxx/math.h>
#include <loomcxx/numeric.h>
#include <loomcxx/target.h>
#include <loomcxx/template.h>

using namespace loom;
using type::dynamic;
template <class T, int N> using Vector = T __attribute__((ext_vector_type(N)));
#define ONE_GROUP(size) [[loom::kernel, loom::workgroup_size(size), loom::workgroup_count(1)]]

constexpr amdgpu::target rdna3{.kind = "gfx11-generic", .subgroup_size = 32};

// `b` is stored as [n][k].
ONE_GROUP(32) [[loom::target(rdna3)]] void product(const _Float16 *a, const _Float16 *b, float *c, unsigned k) {
  using namespace vector::fragment;
  assume(k <= 4096 && k % 16 == 0);
  auto left = buffer::view<16, dynamic>(a, {k});
  auto right = buffer::view<dynamic, 16>(b, {k}, encoding::layout::strided(1, k));
  auto sums = attach<role::init>(Vector<float, 8>{}, {16, 16});
  [[loom::pipeline(2)]] for (int at = 0; at < int(k); at += 16)
    sums = vector::mma(load<role::lhs, Vector<_Float16, 16>>(left, {0, at}, {16, 16}),
                       load<role::rhs, Vector<_Float16, 16>>(right, {at, 0}, shape{16, 16}), sums);
  store<role::result>(sums, buffer::view<16, 16>(c), {0, 0}, {16, 16});
}

ONE_GROUP(64) void collectives(const int *in, int *out) {
  using namespace kernel;
  unsigned i = workitem::id.x;
  int x = in[i];
  LOOM_WORKGROUP int staged[64];
  async::wait(async::group(async::copy(buffer::view<1>(in + i), buffer::view<1>(staged + i))));
  workgroup::barrier();
  auto [next, is_valid] = subgroup::shuffle_down(x, 1);
  auto rows = buffer::view<8, 64>(out);
  view::store(workgroup::reduce::maxsi(x), rows, 0, i);
  view::store(subgroup::scan::addi<scan_mode::exclusive>(x), rows, 1, i);
  view::store(is_valid ? next : -1, rows, 2, i);
  view::store(subgroup::broadcast(x, 3) + subgroup::id(), rows, 3, i);
  view::store(staged[63 - i], view::subview<2, dynamic>(rows, {3, 0}, {64}), 1, i);
  using enum atomic::ordering;
  view::atomic::reduce<atomic::kind::addi, relaxed, atomic::scope::device>(x, rows, 5, i % 2);
  view::atomic::cmpxchg<relaxed, relaxed, atomic::scope::device>(0, x, out + 6 * 64 + i);
  auto bytes = __builtin_bit_cast(Vector<signed char, 4>, x);
  auto weights = Vector<unsigned char, 4>{1, 2, 3, 200};
  view::store(vector::dot4i(bytes, weights, Vector<int, 1>{5})[0], rows, 7, i);
}

[[loom::config("numbers.scale")]] extern const float scale;
[[loom::config("numbers.steps")]] const int steps = 2;

LOOM_TEMPLATE_DECL("shift") float shift(float);
LOOM_TEMPLATE_DEF(shift) [[loom::priority(1)]] float shift_by_one(float x) { return x + 1; }
LOOM_TEMPLATE_DEF(shift) [[loom::priority(2)]] float shift_by_two(float x) { return x + 2; }

static kernel::configuration rows_of_32(unsigned count) { return {{(count + 31) / 32, 1, 1}, {32, 1, 1}}; }

[[loom::kernel(rows_of_32), loom::symbol("numbers.v1")]] void
numbers([[loom::assume_aligned(16)]] const float *in, type::float8_e4m3fn_t *small, float *out) {
  unsigned i = kernel::workitem::id.x;
  auto four = vector::load<Vector<float, 4>>(buffer::view<32, 4>(in), {i, 0});
  four = vector::select(four > 0, vector::sqrtf(vector::absf(four)), four);
  float sum = vector::reduce::addf(four, 0);
  [[loom::unroll(steps), loom::schedule("interleaved")]] for (int step = 0; step < 4; ++step) sum = shift(sum);
  small[i] = convert<type::float8_e4m3fn_t>(in[i] * 200);
  out[i] = scalar::approximate::exp2f(sum / 8) * scale;
  out[32 + i] = small[i];
}
