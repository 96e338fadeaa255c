// Registers the ops of the table that Rust supplies. One class serves them all, where
// `mlir-tblgen` would write one for each: that takes minutes to compile after every edit.
#include "assembly.h"
#include "interfaces.h"
#include "types.h"

#include "mlir/Bytecode/BytecodeImplementation.h"
#include "mlir/IR/Builders.h"
#include "mlir/Transforms/InliningUtils.h"

#include <atomic>

namespace loom {
namespace {

std::atomic<const LoomDefinition *> theDefinition;

// An op's TypeID is the address of its slot, so its kind is one subtraction away. A dialect takes
// the slot of its first op, in the second array.
constexpr intptr_t maxKinds = 1024;
uint64_t opSlots[maxKinds], dialectSlots[maxKinds];

TypeID idOfKind(intptr_t kind) { return TypeID::getFromOpaquePointer(&opSlots[kind]); }
StringRef dialectOfKind(intptr_t kind) {
  return unwrap(definition().ops[kind].name).split('.').first;
}

// Attributes live in the op's dictionary, so the hooks for properties have nothing to do.
class TableOp : public OperationName::Impl {
public:
  TableOp(Dialect *dialect, intptr_t kind, const LoomOpRecord &record)
      : Impl(unwrap(record.name), dialect, idOfKind(kind), interfacesFor(record.traits)),
        record(record) {}

  bool hasTrait(TypeID id) final {
    return is<OpTrait::IsTerminator>(id, LoomTraitTerminator) ||
           is<OpTrait::NoTerminator>(id, LoomTraitNoTerminator) ||
           is<OpTrait::IsIsolatedFromAbove>(id, LoomTraitIsolated) ||
           is<OpTrait::ConstantLike>(id, LoomTraitConstant) ||
           is<OpTrait::HasRecursiveMemoryEffects>(id, LoomTraitRecursiveEffects);
  }

  LogicalResult foldHook(Operation *op, ArrayRef<Attribute> operands,
                         SmallVectorImpl<OpFoldResult> &results) final {
    auto *handles = reinterpret_cast<const MlirAttribute *>(operands.data());
    Attribute folded = unwrap(definition().fold(wrap(op), handles, operands.size()));
    if (folded)
      results.push_back(folded);
    return success(bool(folded));
  }
  void getCanonicalizationPatterns(RewritePatternSet &, MLIRContext *) final {}

  LogicalResult verifyInvariants(Operation *op) final {
    return success(definition().verify(wrap(op)));
  }
  LogicalResult verifyRegionInvariants(Operation *op) final {
    if (!(record.traits & LoomTraitIsolated))
      return success();
    return success(succeeded(OpTrait::impl::verifyIsIsolatedFromAbove(op)) &&
                   definition().verifyRegions(wrap(op)));
  }

  OperationName::ParseAssemblyFn getParseAssemblyFn() final {
    return [this](OpAsmParser &parser, OperationState &state) {
      LoomParser handle{parser, state, record};
      return ParseResult(success(definition().parse(&record - definition().ops, &handle)));
    };
  }
  void printAssembly(Operation *op, OpAsmPrinter &printer, StringRef) final {
    LoomPrinter handle{printer};
    if (!definition().print(wrap(op), &handle))
      printer.printGenericOp(op);
  }

  std::optional<Attribute> getInherentAttr(Operation *op, StringRef name) final {
    return op->getDiscardableAttr(name);
  }
  void setInherentAttr(Operation *op, StringAttr name, Attribute value) final {
    op->setDiscardableAttr(name, value);
  }
  void populateDefaultAttrs(const OperationName &, NamedAttrList &) final {}
  void populateInherentAttrs(Operation *, NamedAttrList &) final {}
  LogicalResult verifyInherentAttrs(OperationName, NamedAttrList &,
                                    function_ref<InFlightDiagnostic()>) final {
    return success();
  }
  int getOpPropertyByteSize() final { return 0; }
  void initProperties(OperationName, OpaqueProperties, OpaqueProperties) final {}
  void deleteProperties(OpaqueProperties) final {}
  void populateDefaultProperties(OperationName, OpaqueProperties) final {}
  LogicalResult setPropertiesFromAttr(OperationName, OpaqueProperties, Attribute,
                                      function_ref<InFlightDiagnostic()> emitError) final {
    return emitError() << "Loom ops take attributes, not properties";
  }
  Attribute getPropertiesAsAttr(Operation *) final { return {}; }
  void copyProperties(OpaqueProperties, OpaqueProperties) final {}
  bool compareProperties(OpaqueProperties, OpaqueProperties) final { return true; }
  llvm::hash_code hashProperties(OpaqueProperties) final { return {}; }

private:
  template <template <typename> class Trait> bool is(TypeID id, uint32_t bit) {
    return (record.traits & bit) && id == TypeID::get<Trait>();
  }

  const LoomOpRecord &record;
};

struct Inliner : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;

