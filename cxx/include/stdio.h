// A call of `printf` becomes a `kernel.print`, unless it is in a function that does not return.
#pragma once
#include <stddef.h>

typedef struct __loom_file FILE;

#ifdef __cplusplus
extern "C"
#endif
int printf(const char *format, ...);
