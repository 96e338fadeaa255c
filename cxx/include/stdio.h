// Kernel files often include this. A call that a kernel reaches is an error.
#pragma once
#include <stddef.h>

#ifdef __cplusplus
extern "C"
#endif
int printf(const char *format, ...);
