// Attributes of the standard dialects, and their conversion to the llvm dialect.
#include "lowering.h"

#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMAttrs.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/AttrTypeSubElements.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/DialectInterface.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/ROCDL/ROCDLToLLVMIRTranslation.h"
#include "mlir/Transforms/DialectConversion.h"

#include <mutex>

using namespace mlir;

MlirAttribute loomArithFastMath(MlirContext context, uint32_t bits) {
  return wrap(arith::FastMathFlagsAttr::get(unwrap(context), arith::FastMathFlags(bits)));
}

MlirAttribute loomArithOverflow(MlirContext context, uint32_t bits) {
  return wrap(
      arith::IntegerOverflowFlagsAttr::get(unwrap(context), arith::IntegerOverflowFlags(bits)));
}

MlirAttribute loomLlvmFastMath(MlirContext context, uint32_t bits) {
  return wrap(LLVM::FastmathFlagsAttr::get(unwrap(context), LLVM::FastmathFlags(bits)));
}

MlirAttribute loomLlvmRange(MlirContext context, unsigned width, int64_t low, int64_t high) {
  return wrap(LLVM::ConstantRangeAttr::get(unwrap(context), APInt(width, low, true, true),
                                           APInt(width, high, true, true)));
}

MlirAttribute loomLlvmMemoryModelTag(MlirContext context, MlirStringRef prefix,
                                     MlirStringRef suffix) {
  return wrap(LLVM::MMRATagAttr::get(unwrap(context), unwrap(prefix), unwrap(suffix)));
}

// Never by name: translating a named scope twice into one LLVM context corrupts it.
void loomLlvmAliasScopes(MlirContext context, MlirAttribute *scopes, intptr_t count) {
  auto domain = LLVM::AliasScopeDomainAttr::get(unwrap(context));
  for (MlirAttribute &scope : MutableArrayRef(scopes, count))
    scope = wrap(LLVM::AliasScopeAttr::get(domain));
}

void loomDropMemorySpaces(MlirOperation op) {
  AttrTypeReplacer replacer;
  replacer.addReplacement([](MemRefType type) -> Type {
    return MemRefType(MemRefType::Builder(type).setMemorySpace({}));
  });
  replacer.addReplacement([](UnrankedMemRefType type) -> Type {
    return UnrankedMemRefType::get(type.getElementType(), Attribute());
  });
  replacer.recursivelyReplaceElementsIn(unwrap(op), /*replaceAttrs=*/true, /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
}

namespace {

struct Rules {
  explicit Rules(MLIRContext *context) : types(context), target(*context) {
    RewritePatternSet all(context);
    populateSCFToControlFlowConversionPatterns(all);
    cf::populateControlFlowToLLVMConversionPatterns(types, all);
    arith::populateArithToLLVMConversionPatterns(types, all);
    populateMathToLLVMConversionPatterns(types, all);
    populateVectorToLLVMConversionPatterns(types, all);
    patterns = std::move(all);
    target.addLegalDialect("llvm", "rocdl");
    target.addIllegalDialect("arith", "math", "vector", "scf", "cf");
  }

  LLVMTypeConverter types;
  ConversionTarget target;
  FrozenRewritePatternSet patterns;
};

// Building the patterns costs more than converting a small kernel. As an interface of a dialect,
// they are built once for each context, and go with it.
struct Conversion : DialectInterface::Base<Conversion> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Conversion)

  explicit Conversion(Dialect *dialect) : Base(dialect) {}

  static Conversion &of(Dialect *llvm) {
    Conversion *known = llvm->getRegisteredInterface<Conversion>();
    return known ? *known : llvm->addInterface<Conversion>();
  }

  std::once_flag once;
  std::optional<Rules> rules;
};

} // namespace

void loomPrepareForLowering(MlirDialectRegistry registry) {
  unwrap(registry)->addExtension(
      +[](MLIRContext *, LLVM::LLVMDialect *llvm) { Conversion::of(llvm); });
  registerBuiltinDialectTranslation(*unwrap(registry));
  registerLLVMDialectTranslation(*unwrap(registry));
  registerROCDLDialectTranslation(*unwrap(registry));
}

bool loomConvertToLlvm(MlirOperation module) {
  MLIRContext *context = unwrap(module)->getContext();
  Conversion &conversion = Conversion::of(context->getLoadedDialect("llvm"));
  std::call_once(conversion.once, [&] { conversion.rules.emplace(context); });
  ConversionConfig config;
  config.allowPatternRollback = false;
  config.foldingMode = DialectConversionFoldingMode::Never;
  return succeeded(applyPartialConversion(unwrap(module), conversion.rules->target,
                                          conversion.rules->patterns, config));
}
