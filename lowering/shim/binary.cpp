// The `gpu.binary` that holds an artifact.
#include "lowering.h"

#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace mlir;

void loomReplaceByBinary(MlirOperation container, MlirAttribute target, LoomObjectKind kind,
                         MlirStringRef bytes) {
  auto module = cast<gpu::GPUModuleOp>(unwrap(container));
  OpBuilder builder(module);
  auto format = kind == LoomObjectBinary     ? gpu::CompilationTarget::Binary
                : kind == LoomObjectAssembly ? gpu::CompilationTarget::Assembly
                                             : gpu::CompilationTarget::Offload;
  Attribute object =
      gpu::ObjectAttr::get(unwrap(target), format, builder.getStringAttr(unwrap(bytes)));
  gpu::BinaryOp::create(builder, module.getLoc(), module.getName(), nullptr,
                        builder.getArrayAttr(object));
  module.erase();
}
