#pragma once

#include "llvm/Passes/PassBuilder.h"

// `loom-keep-zero-signs`: keeps the sign of a zero product that is narrowed to 16 bits.
struct KeepZeroSigns : llvm::PassInfoMixin<KeepZeroSigns> {
  llvm::PreservedAnalyses run(llvm::Function &function, llvm::FunctionAnalysisManager &);

  static bool parse(llvm::StringRef name, llvm::FunctionPassManager &passes,
                    llvm::ArrayRef<llvm::PassBuilder::PipelineElement>) {
    if (name != "loom-keep-zero-signs")
      return false;
    passes.addPass(KeepZeroSigns());
    return true;
  }
};
