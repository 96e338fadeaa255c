#pragma once
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif
void *memcpy(void *target, const void *source, size_t bytes);
void *memset(void *target, int byte, size_t bytes);
#ifdef __cplusplus
}
#endif
