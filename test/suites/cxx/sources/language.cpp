// Each case is a function of eight words, which is compared with what Clang makes of it.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <limits>
#include <type_traits>
#include <utility>

#define CASE(name) static unsigned long name(const unsigned *in)

template <class F> static unsigned twice(F f, unsigned x) { return f(f(x)); }
CASE(lambdas) {
  unsigned calls = 0, base = in[0];
  auto add = [&calls, base](unsigned x) { return ++calls, x + base; };
  auto count = [n = in[1]](auto step) mutable { return n += step; };
  base = 5;
  for (unsigned i = 0; i < in[2] % 4; ++i) count(twice(add, i));
  auto nested = [&] { return [&] { return calls * base; }(); };
  unsigned total = count(1);
  return total + 1000ul * nested();
}

struct Span {
  const unsigned *data;
  unsigned size = 4, stride = size / 2;
  const unsigned &operator[](unsigned i) const { return data[i * stride]; }
  const unsigned *begin() const { return data; }
  const unsigned *end() const { return data + size; }
};
CASE(methods) {
  Span span{in};
  unsigned long sum = span[in[1] % 4];
  for (unsigned word : span) sum = sum * 3 + word;
  return sum;
}

template <class Derived> struct Counter {
  unsigned count = 1;
  void bump() { count += static_cast<Derived *>(this)->step; }
};
struct Tag {
  char letter = 'x';
};
struct Stepper : Tag, Counter<Stepper> {
  unsigned step;
  Stepper(unsigned step) : step(step % 100) { bump(); }
  Stepper() : Stepper(7) {}
  Stepper &operator+=(const Stepper &other) { return count += other.count, *this; }
  explicit operator bool() const { return count & 1; }
};
CASE(classes) {
  Stepper a(in[0]), many[3];
  many[in[1] % 3].bump();
  for (const Stepper &it : many) a += it;
  Stepper b = a;
  b.bump();
  return (b ? 1000000ul : 0) + b.count * 256 + a.letter;
}

static void order(unsigned &a, unsigned &b) {
  if (b < a) std::swap(a, b);
}
static unsigned &larger(unsigned &a, unsigned &b) { return a < b ? b : a; }
CASE(references) {
  unsigned a = in[0], b = in[1], c = in[2], d = in[3], e = in[4];
  order(a, b), order(b, c), order(a, b);
  larger(d, e) /= 3;
  const unsigned long &extended = a + 1ul;
  return extended + 3ul * b + 5ul * c + 7ul * d + std::min(e, 99999u);
}

static std::pair<unsigned, short> split(unsigned x) { return {x >> 16, short(x)}; }
template <class... Ts> static auto last(Ts... all) { return all...[sizeof...(Ts) - 1] + (0ul + ... + all); }
CASE(templates) {
  auto [high, low] = split(in[0]);
  unsigned long sum = last(high, low, in[1]);
  [&]<std::size_t... I>(std::index_sequence<I...>) { ((sum = sum * 5 + in[I]), ...); }(std::make_index_sequence<3>());
  if constexpr (std::is_signed_v<decltype(low)>) sum += std::numeric_limits<short>::max();
  for (int it : {2, 3, int(in[2] % 9)}) sum *= it;
  return sum;
}

enum class Colour : unsigned char { red, green = 200, blue };
struct Entry {
  Colour colour;
  _Float16 half;
  float weight;
};
constexpr Entry entries[3] = {{Colour::blue, 1.5, 0.1f}, {Colour::green, -6e-6, 3}};
consteval unsigned factorial(unsigned n) { return n ? n * factorial(n - 1) : 1; }
CASE(constants) {
  static constexpr unsigned char primes[] = {2, 3, 5, 7};
  const Entry &entry = entries[in[0] % 3];
  char text[8] = "loom";
  return factorial(6) * primes[in[1] % 4] + unsigned(entry.colour) + std::bit_cast<unsigned>(entry.weight) +
         std::bit_cast<uint16_t>(entry.half) + "abc"[in[2] % 4] + text[in[3] % 8] + in[4];
}

struct [[gnu::packed]] Packed {
  char first;
  unsigned word;
  bool flag;
};
CASE(layouts) {
  auto packed = reinterpret_cast<const Packed *>(in);
  union {
    float real;
    unsigned char bytes[4];
  } pun;
  pun.real = in[0] % 1000;
  unsigned short halves[2], zeros[600] = {};
  std::memcpy(halves, &in[1], sizeof halves);
  zeros[in[2] % 600] = 9;
  std::array<long, 3> array{1, 2};
  array[in[3] % 3] += 4;
  float real = -float(in[4]);
  return packed[1 + in[5] % 2].word + pun.bytes[2] * halves[1] + zeros[in[2] % 600] + zeros[7] + array[1] +
         *reinterpret_cast<unsigned *>(&real);
}

