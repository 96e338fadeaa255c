// From the llvm dialect to machine code. No global option of LLVM is set, and no error of LLVM's
// ends the process.
#include "lowering.h"
#include "passes.h"

#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/ROCDL/ROCDLToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/ModuleTranslation.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Verifier.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/PassInfo.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

#include <csetjmp>
#include <mutex>

using namespace llvm;

namespace {

// Passes of the code generator, by the names that `llc` gives them.
struct PassChanges {
  StringSet<> skipped, shielded;
};

// The code generator's pipeline, with those changes.
struct FilteredPasses : legacy::PassManager {
  explicit FilteredPasses(const PassChanges &changes) : changes(changes) {}
  void add(Pass *pass) override {
    const PassInfo *info = Pass::lookupPassInfo(pass->getPassID());
    StringRef name = info ? info->getPassArgument() : "?";
    met.insert(name);
    StringRef previous = std::exchange(last, name);
    if (changes.skipped.contains(name))
      return delete pass;
    for (Pass *next : changes.shielded.contains(name) ? loom::shield(pass, name, previous)
                                                      : loom::spareLongBlocks(pass, name))
      legacy::PassManager::add(next);
  }
  const PassChanges &changes;
  StringSet<> met;
  StringRef last;
};

// Building a code generator takes as long as running it on a small kernel, so it is kept.
struct Generator {
  explicit Generator(const PassChanges &changes) : passes(changes) {}
  SmallString<0> bytes;
  raw_svector_ostream stream{bytes};
  FilteredPasses passes;
};

} // namespace

struct LoomLlvm {
  LLVMContext context;
  std::unique_ptr<TargetMachine> machine;
  std::unique_ptr<Module> module;
  PassChanges changes;
  std::unique_ptr<Generator> objectGenerator;
  std::string error;
  bool isBroken = false;
};

namespace {

struct Guard {
  LoomLlvm *llvm;
  std::jmp_buf exit;
};
thread_local Guard *activeGuard;

// The last defence, behind our own legality checks. Jumping out abandons whatever LLVM was
// building, so its context is never touched again. Outside a guard, LLVM goes on to end the
// process as it would have.
void onFatalError(void *, const char *reason, bool) {
  if (!activeGuard) {
    errs() << "LLVM ERROR: " << reason << '\n';
    return;
  }
  activeGuard->llvm->error = reason;
  activeGuard->llvm->isBroken = true;
  std::longjmp(activeGuard->exit, 1);
}

// The handler belongs to the whole process, so it is installed only while some thread needs it.
struct FatalErrorHandler {
  FatalErrorHandler() {
    std::lock_guard lock(mutex);
    if (users++ == 0)
      install_fatal_error_handler(onFatalError);
  }
  ~FatalErrorHandler() {
    std::lock_guard lock(mutex);
    if (--users == 0)
      remove_fatal_error_handler();
  }
  static inline std::mutex mutex;
  static inline int users = 0;
};

bool guarded(LoomLlvm *llvm, function_ref<void()> work) {
  FatalErrorHandler handler;
  Guard guard{llvm, {}};
  llvm->error.clear();
  activeGuard = &guard;
  if (!setjmp(guard.exit))
    work();
  activeGuard = nullptr;
  return llvm->error.empty();
}

// With a handler LLVM goes on after an error, and reports success, so the first one is kept.
void onDiagnostic(const DiagnosticInfo *info, void *data) {
  std::string &error = static_cast<LoomLlvm *>(data)->error;
  if (info->getSeverity() != DS_Error || !error.empty())
    return;
  raw_string_ostream stream(error);
  DiagnosticPrinterRawOStream printer(stream);
  info->print(printer);
}

void initialize() {
  // Only these, since a static link takes in every back end that is named.
#define LOOM_INITIALIZE(NAME)                                                                      \
  LLVMInitialize##NAME##TargetInfo();                                                              \
  LLVMInitialize##NAME##Target();                                                                  \
  LLVMInitialize##NAME##TargetMC();                                                                \
  LLVMInitialize##NAME##AsmPrinter();
  LOOM_INITIALIZE(AMDGPU)
  LOOM_INITIALIZE(NVPTX)
  LOOM_INITIALIZE(X86)
  LOOM_INITIALIZE(AArch64)
  LOOM_INITIALIZE(RISCV)
  LOOM_INITIALIZE(WebAssembly)
#undef LOOM_INITIALIZE
  LLVMInitializeAMDGPUAsmParser();
  LLVMInitializeX86AsmParser();
  LLVMInitializeAArch64AsmParser();
  LLVMInitializeRISCVAsmParser();
}

// A pass that moves an instruction out of a loop or a branch drops its line, lest a debugger step back
// and forth. But on a CPU all that the workgroups share is moved so, and a breakpoint must find it.
class LineKeeper {
public:
  LineKeeper() {
    callbacks.registerBeforeNonSkippedPassCallback([this](StringRef, Any unit) { remember(unit); });
    callbacks.registerAfterPassCallback([this](auto &&...) { restore(); });
    callbacks.registerAfterPassInvalidatedCallback([this](auto &&...) { restore(); });
  }
  PassInstrumentationCallbacks callbacks;

private:
  void remember(Any &unit) {
    running.emplace_back();
    if (auto *function = any_cast<const Function *>(&unit))
      for (const Instruction &op : instructions(**function))
        if (op.getDebugLoc())
          running.back().emplace_back(const_cast<Instruction *>(&op), op.getDebugLoc());
  }
  void restore() {
    for (auto &[survivor, line] : running.back())
      if (auto *op = cast_or_null<Instruction>(survivor); op && !op->getDebugLoc())
        op->setDebugLoc(line);
    running.pop_back();
  }
  // For each pass that is running, the lines from before it.
  std::vector<std::vector<std::pair<WeakVH, DebugLoc>>> running;
};

void addTranslations(mlir::MLIRContext &context) {
  mlir::Dialect *dialect = context.getLoadedDialect("llvm");
  if (dialect->getRegisteredInterface<mlir::LLVMTranslationDialectInterface>())
    return;
  mlir::registerBuiltinDialectTranslation(context);
  mlir::registerLLVMDialectTranslation(context);
  mlir::registerROCDLDialectTranslation(context);
}

} // namespace

