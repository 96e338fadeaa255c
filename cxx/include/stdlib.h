// Only `abs` and its kin, and `abort`, which traps.
#pragma once
#include <math.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C"
#endif
__attribute__((noreturn)) void abort(void);
