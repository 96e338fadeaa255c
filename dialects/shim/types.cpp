// Storage and MLIR syntax of Loom's types and attributes.
#include "types.h"
#include "loom.h"

#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"
#include "mlir/Dialect/GPU/IR/CompilationInterfaces.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/DialectImplementation.h"

using namespace mlir;

namespace loom {

struct ShapedStorage : TypeStorage {
  using KeyTy = std::tuple<unsigned, ArrayRef<int64_t>, Type, Attribute, uint64_t>;
  explicit ShapedStorage(KeyTy key) : key(key) {}
  bool operator==(const KeyTy &other) const { return key == other; }
  static ShapedStorage *construct(TypeStorageAllocator &allocator, KeyTy key) {
    std::get<1>(key) = allocator.copyInto(std::get<1>(key));
    return new (allocator.allocate<ShapedStorage>()) ShapedStorage(key);
  }
  KeyTy key;
};

// `!loom.vector<4xf32>`, `!loom.view<?x64xf16, ?, align 16>`, `!loom.tensor<...>` and
// `!loom.tile<...>`. The builtin vector has no dynamic or zero extents.
struct Shaped : Type::TypeBase<Shaped, Type, ShapedStorage> {
  using Base::Base;
  static constexpr StringLiteral name = "loom.shaped";
  const ShapedStorage::KeyTy &key() const { return getImpl()->key; }
};
static constexpr StringLiteral shapedKeywords[] = {"vector", "view", "tensor", "tile"};

struct NamedStorage : TypeStorage {
  using KeyTy = StringRef;
  explicit NamedStorage(KeyTy key) : key(key) {}
  bool operator==(const KeyTy &other) const { return key == other; }
  static NamedStorage *construct(TypeStorageAllocator &allocator, KeyTy key) {
    return new (allocator.allocate<NamedStorage>()) NamedStorage(allocator.copyInto(key));
  }
  KeyTy key;
};

// A type that is its Loom spelling and nothing more: `!loom.offset`, `!loom.buffer`,
// `!loom.encoding<layout>` and `!loom.opaque<"kernel.async.token">`.
struct Named : Type::TypeBase<Named, Type, NamedStorage> {
  using Base::Base;
  static constexpr StringLiteral name = "loom.named";
  StringRef spelling() const { return getImpl()->key; }
};

struct TaggedStorage : AttributeStorage {
  using KeyTy = std::pair<StringAttr, DictionaryAttr>;
  explicit TaggedStorage(KeyTy key) : key(key) {}
  bool operator==(const KeyTy &other) const { return key == other; }
  static TaggedStorage *construct(AttributeStorageAllocator &allocator, KeyTy key) {
    return new (allocator.allocate<TaggedStorage>()) TaggedStorage(key);
  }
  KeyTy key;
};

// `#loom.word<"device">` and `#loom.family<"ggml.q4_0" {...}>`.
struct Tagged : Attribute::AttrBase<Tagged, Attribute, TaggedStorage> {
  using Base::Base;
  static constexpr StringLiteral name = "loom.tagged";
  const TaggedStorage::KeyTy &key() const { return getImpl()->key; }
};

// MLIR has no attribute for a CPU, so a `gpu.binary` names one as `#loom.word<"cpu:aarch64">`.
struct WordAsTarget : gpu::TargetAttrInterface::ExternalModel<WordAsTarget, Tagged> {
  std::optional<SmallVector<char, 0>> serializeToObject(Attribute, Operation *module,
                                                        const gpu::TargetOptions &) const {
    module->emitError("only `loom-to-binary` compiles for this target");
    return std::nullopt;
  }
  Attribute createObject(Attribute, Operation *, const SmallVector<char, 0> &,
                         const gpu::TargetOptions &) const {
    return {};
  }
};

BaseDialect::BaseDialect(MLIRContext *context)
    : Dialect(getDialectNamespace(), context, TypeID::get<BaseDialect>()) {
  addTypes<Shaped, Named>();
  addAttributes<Tagged>();
  Tagged::attachInterface<WordAsTarget>(*context);
}

static Type parseShaped(DialectAsmParser &parser, unsigned typeClass) {
  SmallVector<int64_t> extents;
  Type element;
  Attribute attachment;
  uint64_t alignment = 0;
  if (parser.parseLess() || parser.parseDimensionList(extents) || parser.parseType(element))
    return {};
  while (succeeded(parser.parseOptionalComma())) {
    if (succeeded(parser.parseOptionalQuestion()))
      attachment = parser.getBuilder().getUnitAttr();
    else if (succeeded(parser.parseOptionalKeyword("align")) ? parser.parseInteger(alignment)
                                                             : parser.parseAttribute(attachment))
      return {};
  }
  if (parser.parseGreater())
    return {};
  return Shaped::get(parser.getContext(), typeClass, ArrayRef(extents), element, attachment,
                     alignment);
}

Type BaseDialect::parseType(DialectAsmParser &parser) const {
  StringRef keyword;
  if (parser.parseKeyword(&keyword))
    return {};
  if (auto *found = llvm::find(shapedKeywords, keyword); found != std::end(shapedKeywords))
    return parseShaped(parser, found - shapedKeywords);
  std::string spelling = keyword.str();
  if (keyword == "opaque") {
    if (parser.parseLess() || parser.parseString(&spelling) || parser.parseGreater())
      return {};
  } else if (keyword == "encoding") {
    StringRef role;
    if (succeeded(parser.parseOptionalLess())) {
      if (parser.parseKeyword(&role) || parser.parseGreater())
        return {};
      spelling += ("<" + role + ">").str();
    }
  } else if (keyword != "offset" && keyword != "buffer") {
    parser.emitError(parser.getNameLoc(), "unknown Loom type '") << keyword << "'";
    return {};
  }
  return Named::get(getContext(), StringRef(spelling));
}

void BaseDialect::printType(Type type, DialectAsmPrinter &printer) const {
  if (auto named = dyn_cast<Named>(type)) {
    StringRef spelling = named.spelling();
    if (spelling == "offset" || spelling == "buffer" || spelling.split('<').first == "encoding") {
      printer << spelling;
    } else {
      printer << "opaque<";
      printer.printString(spelling);
      printer << '>';
    }
    return;
  }
  auto [typeClass, extents, element, attachment, alignment] = cast<Shaped>(type).key();
  printer << shapedKeywords[typeClass] << '<';
  for (int64_t extent : extents) {
    if (ShapedType::isDynamic(extent))
      printer << "?x";
    else
      printer << extent << 'x';
  }
  printer << element;
  if (isa_and_present<UnitAttr>(attachment))
    printer << ", ?";
  else if (attachment)
    printer << ", " << attachment;
  if (alignment)
    printer << ", align " << alignment;
  printer << '>';
}

Attribute BaseDialect::parseAttribute(DialectAsmParser &parser, Type) const {
  StringRef keyword;
  std::string name;
  NamedAttrList parameters;
  if (parser.parseKeyword(&keyword))
    return {};
  if (keyword != "word" && keyword != "family") {
    parser.emitError(parser.getNameLoc(), "unknown Loom attribute '") << keyword << "'";
    return {};
  }
  bool isFamily = keyword == "family";
  if (parser.parseLess() || parser.parseKeywordOrString(&name) ||
      (isFamily && parser.parseOptionalAttrDict(parameters)) || parser.parseGreater())
    return {};
  return Tagged::get(getContext(), StringAttr::get(getContext(), name),
                     isFamily ? parameters.getDictionary(getContext()) : DictionaryAttr());
}

void BaseDialect::printAttribute(Attribute attribute, DialectAsmPrinter &printer) const {
  auto [name, parameters] = cast<Tagged>(attribute).key();
  printer << (parameters ? "family<" : "word<");
  printer.printKeywordOrString(name.getValue());
  if (parameters && !parameters.empty())
    printer << ' ' << parameters;
  printer << '>';
}

} // namespace loom

