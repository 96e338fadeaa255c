// Registers Loom in an MLIR stack. Link `libloom_plugin.so`, and the shared `libMLIR` that it uses.
#ifndef LOOM_REGISTRATION_H
#define LOOM_REGISTRATION_H

#include "mlir-c/IR.h"

#ifdef __cplusplus
extern "C" {
#endif

// Adds Loom's dialects, and the standard ones that they lower to, to a registry.
void loomRegisterAllDialects(MlirDialectRegistry registry);

// Adds Loom's passes to MLIR's process-wide registry, for textual pipelines.
void loomRegisterAllPasses(void);

#ifdef __cplusplus
}
#endif
#endif