  bool isLegalToInline(Operation *call, Operation *callee, bool) const final {
    auto isForbidden = [](Operation *op) {
      auto policy = op->getAttrOfType<StringAttr>("inlining");
      return policy && policy == "noinline";
    };
    // What a function says of its parameters and its target would be lost with it.
    bool hasTerms = callee->hasAttr("predicates") || callee->hasAttr("target");
    return !isForbidden(call) && !isForbidden(callee) && !hasTerms;
  }
  bool isLegalToInline(Region *, Region *source, bool, IRMapping &) const final {
    return source->empty() || source->hasOneBlock();
  }
  bool isLegalToInline(Operation *op, Region *, bool, IRMapping &) const final {
    bool leavesWithoutValues = has(op, LoomTraitTerminator) && !has(op, LoomTraitKnownEffects);
    return !has(op, LoomTraitExits) && !leavesWithoutValues;
  }
  void handleTerminator(Operation *op, ValueRange results) const final {
    for (auto [result, value] : llvm::zip(results, op->getOperands()))
      result.replaceAllUsesWith(value);
  }
};

struct Version : DialectVersion {};

struct Bytecode : BytecodeDialectInterface {
  explicit Bytecode(Dialect *dialect) : BytecodeDialectInterface(dialect) {}

  void writeVersion(DialectBytecodeWriter &writer) const final {
    writer.writeVarInt(definition().bytecodeVersion);
  }
  std::unique_ptr<DialectVersion> readVersion(DialectBytecodeReader &reader) const final {
    uint64_t version;
    if (failed(reader.readVarInt(version)))
      return nullptr;
    if (version > definition().bytecodeVersion) {
      reader.emitError() << "the file has Loom bytecode version " << version
                         << ", and this release reads up to " << definition().bytecodeVersion;
      return nullptr;
    }
    return std::make_unique<Version>();
  }
};

class TableDialect : public Dialect {
public:
  TableDialect(StringRef name, MLIRContext *context, TypeID id) : Dialect(name, context, id) {
    context->loadDialect<BaseDialect>();
    addInterfaces<Inliner, Bytecode>();
    for (intptr_t kind = 0; kind < definition().opCount; ++kind)
      if (dialectOfKind(kind) == name)
        RegisteredOperationName::insert(
            std::make_unique<TableOp>(this, kind, definition().ops[kind]), {});
  }

  Operation *materializeConstant(OpBuilder &builder, Attribute value, Type type,
                                 Location location) override {
    intptr_t kind = definition().constantKind(wrap(type));
    if (kind < 0)
      return nullptr;
    // A pass may not load a dialect, and the constant of one may be an op of another.
    auto name = RegisteredOperationName::lookup(idOfKind(kind), getContext());
    if (!name)
      return nullptr;
    OperationState state(location, *name);
    state.addTypes(type);
    state.addAttribute("value", value);
    return builder.create(state);
  }
};

// Calls `visit(name, id)` for each dialect. The table keeps the ops of a dialect together.
template <typename Visit> void forEachDialect(Visit visit) {
  for (intptr_t kind = 0; kind < definition().opCount; ++kind)
    if (kind == 0 || dialectOfKind(kind) != dialectOfKind(kind - 1))
      visit(dialectOfKind(kind), TypeID::getFromOpaquePointer(&dialectSlots[kind]));
}

} // namespace

const LoomDefinition &definition() { return *theDefinition.load(std::memory_order_relaxed); }

} // namespace loom

using namespace loom;

void loomRegisterDialects(MlirDialectRegistry registry, const LoomDefinition *table) {
  if (table->opCount > maxKinds)
    llvm::report_fatal_error("the op table has outgrown maxKinds");
  theDefinition = table;
  unwrap(registry)->insert<BaseDialect>();
  forEachDialect([&](StringRef name, TypeID id) {
    unwrap(registry)->insert(id, name, [=](MLIRContext *context) {
      return context->getOrLoadDialect(
          name, id, [=] { return std::make_unique<TableDialect>(name, context, id); });
    });
  });
}

void loomLoadDialects(MlirContext context) {
  forEachDialect([&](StringRef name, TypeID) { unwrap(context)->getOrLoadDialect(name); });
}

intptr_t loomOpKind(MlirOperation op) {
  auto id = uintptr_t(unwrap(op)->getName().getTypeID().getAsOpaquePointer());
  uintptr_t kind = (id - uintptr_t(opSlots)) / sizeof(opSlots[0]);
  return kind < maxKinds ? intptr_t(kind) : -1;
}

void loomWalkForeignReferences(MlirOperation root,
                               void (*visit)(MlirOperation, MlirStringRef, void *), void *data) {
  unwrap(root)->walk([&](Operation *op) {
    bool isLoom = loomOpKind(wrap(op)) >= 0;
    for (NamedAttribute attribute : op->getAttrDictionary()) {
      if (isLoom && !attribute.getName().getValue().contains('.'))
        continue;
      attribute.getValue().walk<WalkOrder::PreOrder>([&](SymbolRefAttr symbol) {
        visit(wrap(op), wrap(symbol.getRootReference().getValue()), data);
        return WalkResult::skip();
      });
    }
  });
}

MlirOperation loomOpCreate(intptr_t kind, MlirOperationState *state) {
  Location location = unwrap(state->location);
  MLIRContext *context = location.getContext();
  OperationName name = kind < 0 ? OperationName(unwrap(state->name), context)
                                : *RegisteredOperationName::lookup(idOfKind(kind), context);
  NamedAttrList attributes;
  for (const MlirNamedAttribute &named : ArrayRef(state->attributes, state->nAttributes))
    attributes.append(unwrap(named.name), unwrap(named.attribute));
  // Each handle is one pointer, as the class that it stands for is.
  ArrayRef types(reinterpret_cast<const Type *>(state->results), state->nResults);
  ArrayRef operands(reinterpret_cast<const Value *>(state->operands), state->nOperands);
  ArrayRef successors(reinterpret_cast<Block *const *>(state->successors), state->nSuccessors);
  return wrap(Operation::create(location, name, types, operands, std::move(attributes), nullptr,
                                successors, state->nRegions));
}
