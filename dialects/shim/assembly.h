// What Rust holds while it parses or prints one op.
#ifndef LOOM_ASSEMBLY_H
#define LOOM_ASSEMBLY_H

#include "loom.h"

#include "mlir/IR/OpImplementation.h"

struct LoomParser {
  mlir::OpAsmParser &text;
  mlir::OperationState &state;
  const LoomOpRecord &record;
};

struct LoomPrinter {
  mlir::OpAsmPrinter &text;
};

#endif
