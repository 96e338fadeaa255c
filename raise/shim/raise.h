// What raising needs of MLIR, and its C API lacks.
#pragma once

#include "mlir-c/IR.h"

#ifdef __cplusplus
extern "C" {
#endif

// Adds the dialects whose ops `loomRaiseReduce` makes.
void loomRaiseInsertDialects(MlirDialectRegistry registry);

// Rewrites a function with MLIR's own patterns, so that each region has one block and fewer kinds
// of op remain. It leaves what it cannot rewrite, for the caller to name.
bool loomRaiseReduce(MlirOperation function, int64_t mostVectorElements);

typedef struct {
  int64_t rows, columns;
  // An integer has no sign here.
  MlirType element;
  bool isUnsigned;
  // `A`, `B` or `C`.
  char operand;
} LoomMatrixType;

// Returns whether the type is a `!gpu.mma_matrix`.
bool loomRaiseMatrixType(MlirType type, LoomMatrixType *parts);

// The elements of a dense attribute, as they lie in memory.
bool loomRaiseBytes(MlirAttribute attribute, MlirStringCallback write, void *data);

#ifdef __cplusplus
}
#endif
