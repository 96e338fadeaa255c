// The one MLIR syntax that all Loom ops share:
//
//   op     = name [symbol] [operands] [successors] [attributes] [":" types] ["->" types] region*
//   region = word ["(" arguments ")"] ["{" ... "}"]
#ifndef LOOM_SYNTAX_H
#define LOOM_SYNTAX_H

#include "mlir/IR/OpImplementation.h"

namespace loom {

// `regions` holds the names of the op's regions, separated by spaces.
mlir::ParseResult parseOp(mlir::OpAsmParser &parser, mlir::OperationState &state, bool isSymbol,
                          llvm::StringRef regions);
void printOp(mlir::OpAsmPrinter &printer, mlir::Operation *op, llvm::StringRef regions);

} // namespace loom
#endif
