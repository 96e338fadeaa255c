// Where the names of an MLIR text are defined and used, which MLIR's C API does not tell.
#ifndef LOOM_NAMES_H
#define LOOM_NAMES_H

#include "mlir-c/IR.h"

#ifdef __cplusplus
extern "C" {
#endif

// Bytes of the text.
typedef struct {
  size_t start, end;
} LoomBytes;

enum LoomNameSort { LoomNameOp, LoomNameValue, LoomNameLabel, LoomNameAlias };

typedef struct {
  enum LoomNameSort sort;
  LoomBytes name;
  // For an op: all of it, with its regions.
  LoomBytes whole;
  // For an op: the places that name its symbol, its own among them.
  const LoomBytes *uses;
  intptr_t useCount;
  // The op itself, or the one that defines the name. Null for an alias.
  MlirOperation op;
  MlirValue value;
} LoomName;

// Some of MLIR's parsers and verifiers crash on an op that is half written. The functions below
// survive that, and set `hasCrashed`. The context is then good only for being destroyed.

bool loomVerifyGuarded(MlirOperation op, bool *hasCrashed);

// Parses without verifying, and reports each name if that succeeds. Otherwise the module is null.
MlirModule loomReadNames(MlirContext context, MlirStringRef text, MlirStringRef file,
                         void (*report)(const LoomName *name, void *data), void *data,
                         bool *hasCrashed);

#ifdef __cplusplus
}
#endif
#endif
