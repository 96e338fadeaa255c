// The uniform syntax, which every op is also read in. It shows an op as it is stored:
//
//   op     = name [symbol] [operands] [successors] [attributes] [":" types] ["->" types] region*
//   region = word ["(" arguments ")"] ["{" ... "}"]
#ifndef LOOM_UNIFORM_H
#define LOOM_UNIFORM_H

#include "mlir/IR/OpImplementation.h"

namespace loom {

// `regions` holds the names of the op's regions, separated by spaces.
mlir::ParseResult parseUniform(mlir::OpAsmParser &parser, mlir::OperationState &state,
                               bool isSymbol, llvm::StringRef regions);

} // namespace loom
#endif
