// What every generated program may call.
#ifndef GENERATED_PRELUDE
#define GENERATED_PRELUDE
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <hip/hip_runtime.h>
#include <cstring>
#include <initializer_list>
#include <limits>
#include <type_traits>
#include <utility>

constexpr short TABLE[8] = {3, -1, 400, -32768, 5, 9};
constexpr int LIMIT = 1000, FLOOR = -7;
enum colour : signed char { red, green };

template <class T, class From> __device__ __forceinline__ T as(From it) { return static_cast<T>(it); }

// The sign and the payload of a NaN are open, so these let neither show.
template <class T> __device__ T number(T it) { return it == it ? it : 1; }
template <class T> __device__ unsigned long bits(T it) {
  if constexpr (std::is_same_v<T, float>) return std::bit_cast<unsigned>(number(it));
  else if constexpr (std::is_same_v<T, double>) return std::bit_cast<unsigned long>(number(it));
  else if constexpr (std::is_integral_v<T>) return it;
  else return it.digest();
}

template <class T, class Real> __device__ T fitted(Real it) {
  using limits = std::numeric_limits<T>;
  return it > Real(limits::min()) - 1 && it < Real(limits::max()) ? it : 7;
}
template <class T> __device__ auto divisor(T it) { return it == 0 || +it == decltype(+it)(-1) ? 3 : +it; }

template <class T> __device__ __forceinline__ void note(unsigned &trace, T it) {
  unsigned long wide = bits(it);
  trace = (trace ^ trace >> 15) * 0x9e3779b1 + unsigned(wide) + unsigned(wide >> 32) * 3;
}
template <class... T> __device__ unsigned fold(T... all) {
  unsigned trace = 0;
  (note(trace, all), ...);
  return trace;
}
template <class Range> __device__ unsigned digest(const Range &range) {
  unsigned trace = 0;
  for (const auto &it : range) note(trace, it);
  return trace;
}
template <int N> __device__ unsigned power(unsigned it) {
  if constexpr (N == 0) return 1;
  else return it * power<N - 1>(it);
}

template <class Reference> __device__ Reference either(bool is_first, Reference a, Reference b) {
  if (is_first) return a;
  return b;
}
template <class T, class Other> __device__ auto or_else(bool is_first, T *a, Other *b) {
  T *found = nullptr;
  if (is_first) found = a;
  return found ? found : b;
}
// The two may be one object.
template <class T> __device__ void blend(T &a, const T &b) {
  if constexpr (std::is_class_v<T>) a += b;
  else a = fold(b) % 100, a = fold(a, b) % 100;
}

template <int N, class Body> __device__ void repeat(Body body) {
  [&]<int... I>(std::integer_sequence<int, I...>) { (body(I), ...); }(std::make_integer_sequence<int, N>());
}

template <class Vector, class T> __device__ Vector splat(T it) { return Vector{it, it, it, it}; }

union pun {
  unsigned long word;
  unsigned char bytes[8];
};
template <class T> __device__ pun punned(T it) { return {bits(it)}; }

template <class T> struct window {
  T *last;
  __device__ explicit window(T *middle) : last(middle + 3) {}
  __device__ T &operator[](long subscript) const { return last[subscript - 3]; }
};

template <class T> struct tally {
  T &total;
  unsigned calls;
  __device__ explicit tally(T &total, unsigned calls = 1) : total(total), calls(calls) {}
  template <class U> __device__ tally &add(U it) { return total = fold(total, it, ++calls) % 100, *this; }
};

template <class Head> struct record_base {
  Head head;
  __device__ Head &first() { return head; }
  __device__ const Head &first() const { return head; }
};
template <class Head, class Item, class Tail> struct record_of : record_base<Head> {
  Item items[2];
  Tail tail;

  __device__ unsigned digest() const { return fold(this->head, items[0], items[1], tail); }
  template <class T> __device__ void absorb(T it) { items[bits(it) & 1] = fold(it, tail) % 100; }
  __device__ record_of &operator+=(const record_of &other) {
    std::swap(items[0], items[1]);
    items[1] = std::max(items[1], other.items[0]);
    tail = other.tail;
    return *this;
  }
  __device__ friend record_of operator+(record_of a, const record_of &b) { return a += b; }
};
#endif
