// The parts of `mlir-opt` that MLIR's C API lacks.
#ifndef LOOM_OPT_H
#define LOOM_OPT_H

#include "mlir-c/IR.h"

#ifdef __cplusplus
extern "C" {
#endif

// What the command line says. The strings live as long as the process.
typedef struct {
  MlirStringRef input;
  MlirStringRef output;
  // Empty unless the input is split.
  MlirStringRef inputMarker;
  MlirStringRef outputMarker;
  // A flag that only `loomOptRunStock` honours, or empty.
  MlirStringRef stockFlag;
  bool readsNoInput;
  bool verifiesDiagnostics;
  bool emitsBytecode;
  bool allowsUnregistered;
} LoomOptFlags;

// Exits on `--help` and on a flag that it does not know.
LoomOptFlags loomOptParseFlags(int count, char **words, MlirStringRef overview,
                               MlirDialectRegistry registry);

// Does all that `mlir-opt` does with an input.
bool loomOptRunStock(MlirStringRef name, MlirStringRef bytes, MlirDialectRegistry registry,
                     MlirStringCallback write, void *data);

enum LoomOptPoint { LoomOptBefore, LoomOptAfter, LoomOptFailed };

typedef struct {
  // Runs before the passes of the command line, in a pass manager of its own.
  MlirStringRef prologue;
  // Is appended to them.
  MlirStringRef appended;
  // Each is `pass option=value`, for the uses of that pass that were given no such option.
  const MlirStringRef *defaults;
  intptr_t defaultCount;
  void (*observe)(void *data, enum LoomOptPoint point, MlirStringRef pass, MlirOperation anchor);
  void *data;
} LoomOptPipeline;

bool loomOptRunPasses(MlirOperation module, const LoomOptPipeline *pipeline);

// Whether the diagnostics that `raise` emits are those that the comments of `text` expect.
bool loomOptExpect(MlirContext context, MlirStringRef name, MlirStringRef text,
                   void (*raise)(void *data), void *data);

#ifdef __cplusplus
}
#endif
#endif
