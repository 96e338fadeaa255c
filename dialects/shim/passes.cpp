// The one pass class. The C API can neither register a pass by name nor give it options.
#include "loom.h"

#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassRegistry.h"

using namespace mlir;

namespace {

class RustPass : public OperationPass<ModuleOp> {
public:
  explicit RustPass(const LoomPassRecord *record)
      : OperationPass(TypeID::getFromOpaquePointer(record)), record(record) {
    for (const LoomPair &option : ArrayRef(record->options, record->optionCount))
      options.push_back(std::make_unique<ListOption<std::string>>(
          *this, unwrap(option.name), llvm::cl::desc(unwrap(option.text))));
  }

  StringRef getName() const final { return unwrap(record->name); }
  StringRef getArgument() const final { return unwrap(record->name); }
  StringRef getDescription() const final { return unwrap(record->summary); }
  std::unique_ptr<Pass> clonePass() const final { return std::make_unique<RustPass>(record); }

  // A pass may make an op of any Loom dialect, and of the standard ones that it lowers to.
  void getDependentDialects(DialectRegistry &registry) const final {
    record->insertDialects(wrap(&registry));
  }

  void runOnOperation() final {
    SmallVector<LoomPair> values;
    for (auto [index, option] : llvm::enumerate(options))
      for (const std::string &value : *option)
        values.push_back({record->options[index].name, wrap(StringRef(value))});
    if (!record->run(record->data, wrap(getOperation().getOperation()), values.data(),
                     values.size()))
      signalPassFailure();
  }

private:
  const LoomPassRecord *record;
  SmallVector<std::unique_ptr<ListOption<std::string>>> options;
};

} // namespace

void loomRegisterPass(const LoomPassRecord *record) {
  registerPass([record] { return std::make_unique<RustPass>(record); });
}
