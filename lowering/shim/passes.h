// The passes of ours that must run within LLVM's own pipelines.
#ifndef LOOM_PASSES_H
#define LOOM_PASSES_H

#include "llvm/ADT/Any.h"
#include "llvm/IR/PassManager.h"

namespace llvm {
class Pass;
}

namespace loom {

// Runs before each run of LLVM's loop vectorizer (parallel_loops.cpp)
struct KeepAccessOrder : llvm::PassInfoMixin<KeepAccessOrder> {
  llvm::PreservedAnalyses run(llvm::Function &function, llvm::FunctionAnalysisManager &analyses);
};

// A pass of the code generator, with any of ours that keep it fast on very long blocks, and whether a
// pass of the optimizer should run on some code (long_blocks.cpp)
llvm::SmallVector<llvm::Pass *> spareLongBlocks(llvm::Pass *pass, llvm::StringRef name);
bool isWorthRunning(llvm::StringRef pass, llvm::Any code);

// A faulty pass of the code generator, with ours around it or in its place (shields.cpp)
llvm::SmallVector<llvm::Pass *> shield(llvm::Pass *pass, llvm::StringRef name,
                                       llvm::StringRef previous);

} // namespace loom
#endif
