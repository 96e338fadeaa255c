// The macros that HIP's compiler defines for device code. `processor.h` is written for each target.
#pragma once
#pragma clang system_header
#include <loomcxx/processor.h>

#define __HIP__ 1
#define __HIPCC__ 1
#define __HIP_DEVICE_COMPILE__ 1
#define __HIP_PLATFORM_AMD__ 1
