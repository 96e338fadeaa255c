// MLIR's own rewrites, and the parts of its types and attributes.
#include "raise.h"

#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"
#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Conversion/ControlFlowToSCF/ControlFlowToSCF.h"
#include "mlir/Dialect/Affine/Transforms/Transforms.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SCF/Transforms/Transforms.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/Transforms/LoweringPatterns.h"
#include "mlir/Dialect/Vector/Transforms/VectorRewritePatterns.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/Transforms/DialectConversion.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

void loomRaiseInsertDialects(MlirDialectRegistry registry) {
  unwrap(registry)
      ->insert<arith::ArithDialect, cf::ControlFlowDialect, memref::MemRefDialect, scf::SCFDialect,
               ub::UBDialect, vector::VectorDialect>();
}

namespace {

// Ends a path that never leaves `region`, with the terminator that leaves it and no real values.
Operation *createExit(OpBuilder &builder, Location location, Region &region) {
  Operation *parent = region.getParentOp();
  auto function = dyn_cast<FunctionOpInterface>(parent);
  SmallVector<Value> values;
  TypeRange types = function ? TypeRange(function.getResultTypes()) : TypeRange(parent->getResults());
  for (Type type : types)
    values.push_back(ub::PoisonOp::create(builder, location, type));
  StringRef name = isa<gpu::GPUFuncOp>(parent) ? "gpu.return" : function ? "func.return" : "scf.yield";
  return builder.create(location, builder.getStringAttr(name), values);
}

// MLIR's own can end an endless loop only in a `func.func`.
struct Lifting : ControlFlowToSCFTransformation {
  FailureOr<Operation *> createUnreachableTerminator(Location location, OpBuilder &builder,
                                                     Region &region) override {
    return createExit(builder, location, region);
  }
};

LogicalResult liftBranches(IRRewriter &rewriter, Operation *function) {
  (void)eraseUnreachableBlocks(rewriter, function->getRegions());
  SmallVector<Region *> regions;
  function->walk([&](Operation *op) {
    if (op == function || isa<scf::ExecuteRegionOp>(op))
      regions.push_back(&op->getRegion(0));
  });
  for (Region *region : regions) {
    // With two kinds of exit, a region would keep several blocks.
    for (auto end : llvm::make_early_inc_range(region->getOps<ub::UnreachableOp>())) {
      rewriter.setInsertionPoint(end);
      createExit(rewriter, end.getLoc(), *region);
      end.erase();
    }
    Lifting lifting;
    DominanceInfo dominance;
    if (failed(transformCFGToSCF(*region, lifting, dominance)))
      return failure();
  }
  return success();
}

LogicalResult lowerAffine(Operation *function) {
  RewritePatternSet patterns(function->getContext());
  populateAffineToStdConversionPatterns(patterns);
  populateAffineToVectorConversionPatterns(patterns);
  affine::populateAffineExpandIndexOpsPatterns(patterns);
  ConversionTarget target(*function->getContext());
  target.addLegalDialect("arith", "memref", "scf", "ub", "vector");
  return applyPartialConversion(function, target, std::move(patterns));
}

bool reducesMoreThan(Operation *function, int64_t elements) {
  auto check = [&](vector::MultiDimReductionOp op) {
    bool isLonger = op.getSourceVectorType().getNumElements() > elements;
    return isLonger ? WalkResult::interrupt() : WalkResult::advance();
  };
  return function->walk(check).wasInterrupted();
}

} // namespace

bool loomRaiseReduce(MlirOperation handle, int64_t mostVectorElements) {
  Operation *function = unwrap(handle);
  IRRewriter rewriter(function->getContext());
  if (failed(lowerAffine(function)) || failed(liftBranches(rewriter, function)))
    return false;
  // A loop that is mapped to processors is meant to be shared out, and not to be run by each.
  function->walk([&](scf::ForallOp loop) {
    if (!loop.getMapping() && loop.getOutputs().empty()) {
      rewriter.setInsertionPoint(loop);
      (void)scf::forallToForLoop(rewriter, loop);
    }
  });

  RewritePatternSet patterns(function->getContext());
  vector::populateVectorScanLoweringPatterns(patterns);
  vector::populateVectorOuterProductLoweringPatterns(patterns);
  arith::populateExpandScalingExtTruncPatterns(patterns);
  arith::populateExpandF8E8M0Patterns(patterns);
  // The vectorizer spreads both factors of a product over all its loops. Where that is too much, it
  // becomes a contraction.
  if (reducesMoreThan(function, mostVectorElements)) {
    vector::populateVectorTransferPermutationMapLoweringPatterns(patterns);
    vector::populateSinkVectorOpsPatterns(patterns);
    vector::populateVectorReductionToContractPatterns(patterns);
  }
  GreedyRewriteConfig config;
  config.setRegionSimplificationLevel(GreedySimplifyRegionLevel::Disabled);
  // It fails only to say that more could be folded.
  (void)applyPatternsGreedily(function, std::move(patterns), config);
  return true;
}

bool loomRaiseMatrixType(MlirType type, LoomMatrixType *parts) {
  auto matrix = dyn_cast<gpu::MMAMatrixType>(unwrap(type));
  if (!matrix)
    return false;
  Type element = matrix.getElementType();
  bool isUnsigned = element.isUnsignedInteger();
  if (element.isInteger())
    element = IntegerType::get(element.getContext(), element.getIntOrFloatBitWidth());
  *parts = {matrix.getShape()[0], matrix.getShape()[1], wrap(element), isUnsigned,
            matrix.getOperand().front()};
  return true;
}

bool loomRaiseBytes(MlirAttribute attribute, MlirStringCallback write, void *data) {
  auto put = [&](ArrayRef<char> bytes) { write({bytes.data(), bytes.size()}, data); };
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(unwrap(attribute))) {
    put(resource.getData());
    return !resource.getData().empty();
  }
  if (auto number = dyn_cast<FloatAttr>(unwrap(attribute))) {
    auto one = DenseElementsAttr::get(RankedTensorType::get({}, number.getType()), number.getValue());
    put(one.getRawData());
    return true;
  }
  auto dense = dyn_cast<DenseIntOrFPElementsAttr>(unwrap(attribute));
  if (!dense)
    return false;
  if (dense.getElementType().isInteger(1)) {
    for (bool bit : dense.getValues<bool>())
      put(char(bit));
    return true;
  }
  for (int64_t copies = dense.isSplat() ? dense.size() : 1; copies > 0; --copies)
    put(dense.getRawData());
  return true;
}
