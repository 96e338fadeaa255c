// The `loom` dialect, which owns the types and attributes that all Loom dialects share.
#ifndef LOOM_TYPES_H
#define LOOM_TYPES_H

#include "mlir/IR/Dialect.h"

namespace loom {

class BaseDialect : public mlir::Dialect {
public:
  explicit BaseDialect(mlir::MLIRContext *context);
  static llvm::StringRef getDialectNamespace() { return "loom"; }

  mlir::Type parseType(mlir::DialectAsmParser &parser) const override;
  void printType(mlir::Type type, mlir::DialectAsmPrinter &printer) const override;
  mlir::Attribute parseAttribute(mlir::DialectAsmParser &parser, mlir::Type) const override;
  void printAttribute(mlir::Attribute attribute, mlir::DialectAsmPrinter &printer) const override;
};

} // namespace loom
#endif