LoomTypeParts loomTypeSplit(MlirType handle) {
  Type type = unwrap(handle);
  LoomTypeParts parts{};
  if (type.isIndex()) {
    parts.typeClass = LoomTypeIndex;
  } else if (auto shaped = dyn_cast<loom::Shaped>(type)) {
    auto [typeClass, extents, element, attachment, alignment] = shaped.key();
    parts.typeClass = LoomTypeClass(typeClass);
    parts.number = alignment;
    parts.extents = extents.data();
    parts.rank = extents.size();
    parts.element = wrap(element);
    parts.attachment = wrap(attachment);
  } else if (auto named = dyn_cast<loom::Named>(type)) {
    parts.typeClass = LoomTypeNamed;
    parts.name = wrap(named.spelling());
  } else if (type.isSignlessInteger()) {
    parts.typeClass = LoomTypeInteger;
    parts.number = cast<IntegerType>(type).getWidth();
  } else {
    parts.typeClass = isa<Float32Type>(type)        ? LoomTypeF32
                      : isa<Float16Type>(type)      ? LoomTypeF16
                      : isa<BFloat16Type>(type)     ? LoomTypeBF16
                      : isa<Float64Type>(type)      ? LoomTypeF64
                      : isa<Float8E4M3FNType>(type) ? LoomTypeF8E4M3
                      : isa<Float8E5M2Type>(type)   ? LoomTypeF8E5M2
                                                    : LoomTypeForeign;
  }
  return parts;
}

MlirType loomTypeJoin(MlirContext handle, const LoomTypeParts *parts) {
  MLIRContext *context = unwrap(handle);
  switch (parts->typeClass) {
  case LoomTypeNamed:
    return wrap(loom::Named::get(context, unwrap(parts->name)));
  case LoomTypeIndex:
    return wrap(IndexType::get(context));
  case LoomTypeInteger:
    return wrap(IntegerType::get(context, parts->number));
  case LoomTypeF8E4M3:
    return wrap(Float8E4M3FNType::get(context));
  case LoomTypeF8E5M2:
    return wrap(Float8E5M2Type::get(context));
  case LoomTypeF16:
    return wrap(Float16Type::get(context));
  case LoomTypeBF16:
    return wrap(BFloat16Type::get(context));
  case LoomTypeF32:
    return wrap(Float32Type::get(context));
  case LoomTypeF64:
    return wrap(Float64Type::get(context));
  default:
    return wrap(loom::Shaped::get(context, unsigned(parts->typeClass),
                                  ArrayRef(parts->extents, parts->rank), unwrap(parts->element),
                                  unwrap(parts->attachment), parts->number));
  }
}

MlirAttribute loomTaggedAttrGet(MlirContext context, MlirStringRef name, MlirAttribute parameters) {
  return wrap(loom::Tagged::get(unwrap(context), StringAttr::get(unwrap(context), unwrap(name)),
                                cast_if_present<DictionaryAttr>(unwrap(parameters))));
}

bool loomTaggedAttrSplit(MlirAttribute attribute, MlirStringRef *name, MlirAttribute *parameters) {
  auto tagged = dyn_cast<loom::Tagged>(unwrap(attribute));
  if (!tagged)
    return false;
  *name = wrap(tagged.key().first.getValue());
  *parameters = wrap(Attribute(tagged.key().second));
  return true;
}
