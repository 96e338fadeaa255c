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

void loomOpDiscard(MlirOperation op) {
  unwrap(op)->dropAllDefinedValueUses();
  unwrap(op)->erase();
}

void loomBlockDiscard(MlirBlock block) {
  unwrap(block)->dropAllDefinedValueUses();
  unwrap(block)->erase();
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
