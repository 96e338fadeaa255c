[[loom::op("kernel.assert")]] void __loom_assert(bool holds);

#undef assert
#ifdef NDEBUG
#define assert(...) ((void)0)
#else
#define assert(...) __loom_assert((bool)(__VA_ARGS__))
#endif
