#include "names.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/AsmParser/AsmParserState.h"
#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/CrashRecoveryContext.h"
#include "llvm/Support/PrettyStackTrace.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;

static bool crashes(function_ref<void()> work) {
  llvm::CrashRecoveryContext::Enable();
  const void *trace = llvm::SavePrettyStackState();
  bool hasFinished = llvm::CrashRecoveryContext().RunSafely(work);
  llvm::RestorePrettyStackState(trace);
  llvm::CrashRecoveryContext::Disable();
  return !hasFinished;
}

bool loomVerifyGuarded(MlirOperation op, bool *hasCrashed) {
  bool isValid = false;
  *hasCrashed = crashes([&] { isValid = mlirOperationVerify(op); });
  return isValid;
}

MlirModule loomReadNames(MlirContext context, MlirStringRef text, MlirStringRef file,
                         void (*report)(const LoomName *name, void *data), void *data,
                         bool *hasCrashed) {
  llvm::SourceMgr sources;
  auto buffer = llvm::MemoryBuffer::getMemBufferCopy(unwrap(text), unwrap(file));
  StringRef copy = buffer->getBuffer();
  sources.AddNewSourceBuffer(std::move(buffer), {});
  Block block;
  AsmParserState state;
  ParserConfig config(unwrap(context), /*verifyAfterParse=*/false);
  bool isRead = false;
  *hasCrashed =
      crashes([&] { isRead = succeeded(parseAsmSourceFile(sources, &block, config, &state)); });
  if (!isRead)
    return {nullptr};

  auto isInText = [&](SMRange range) {
    return range.Start.getPointer() >= copy.begin() && range.End.getPointer() <= copy.end();
  };
  auto bytes = [&](SMRange range) {
    if (!isInText(range))
      return LoomBytes{0, 0};
    return LoomBytes{size_t(range.Start.getPointer() - copy.begin()),
                     size_t(range.End.getPointer() - copy.begin())};
  };
  auto send = [&](LoomName name, SMRange place, ArrayRef<SMRange> places) {
    auto uses = llvm::to_vector(llvm::map_range(places, bytes));
    name.name = bytes(place);
    name.uses = uses.data();
    name.useCount = uses.size();
    report(&name, data);
  };
  auto define = [&](LoomNameSort sort, const auto &definition, Operation *op, Value value) {
    send({sort, {}, {}, nullptr, 0, wrap(op), wrap(value)}, definition.loc, definition.uses);
  };

  // The state also holds what an op's own parser has dropped again, so the IR leads the way.
  block.walk([&](Operation *op) {
    const auto *known = state.getOpDef(op);
    if (!known)
      return;
    send({LoomNameOp, {}, bytes(known->scopeLoc), nullptr, 0, wrap(op), {}}, known->loc,
         known->symbolUses);
    for (const auto &group : known->resultGroups)
      define(LoomNameValue, group.definition, op, op->getResult(group.startIndex));
  });
  block.walk([&](Block *inner) {
    const auto *known = state.getBlockDef(inner);
    if (!known)
      return;
    define(LoomNameLabel, known->definition, inner->getParentOp(), {});
    for (auto [argument, value] : llvm::zip(known->arguments, inner->getArguments()))
      define(LoomNameValue, argument, inner->getParentOp(), value);
  });
  for (const auto &alias : state.getAttributeAliasDefs())
    define(LoomNameAlias, alias.definition, nullptr, {});
  for (const auto &alias : state.getTypeAliasDefs())
    define(LoomNameAlias, alias.definition, nullptr, {});

  Location start = FileLineColLoc::get(unwrap(context), unwrap(file), 1, 1);
  return wrap(
      detail::constructContainerOpForParserIfNecessary<ModuleOp>(&block, unwrap(context), start)
          .release());
}
