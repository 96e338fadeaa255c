// `float4` and its kin, with HIP's layout and operators.
#pragma once

#ifdef __cplusplus
template <class T, int N> struct HIP_vector_type;

template <class T> struct HIP_vector_type<T, 1> {
  T x;
  HIP_vector_type() = default;
  constexpr HIP_vector_type(T all) : x(all) {}
};
template <class T> struct alignas(2 * sizeof(T)) HIP_vector_type<T, 2> {
  T x, y;
  HIP_vector_type() = default;
  constexpr HIP_vector_type(T all) : x(all), y(all) {}
  template <class A, class B> constexpr HIP_vector_type(A x, B y) : x(x), y(y) {}
};
template <class T> struct HIP_vector_type<T, 3> {
  T x, y, z;
  HIP_vector_type() = default;
  constexpr HIP_vector_type(T all) : x(all), y(all), z(all) {}
  template <class A, class B, class C> constexpr HIP_vector_type(A x, B y, C z) : x(x), y(y), z(z) {}
};
template <class T> struct alignas(4 * sizeof(T)) HIP_vector_type<T, 4> {
  T x, y, z, w;
  HIP_vector_type() = default;
  constexpr HIP_vector_type(T all) : x(all), y(all), z(all), w(all) {}
  template <class A, class B, class C, class D>
  constexpr HIP_vector_type(A x, B y, C z, D w) : x(x), y(y), z(z), w(w) {}
};

// Integer lanes wrap, since HIP computes them in Clang's vectors.
template <class T> constexpr auto __loom_wrapping(T lane) {
  if constexpr (__is_integral(T)) return static_cast<__make_unsigned(decltype(+lane))>(lane);
  else return lane;
}

#define LOOM_VECTOR HIP_vector_type<T, N>
#define LOOM_OPERATOR(op, Lane)                                                                    \
  template <class T, int N> constexpr LOOM_VECTOR &operator op##=(LOOM_VECTOR &a, __remove_cv(LOOM_VECTOR) b) { \
    a.x op##= Lane(b.x);                                                                           \
    if constexpr (N > 1) a.y op##= Lane(b.y);                                                      \
    if constexpr (N > 2) a.z op##= Lane(b.z);                                                      \
    if constexpr (N > 3) a.w op##= Lane(b.w);                                                      \
    return a;                                                                                      \
  }                                                                                                \
  template <class T, int N> constexpr LOOM_VECTOR operator op(LOOM_VECTOR a, LOOM_VECTOR b) {      \
    return ::operator op##= <T, N>(a, b);                                                          \
  }                                                                                                \
  template <class T, int N> constexpr LOOM_VECTOR operator op(LOOM_VECTOR a, __remove_cv(T) b) {   \
    return ::operator op##= <T, N>(a, b);                                                          \
  }                                                                                                \
  template <class T, int N> constexpr LOOM_VECTOR operator op(__remove_cv(T) a, LOOM_VECTOR b) {   \
    return ::operator op<T, N>(LOOM_VECTOR(a), b);                                                 \
  }
LOOM_OPERATOR(+, __loom_wrapping) LOOM_OPERATOR(-, __loom_wrapping) LOOM_OPERATOR(*, __loom_wrapping)
LOOM_OPERATOR(/, T) LOOM_OPERATOR(%, T) LOOM_OPERATOR(&, T) LOOM_OPERATOR(|, T) LOOM_OPERATOR(^, T)
template <class T, int N> constexpr LOOM_VECTOR operator-(LOOM_VECTOR a) { return a * T(-1); }
template <class T, int N> constexpr bool operator==(LOOM_VECTOR a, LOOM_VECTOR b) {
  bool is_equal = a.x == b.x;
  if constexpr (N > 1) is_equal &= a.y == b.y;
  if constexpr (N > 2) is_equal &= a.z == b.z;
  if constexpr (N > 3) is_equal &= a.w == b.w;
  return is_equal;
}
#undef LOOM_OPERATOR
#undef LOOM_VECTOR

// The makers are templates, so that only the types that a unit uses are instantiated.
#define LOOM_VECTORS(name, T)                                                                      \
  using name##1 = HIP_vector_type<T, 1>;                                                           \
  using name##2 = HIP_vector_type<T, 2>;                                                           \
  using name##3 = HIP_vector_type<T, 3>;                                                           \
  using name##4 = HIP_vector_type<T, 4>;                                                           \
  template <class V = name##2> constexpr V make_##name##2(T x, T y) { return {x, y}; }             \
  template <class V = name##3> constexpr V make_##name##3(T x, T y, T z) { return {x, y, z}; }     \
  template <class V = name##4> constexpr V make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
#else
#define LOOM_VECTORS(name, T)                                                                      \
  typedef struct { alignas(2 * sizeof(T)) T x; T y; } name##2;                                     \
  typedef struct { T x, y, z; } name##3;                                                           \
  typedef struct { alignas(4 * sizeof(T)) T x; T y, z, w; } name##4;
#endif

LOOM_VECTORS(char, signed char) LOOM_VECTORS(uchar, unsigned char) LOOM_VECTORS(short, short)
LOOM_VECTORS(ushort, unsigned short) LOOM_VECTORS(int, int) LOOM_VECTORS(uint, unsigned)
LOOM_VECTORS(long, long) LOOM_VECTORS(ulong, unsigned long) LOOM_VECTORS(longlong, long long)
LOOM_VECTORS(ulonglong, unsigned long long) LOOM_VECTORS(float, float) LOOM_VECTORS(double, double)
#undef LOOM_VECTORS
