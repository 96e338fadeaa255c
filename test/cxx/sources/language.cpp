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