using float4 = float __attribute__((ext_vector_type(4)));
using int4 = int __attribute__((ext_vector_type(4)));
using bytes = unsigned char __attribute__((vector_size(4)));
CASE(vectors) {
  int4 words = {int(in[0] % 999), int(in[1] % 999), -4, 6};
  float4 reals = __builtin_convertvector(words, float4) * 0.5f + 1;
  reals.xy = reals.wz + reals.yx;
  reals[in[2] % 4] -= 3;
  words = (reals > 9 ? words : -words) + __builtin_shufflevector(words, words << 2, 7, 0, 5, 2);
  bytes wrapped = __builtin_bit_cast(bytes, in[3]) + bytes{200, 100, 1, 255};
  return long(words.x * 7 + words.y * 5 + words.z * 3 + words.w + reals.x) + (unsigned)wrapped;
}

static int first_even(const unsigned *words, int rows) {
  for (int row = 0; row < rows; ++row)
    for (int column = 0; column < 2; ++column) switch (unsigned word = words[2 * row + column]; word % 4) {
      case 0: return 2 * row + column;
      case 1: continue;
      case 2:
        if (row) return -2;
        [[fallthrough]];
      default: --rows;
      }
  return -1;
}
[[gnu::noinline]] static unsigned apart(unsigned &x, const unsigned *p) { return x += p[-1]; }
CASE(control) {
  unsigned x = in[5];
  if (const unsigned *p = x % 2 ? in + 3 : nullptr) apart(x, p);
  const unsigned *rows[] = {in, in + 2, in + 5};
  unsigned left = in[6] % 4;
  while (unsigned row = left--) x += rows[row - 1][1];
  return first_even(in, 4) + 16ul * x + ({ unsigned y = x / 2; y * y; });
}

CASE(numbers) {
  float x = int(in[0]) / 1024.0f;
  _Float16 half = in[1] % 2000;
  half = half * _Float16(0.25);
  bool flag = in[2] & 4;
  flag ^= in[3] & 1;
  double sum = std::floor(x) + std::fabs(x) + std::fmax(x, 3) + std::sqrt(float(in[4] % 64 * (in[4] % 64))) +
               std::fmod(x, 7.0f) + std::round(x / 3) + std::copysign(2.0f, x) + half + std::isnan(x);
  return std::bit_cast<unsigned long>(sum) + flag + std::popcount(in[5]) + std::countl_zero(in[6]) +
         std::abs(int(in[7] >> 1) - 999);
}

struct Twins {
  unsigned a, b;
};
struct Logged {
  unsigned log;
  void operator+=(unsigned x) { log = log * 7 + x; }
};
CASE(order_of_evaluation) {
  Twins source{in[0], in[1]}, targets[2] = {};
  targets[++source.a & 1] = source;
  const unsigned *p = in;
  unsigned step = in[2] % 3, first = (p += step, 1)[p];
  Logged logs[2] = {{1}, {2}};
  logs[step++ & 1] += step;
  unsigned hints = 0;
  if (__builtin_expect(in[3] & 1, ++hints)) hints += 2;
  return targets[0].a + 3ul * targets[1].a + 5ul * first + 7ul * logs[0].log + 11ul * logs[1].log + hints;
}

struct Cached {
  mutable unsigned count;
};
constexpr unsigned small = 3, large = 1000;
CASE(identity) {
  const Cached cached{in[0]};
  ++cached.count;
  unsigned x = in[1] % 2000;
  const unsigned &most = std::max(x, large), &least = std::min(small, x);
  const unsigned *address = &large;
  bool is_large = &most == &large, is_same = address == &large;
  x += 5;
  unsigned chosen = in[2] & 1 ? std::max(in[3] / 2, 7u) : std::min(in[4] / 3, x);
  return cached.count + 3ul * most + 5ul * least + 7ul * chosen + 2 * is_large + is_same;
}

CASE(conversions) {
  Stepper stepper(in[0]), *maybe = in[1] & 1 ? &stepper : nullptr;
  Counter<Stepper> *base = maybe;
  enum Flag : bool { no, yes };
  return (base == nullptr) + 2 * (static_cast<Stepper *>(base) == maybe) + 4 * Flag(in[2] & 2) +
         8ul * (base ? base->count : in[3]);
}

CASE(labels) {
  unsigned long result = in[0];
  switch (int(in[1] % 8) - 4) {
    unsigned shared;
  case 2 ... -2: result += 100; break;
  case -4 ... -3: shared = in[2], result ^= shared; [[fallthrough]];
  case -1 ... 1: shared = 9, result *= shared;
  }
  return result;
}

extern "C" int abs8(int x) { return x + 1; }
CASE(promises) {
  unsigned x = in[0];
  __builtin_assume(static_cast<unsigned char>(x) < 256u);
  __builtin_assume(unsigned(static_cast<unsigned short>(x)) < 65536u);
  int4 counts = {int(in[1] % 64), 1, 2, 3}, ones = {1, 1, 1, 1};
  int4 shifted = counts.x < 31 ? ones << counts : ones;
  return x / 3 + shifted.x + abs8(-int(in[2] % 9));
}
