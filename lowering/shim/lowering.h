// What the C APIs of MLIR, LLVM and lld lack for lowering.
#ifndef LOOM_LOWERING_H
#define LOOM_LOWERING_H

#include "mlir-c/IR.h"

#ifdef __cplusplus
extern "C" {
#endif

//===--- Standard dialects (standard.cpp) ------------------------------------------------------===//

// `bits` are those of the dialect's own enum.
MlirAttribute loomArithFastMath(MlirContext context, uint32_t bits);
MlirAttribute loomArithOverflow(MlirContext context, uint32_t bits);
MlirAttribute loomLlvmFastMath(MlirContext context, uint32_t bits);
// The integers from `low` up to, and without, `high`.
MlirAttribute loomLlvmRange(MlirContext context, unsigned width, int64_t low, int64_t high);
MlirAttribute loomLlvmMemoryModelTag(MlirContext context, MlirStringRef prefix,
                                     MlirStringRef suffix);
// Makes `count` scopes in a domain of their own.
void loomLlvmAliasScopes(MlirContext context, MlirAttribute *scopes, intptr_t count);

// Has a context get beforehand what conversion and translation would add to it on first use.
void loomPrepareForLowering(MlirDialectRegistry registry);

// Converts arith, math, vector, scf and cf ops to the llvm dialect.
bool loomConvertToLlvm(MlirOperation module);

// Puts every memref that the op or one inside it mentions in the default memory space.
void loomDropMemorySpaces(MlirOperation op);

//===--- gpu.binary (binary.cpp) ---------------------------------------------------------------===//

enum LoomObjectKind { LoomObjectBinary, LoomObjectAssembly, LoomObjectOffload };

// Replaces a `gpu.module` by a `gpu.binary` of the same name, with one object.
void loomReplaceByBinary(MlirOperation container, MlirAttribute target, enum LoomObjectKind kind,
                         MlirStringRef bytes);

//===--- LLVM (llvm.cpp) -----------------------------------------------------------------------===//

// An LLVM context and a target machine, with the module that is being compiled. Each function
// returns whether it succeeded; if not, `loomLlvmError` says why.
typedef struct LoomLlvm LoomLlvm;

enum LoomOutput { LoomOutputObject, LoomOutputAssembly, LoomOutputText, LoomOutputBitcode };

// Sets up every target of LLVM, unless that has been done.
void loomLlvmInitialize(void);

// `skipped` lists passes of the code generator, separated by spaces, that are left out.
// Those in `shielded` get passes of ours around them. Emission fails if a name matches no pass.
LoomLlvm *loomLlvmCreate(const char *triple, const char *processor, const char *features,
                         const char *skipped, const char *shielded);
void loomLlvmDestroy(LoomLlvm *llvm);
MlirStringRef loomLlvmError(LoomLlvm *llvm);
// After a fatal error in LLVM, the object must not be used again.
bool loomLlvmIsBroken(LoomLlvm *llvm);
// Makes a module in the llvm dialect the current one.
bool loomLlvmTranslate(LoomLlvm *llvm, MlirOperation module);
// The current `LLVMModuleRef`.
void *loomLlvmModule(LoomLlvm *llvm);
// The `LLVMTargetMachineRef`.
void *loomLlvmMachine(LoomLlvm *llvm);
bool loomLlvmOptimize(LoomLlvm *llvm, const char *pipeline);
bool loomLlvmEmit(LoomLlvm *llvm, enum LoomOutput output, MlirStringCallback sink, void *data);

//===--- Analyses of LLVM IR (analyses.cpp) ----------------------------------------------------===//

typedef struct LoomKnownBits {
  // Which of the low 64 bits are known to be clear, and which to be set.
  uint64_t zeros, ones;
  // The width that the value fits, as an unsigned number and as a signed one.
  unsigned unsigned_width, signed_width;
} LoomKnownBits;

// `value` is the `LLVMValueRef` of an integer, or of a vector of them.
LoomKnownBits loomLlvmKnownBits(void *value);

typedef void (*LoomVisitor)(void *found, void *data);

// Visits each `LLVMBasicBlockRef` of a function that lies in a loop.
void loomLlvmVisitLoopBlocks(void *function, LoomVisitor visit, void *data);
// Visits each `LLVMValueRef` of a function that may differ between the lanes of a wave.
void loomLlvmVisitDivergentValues(void *machine, void *function, LoomVisitor visit, void *data);

//===--- Markers of the CPU target (cpu.cpp) ---------------------------------------------------===//

// Marks each loop that calls `lanes` as parallel, and turns each call of `fault` into a return.
void loomResolveCpuMarkers(void *module, const char *lanes, const char *fault);

//===--- Instruction selection (combines.cpp) --------------------------------------------------===//

// Kinds of node in the selection DAG.
enum LoomNode { LoomNodeCarry, LoomNodeNegation, LoomNodeFma, LoomNodeSelect };

// Switches off the target's own combines of such nodes, for each function that `machine` compiles
// with the processor and the features of `function`. The generic combines still run.
void loomLlvmSkipCombine(void *machine, void *function, enum LoomNode node);
// Makes `and`, `or` and `xor` of two 32-bit lanes into one op for each lane.
void loomLlvmSplitLogicOfPairs(void *machine, void *function);

//===--- lld (lld.cpp) -------------------------------------------------------------------------===//

// Links `count` files. `command` is `ld.lld` or `wasm-ld` and its flags, separated by spaces.
// `sink` gets the result, or else lld's messages.
bool loomLink(const MlirStringRef *inputs, intptr_t count, const char *command,
              MlirStringCallback sink, void *data);

#ifdef __cplusplus
}
#endif
#endif