void loomLlvmInitialize() {
  static std::once_flag once;
  std::call_once(once, initialize);
}

LoomLlvm *loomLlvmCreate(const char *triple, const char *processor, const char *features,
                         const char *skipped, const char *shielded) {
  loomLlvmInitialize();
  auto *llvm = new LoomLlvm;
  llvm->context.setDiagnosticHandlerCallBack(onDiagnostic, llvm);
  for (StringRef name : split(skipped, ' '))
    llvm->changes.skipped.insert(name);
  for (StringRef name : split(shielded, ' '))
    llvm->changes.shielded.insert(name);
  TargetOptions options;
  // Only ops that carry `contract` may fuse.
  options.AllowFPOpFusion = FPOpFusion::Standard;
  // Line tables bring descriptions of frames with them, and those bound where instructions may move.
  // So that `-g` changes no instruction, they are always there.
  options.ForceDwarfFrameSection = !Triple(triple).isGPU() && !Triple(triple).isWasm();
  // Only under this name are several results WebAssembly's own.
  if (Triple(triple).isWasm())
    options.MCOptions.ABIName = "experimental-mv";
  options.MCOptions.AsmVerbose = true;
  if (const Target *target = TargetRegistry::lookupTarget(Triple(triple), llvm->error))
    llvm->machine.reset(
        target->createTargetMachine(Triple(triple), processor, features, options, Reloc::PIC_));
  llvm->isBroken = !llvm->machine;
  return llvm;
}

void loomLlvmDestroy(LoomLlvm *llvm) {
  if (!llvm->isBroken)
    delete llvm;
}

MlirStringRef loomLlvmError(LoomLlvm *llvm) { return wrap(StringRef(llvm->error)); }
bool loomLlvmIsBroken(LoomLlvm *llvm) { return llvm->isBroken; }
void *loomLlvmModule(LoomLlvm *llvm) { return llvm->module.get(); }
void *loomLlvmMachine(LoomLlvm *llvm) { return llvm->machine.get(); }

