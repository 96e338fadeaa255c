#include "opt.h"

#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"
#include "mlir/CAPI/Utils.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassInstrumentation.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;

namespace {

struct Observer : PassInstrumentation {
  explicit Observer(const LoomOptPipeline &pipeline) : pipeline(pipeline) {}

  void runBeforePass(Pass *pass, Operation *op) final { report(LoomOptBefore, pass, op); }
  void runAfterPass(Pass *pass, Operation *op) final { report(LoomOptAfter, pass, op); }
  void runAfterPassFailed(Pass *pass, Operation *op) final { report(LoomOptFailed, pass, op); }

  void report(LoomOptPoint point, Pass *pass, Operation *op) {
    // The adaptors that run nested pipelines have no name.
    if (!pass->getArgument().empty())
      pipeline.observe(pipeline.data, point, wrap(pass->getArgument()), wrap(op));
  }

  const LoomOptPipeline &pipeline;
};

LogicalResult append(StringRef text, PassManager &manager) {
  std::string error;
  llvm::raw_string_ostream errors(error);
  if (text.empty() || succeeded(parsePassPipeline(text, manager, errors)))
    return success();
  return emitError(UnknownLoc::get(manager.getContext())) << StringRef(error).trim();
}

LogicalResult applyDefaults(PassManager &manager, ArrayRef<MlirStringRef> defaults) {
  auto report = [&](const Twine &message) -> LogicalResult {
    return emitError(UnknownLoc::get(manager.getContext())) << message;
  };
  for (Pass &pass : manager.getPasses()) {
    // Only its printed form tells which options a pass was given.
    std::string printed;
    llvm::raw_string_ostream stream(printed);
    pass.printAsTextualPipeline(stream);
    for (MlirStringRef entry : defaults) {
      auto [name, option] = unwrap(entry).split(' ');
      std::string given = (option.split('=').first + "={").str();
      if (name == pass.getArgument() && !StringRef(printed).contains(given) &&
          failed(pass.initializeOptions(option, report)))
        return failure();
    }
  }
  return success();
}

} // namespace

LoomOptFlags loomOptParseFlags(int count, char **words, MlirStringRef overview,
                               MlirDialectRegistry registry) {
  static auto files = registerAndParseCLIOptions(count, words, unwrap(overview), *unwrap(registry));
  static const MlirOptMainConfig config = MlirOptMainConfig::createFromCLOptions();
  StringRef stockFlag = config.shouldRunReproducer()             ? "--run-reproducer"
                        : config.shouldVerifyRoundtrip()         ? "--verify-roundtrip"
                        : config.shouldUseExplicitModule()       ? "--no-implicit-module"
                        : !config.getIrdlFile().empty()          ? "--irdl-file"
                        : config.shouldEmitRemarks()             ? "--remarks-filter"
                        : config.bytecodeVersionToEmit()         ? "--emit-bytecode-version"
                                                                 : "";
  return {wrap(StringRef(files.first)),
          wrap(StringRef(files.second)),
          wrap(config.inputSplitMarker()),
          wrap(config.outputSplitMarker()),
          wrap(stockFlag),
          config.shouldListPasses() || config.shouldShowDialects(),
          config.shouldVerifyDiagnostics(),
          config.shouldEmitBytecode(),
          config.shouldAllowUnregisteredDialects()};
}

bool loomOptRunStock(MlirStringRef name, MlirStringRef bytes, MlirDialectRegistry registry,
                     MlirStringCallback write, void *data) {
  detail::CallbackOstream output(write, data);
  auto input = llvm::MemoryBuffer::getMemBufferCopy(unwrap(bytes), unwrap(name));
  LogicalResult outcome = MlirOptMain(output, std::move(input), *unwrap(registry),
                                      MlirOptMainConfig::createFromCLOptions());
  llvm::outs().flush();
  return succeeded(outcome);
}

bool loomOptRunPasses(MlirOperation module, const LoomOptPipeline *pipeline) {
  Operation *op = unwrap(module);
  MlirOptMainConfig config = MlirOptMainConfig::createFromCLOptions();
  PassManager prologue(op->getName());
  if (failed(append(unwrap(pipeline->prologue), prologue)) ||
      (prologue.size() > 0 && failed(prologue.run(op))))
    return false;

  PassManager manager(op->getName(), PassManager::Nesting::Implicit);
  manager.enableVerifier(config.shouldVerifyPasses());
  if (failed(applyPassManagerCLOptions(manager)) || failed(config.setupPassPipeline(manager)) ||
      failed(append(unwrap(pipeline->appended), manager)) ||
      failed(applyDefaults(manager, ArrayRef(pipeline->defaults, pipeline->defaultCount))))
    return false;
  applyDefaultTimingPassManagerCLOptions(manager);
  manager.addInstrumentation(std::make_unique<Observer>(*pipeline));
  if (!config.getReproducerFilename().empty())
    makeReproducer(manager.getOpAnchorName(), manager.getPasses(), op,
                   config.getReproducerFilename());
  return succeeded(manager.run(op));
}

bool loomOptExpect(MlirContext context, MlirStringRef name, MlirStringRef text,
                   void (*raise)(void *data), void *data) {
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBufferCopy(unwrap(text), unwrap(name)), {});
  SourceMgrDiagnosticVerifierHandler handler(
      sources, unwrap(context), MlirOptMainConfig::createFromCLOptions().verifyDiagnosticsLevel());
  raise(data);
  return succeeded(handler.verify());
}
