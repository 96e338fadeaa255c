// The builtins that deal with an overflow or a NaN, for Loom and for the host.
#ifdef __LOOM__
#define ENTRY [[loom::kernel, loom::workgroup_size(1), loom::workgroup_count(1)]]
#else
#define ENTRY extern "C"
#endif

template <class A, class B, class Result> static void overflow(long a, long b, long *&out) {
  Result results[3];
  *out++ = __builtin_add_overflow(A(a), B(b), results) + 2 * __builtin_sub_overflow(A(a), B(b), results + 1) +
           4 * __builtin_mul_overflow(A(a), B(b), results + 2);
  for (Result it : results) *out++ = it;
}

template <class T> static void saturate(long a, long b, long *&out) {
  using pair = T __attribute__((ext_vector_type(2)));
  *out++ = __builtin_elementwise_add_sat(pair(T(a)), pair(T(b)))[1];
  *out++ = __builtin_elementwise_sub_sat(T(a), T(b));
}

ENTRY void limits(const long *in, long *out) {
  for (int pair = 0; pair < in[0] * in[0]; ++pair) {
    long a = in[1 + pair / in[0]], b = in[1 + pair % in[0]];
    overflow<int, int, int>(a, b, out);
    overflow<unsigned, unsigned, int>(a, b, out);
    overflow<signed char, unsigned, unsigned short>(a, b, out);
    overflow<unsigned, unsigned, long>(a, b, out);
    overflow<long, long, long>(a, b, out);
    overflow<unsigned long, unsigned long, unsigned long>(a, b, out);
    overflow<unsigned long, long, long>(a, b, out);
    overflow<long, unsigned long, unsigned>(a, b, out);
    unsigned sum;
    *out++ = __builtin_uadd_overflow(a, b, &sum);
    saturate<signed char>(a, b, out), saturate<unsigned>(a, b, out), saturate<long>(a, b, out);
    float x = __builtin_bit_cast(float, int(a)), y = __builtin_bit_cast(float, int(b));
    *out++ = __builtin_islessgreater(x, y) + 2 * __builtin_isunordered(x, y) + 4 * __builtin_isless(x, y) +
             8 * __builtin_islessequal(x, y) + 16 * __builtin_isgreater(x, y) + 32 * __builtin_isgreaterequal(x, y);
  }
}
