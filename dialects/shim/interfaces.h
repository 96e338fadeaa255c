// MLIR's op interfaces, answered for every Loom op from its traits.
#ifndef LOOM_INTERFACES_H
#define LOOM_INTERFACES_H

#include "loom.h"

#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/CallInterfaces.h"
#include "mlir/Interfaces/LoopLikeInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace loom {
using namespace mlir;

const LoomDefinition &definition();

inline bool has(Operation *op, uint32_t traits) {
  intptr_t kind = loomOpKind(wrap(op));
  return kind >= 0 && (definition().ops[kind].traits & traits);
}

// Which invocations execute together. Collectives read it, and barriers write it.
struct Convergence : SideEffects::Resource::Base<Convergence> {
  StringRef getName() final { return "Convergence"; }
};

// Stands for every op that has these interfaces. It is never registered under a name of its own.
template <template <typename> class... Interfaces>
struct Prototype : Op<Prototype<Interfaces...>, Interfaces...> {
  using Base = Op<Prototype, Interfaces...>;
  using Base::Base;
  static StringRef getOperationName() { return "loom.prototype"; }
  static bool classof(Operation *op) { return loomOpKind(wrap(op)) >= 0; }
  static detail::InterfaceMap interfaces() {
    return detail::InterfaceMap::get<Interfaces<Prototype>...>();
  }
  Operation *op() { return this->getOperation(); }

  void getEffects(SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
    auto flags = op()->template getAttrOfType<StringAttr>("flags");
    bool isVolatile = flags && flags.getValue().contains("volatile");
    if (has(op(), LoomTraitReads))
      effects.emplace_back(MemoryEffects::Read::get());
    if (has(op(), LoomTraitWrites) || isVolatile)
      effects.emplace_back(MemoryEffects::Write::get());
    if (has(op(), LoomTraitAllocates))
      effects.emplace_back(MemoryEffects::Allocate::get(), op()->getOpResult(0));
    if (has(op(), LoomTraitConvergent))
      effects.emplace_back(MemoryEffects::Read::get(), Convergence::get());
    if (has(op(), LoomTraitSynchronizes))
      effects.emplace_back(MemoryEffects::Write::get(), Convergence::get());
  }
  Speculation::Speculatability getSpeculatability() {
    return has(op(), LoomTraitSpeculatable) ? Speculation::Speculatable
                                            : Speculation::NotSpeculatable;
  }

  // A Loom symbol is private unless it says `public`; MLIR's default is the opposite.
  bool isPrivate() { return !op()->hasAttr("public"); }
  // MLIR's data flow asks this to learn whether it sees every caller. It does not: it skips launch
  // regions, and it would put constants in the place of parameters that a signature's types name.
  bool isPublic() { return !isPrivate() || has(op(), LoomTraitCallable); }
  SymbolTable::Visibility getVisibility() {
    return isPrivate() ? SymbolTable::Visibility::Private : SymbolTable::Visibility::Public;
  }
  void setVisibility(SymbolTable::Visibility visibility) {
    op()->removeAttr(SymbolTable::getVisibilityAttrName());
    if (visibility != SymbolTable::Visibility::Public)
      op()->removeAttr("public");
    else if (has(op(), LoomTraitMayBePublic))
      op()->setAttr("public", UnitAttr::get(op()->getContext()));
  }
  void setPrivate() { setVisibility(SymbolTable::Visibility::Private); }
  void setNested() { setVisibility(SymbolTable::Visibility::Nested); }
  void setPublic() { setVisibility(SymbolTable::Visibility::Public); }
  bool isDeclaration() { return has(op(), LoomTraitDeclaration); }
  bool canDiscardOnUseEmpty() {
    auto convention = op()->template getAttrOfType<StringAttr>("convention");
    bool runsUnasked = convention && (convention == "initializer" || convention == "deinitializer");
    return isPrivate() && !has(op(), LoomTraitRoot) && !op()->hasAttr("retain") && !runsUnasked;
  }
  LogicalResult verifySymbolUses(SymbolTableCollection &tables) {
    bool valid = true;
    for (NamedAttribute attribute : op()->getAttrs())
      if (auto name = dyn_cast<FlatSymbolRefAttr>(attribute.getValue()))
        valid &= definition().verifyUse(wrap(op()), wrap(attribute.getName().getValue()),
                                        wrap(tables.lookupNearestSymbolFrom(op(), name)));
    return success(valid);
  }

  StringRef regionNames() { return unwrap(definition().ops[loomOpKind(wrap(op()))].regions); }
  Region *getCallableRegion() { return &op()->getRegion(regionNames().starts_with("workload")); }
  ArrayRef<Type> getArgumentTypes() { return signature().getInputs(); }
  ArrayRef<Type> getResultTypes() { return signature().getResults(); }
  FunctionType signature() {
    TypeRange results;
    if (regionNames().ends_with("returns"))
      results = op()->getRegion(1).getArgumentTypes();
    return FunctionType::get(op()->getContext(), getCallableRegion()->getArgumentTypes(), results);
  }

  SmallVector<Region *> getLoopRegions() { return {&op()->getRegion(0)}; }

  CallInterfaceCallable getCallableForCallee() {
    return op()->template getAttrOfType<SymbolRefAttr>("callee");
  }
  void setCalleeFromCallable(CallInterfaceCallable callee) {
    op()->setAttr("callee", cast<SymbolRefAttr>(callee));
  }
  Operation::operand_range getArgOperands() { return getArgOperandsMutable(); }
  MutableOperandRange getArgOperandsMutable() {
    auto mentions = op()->template getAttrOfType<IntegerAttr>("mentions");
    return {op(), 0, unsigned(op()->getNumOperands() - (mentions ? mentions.getInt() : 0))};
  }

  // Loom has no attributes on arguments or results.
  ArrayAttr getArgAttrsAttr() { return {}; }
  ArrayAttr getResAttrsAttr() { return {}; }
  void setArgAttrsAttr(ArrayAttr) {}
  void setResAttrsAttr(ArrayAttr) {}
  Attribute removeArgAttrsAttr() { return {}; }
  Attribute removeResAttrsAttr() { return {}; }
};

template <template <typename> class... Interfaces>
detail::InterfaceMap interfacesOfUser(uint32_t traits) {
  if (traits & LoomTraitUsesSymbols)
    return Prototype<Interfaces..., SymbolUserOpInterface::Trait>::interfaces();
  return Prototype<Interfaces...>::interfaces();
}

inline detail::InterfaceMap interfacesFor(uint32_t traits) {
  if (traits & LoomTraitCallable)
    return Prototype<SymbolOpInterface::Trait, ArgAndResultAttrsOpInterface::Trait,
                     CallableOpInterface::Trait, SymbolUserOpInterface::Trait>::interfaces();
  if (traits & LoomTraitCall)
    return Prototype<ArgAndResultAttrsOpInterface::Trait, CallOpInterface::Trait,
                     SymbolUserOpInterface::Trait>::interfaces();
  if (traits & LoomTraitLoop)
    return Prototype<LoopLikeOpInterface::Trait>::interfaces();
  if (traits & LoomTraitSymbol)
    return Prototype<SymbolOpInterface::Trait, SymbolUserOpInterface::Trait>::interfaces();
  if (traits & LoomTraitKnownEffects)
    return interfacesOfUser<MemoryEffectOpInterface::Trait, ConditionallySpeculatable::Trait>(
        traits);
  return interfacesOfUser<>(traits);
}

} // namespace loom
#endif
