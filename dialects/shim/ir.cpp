// Cloning, erasing and diagnostics with notes.
#include "loom.h"

#include "mlir-c/Diagnostics.h"
#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Parser/Parser.h"

using namespace mlir;

struct LoomMapping : IRMapping {};

LoomMapping *loomMappingCreate() { return new LoomMapping; }
void loomMappingDestroy(LoomMapping *mapping) { delete mapping; }
void loomMappingInsert(LoomMapping *mapping, MlirValue from, MlirValue to) {
  mapping->map(unwrap(from), unwrap(to));
}
MlirValue loomMappingLookup(LoomMapping *mapping, MlirValue from) {
  return wrap(mapping->lookupOrDefault(unwrap(from)));
}

MlirOperation loomOpClone(MlirOperation op, LoomMapping *mapping, bool withRegions) {
  return wrap(unwrap(op)->clone(*mapping, Operation::CloneOptions(withRegions, true)));
}

// Under LOOM_POISON_ERASED, what is erased is overwritten and never freed. So a stale handle crashes
// at its first use, where otherwise it would read some later op.
static const bool poisonsErased = getenv("LOOM_POISON_ERASED");

static void overwrite(void *object, size_t size) { memset(object, 0xa5, size); }
static void poison(Operation *op);

static void poison(Block *block) {
  for (Operation &op : llvm::make_early_inc_range(*block))
    poison(&op);
  for (Value argument : block->getArguments())
    overwrite(argument.getImpl(), sizeof(detail::BlockArgumentImpl));
  overwrite(block, sizeof(Block));
}

static void poison(Operation *op) {
  for (Region &region : op->getRegions())
    for (Block &block : llvm::make_early_inc_range(region))
      poison(&block);
  SmallVector<Value> results(op->getResults());
  for (Value result : results)
    overwrite(result.getImpl(), sizeof(detail::ValueImpl));
  overwrite(op, sizeof(Operation));
}

void loomOpDiscard(MlirOperation handle) {
  Operation *op = unwrap(handle);
  op->dropAllDefinedValueUses();
  if (!poisonsErased)
    return op->erase();
  op->dropAllReferences();
  op->remove();
  poison(op);
}

void loomBlockDiscard(MlirBlock handle) {
  Block *block = unwrap(handle);
  block->dropAllDefinedValueUses();
  if (!poisonsErased)
    return block->erase();
  block->dropAllReferences();
  block->getParent()->getBlocks().remove(block);
  poison(block);
}

MlirOperation loomOpPrevious(MlirOperation op) { return wrap(unwrap(op)->getPrevNode()); }

MlirOperation loomBlockLast(MlirBlock block) {
  return wrap(unwrap(block)->empty() ? nullptr : &unwrap(block)->back());
}

MlirAttribute loomOpAttributes(MlirOperation op) { return wrap(unwrap(op)->getAttrDictionary()); }

MlirModule loomModuleParse(MlirContext context, MlirStringRef source, MlirStringRef name) {
  return wrap(parseSourceString<ModuleOp>(unwrap(source), unwrap(context), unwrap(name)).release());
}

void loomEmit(int severity, const LoomMessage *messages, intptr_t count) {
  Location location = unwrap(messages->location);
  InFlightDiagnostic diagnostic = severity == MlirDiagnosticError     ? emitError(location)
                                  : severity == MlirDiagnosticWarning ? emitWarning(location)
                                                                      : emitRemark(location);
  diagnostic << unwrap(messages->message).str();
  for (const LoomMessage &note : ArrayRef(messages + 1, count - 1))
    diagnostic.attachNote(unwrap(note.location)) << unwrap(note.message).str();
}

MlirOperation loomRegionParent(MlirRegion region) { return wrap(unwrap(region)->getParentOp()); }