bool loomLlvmTranslate(LoomLlvm *llvm, MlirOperation module) {
  return guarded(llvm, [&] {
    mlir::Operation *op = unwrap(module);
    mlir::MLIRContext *context = op->getContext();
    addTranslations(*context);
    std::string layout = llvm->machine->createDataLayout().getStringRepresentation();
    op->setAttr("llvm.data_layout", mlir::StringAttr::get(context, layout));
    op->setAttr("llvm.target_triple",
                mlir::StringAttr::get(context, llvm->machine->getTargetTriple().str()));
    llvm->module.reset();
    llvm->module = mlir::translateModuleToLLVMIR(op, llvm->context, "loom");
    if (!llvm->module)
      llvm->error = "the lowered module is not valid LLVM IR";
  });
}

bool loomLlvmOptimize(LoomLlvm *llvm, const char *pipeline) {
  return guarded(llvm, [&] {
    LineKeeper lines;
    bool hasLines = !llvm->module->debug_compile_units().empty();
    PassInstrumentationCallbacks plain, &callbacks = hasLines ? lines.callbacks : plain;
    callbacks.registerShouldRunOptionalPassCallback(loom::isWorthRunning);
    LoopAnalysisManager loops;
    FunctionAnalysisManager functions;
    CGSCCAnalysisManager calls;
    ModuleAnalysisManager modules;
    PipelineTuningOptions tuning;
    tuning.SLPVectorization = true;
    PassBuilder builder(llvm->machine.get(), tuning, std::nullopt, &callbacks);
    builder.registerVectorizerStartEPCallback([](FunctionPassManager &passes, OptimizationLevel) {
      passes.addPass(loom::KeepAccessOrder());
    });
    builder.registerModuleAnalyses(modules);
    builder.registerCGSCCAnalyses(calls);
    builder.registerFunctionAnalyses(functions);
    builder.registerLoopAnalyses(loops);
    builder.crossRegisterProxies(loops, functions, calls, modules);
    ModulePassManager passes;
    if (Error error = builder.parsePassPipeline(passes, pipeline))
      llvm->error = toString(std::move(error));
    else
      passes.run(*llvm->module, modules);
  });
}

static std::unique_ptr<Generator> makeGenerator(LoomLlvm *llvm, CodeGenFileType kind) {
  auto generator = std::make_unique<Generator>(llvm->changes);
  generator->passes.add(new TargetLibraryInfoWrapperPass(llvm->machine->getTargetTriple()));
  if (llvm->machine->addPassesToEmitFile(generator->passes, generator->stream, nullptr, kind))
    report_fatal_error("the target cannot write this kind of file");
  for (const StringSet<> *names : {&llvm->changes.skipped, &llvm->changes.shielded})
    for (StringRef name : names->keys())
      if (!name.empty() && !generator->passes.met.contains(name))
        report_fatal_error("the code generator has no pass `" + name + "` to skip or to shield");
  return generator;
}

bool loomLlvmEmit(LoomLlvm *llvm, LoomOutput output, MlirStringCallback sink, void *data) {
  auto generate = [&](Generator &generator) {
    generator.bytes.clear();
    generator.passes.run(*llvm->module);
    sink(wrap(generator.bytes.str()), data);
  };
  return guarded(llvm, [&] {
    if (output == LoomOutputObject) {
      // The printer keeps some of a module's debug information for the next, and WebAssembly's
      // also that it has declared the symbols.
      if (!llvm->module->debug_compile_units().empty() || llvm->machine->getTargetTriple().isWasm())
        return generate(*makeGenerator(llvm, CodeGenFileType::ObjectFile));
      if (!llvm->objectGenerator)
        llvm->objectGenerator = makeGenerator(llvm, CodeGenFileType::ObjectFile);
      return generate(*llvm->objectGenerator);
    }
    if (output == LoomOutputAssembly)
      return generate(*makeGenerator(llvm, CodeGenFileType::AssemblyFile));
    SmallString<0> bytes;
    raw_svector_ostream stream(bytes);
    if (output == LoomOutputText)
      llvm->module->print(stream, nullptr);
    else
      WriteBitcodeToFile(*llvm->module, stream);
    sink(wrap(bytes.str()), data);
  });
}
