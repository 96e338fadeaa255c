// Parses a translation unit with Clang, and writes what Sema resolved as JSON: flat tables of
// types, declarations and nodes, which `src/ast.rs` reads. What it means is decided in Rust.
//
// This is a shared object of its own, so that only a user of C or C++ loads Clang.

#include "declarations.h"

#include "clang/AST/ASTConsumer.h"
#include "clang/AST/Attr.h"
#include "clang/AST/DeclFriend.h"
#include "clang/AST/ExprCXX.h"
#include "clang/AST/RecordLayout.h"
#include "clang/AST/StmtCXX.h"
#include "clang/Frontend/CompilerInstance.h"
#include "clang/Frontend/FrontendAction.h"
#include "clang/Lex/Preprocessor.h"
#include "clang/Lex/PreprocessorOptions.h"
#include "clang/Sema/ParsedAttr.h"
#include "clang/Sema/Sema.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/VirtualFileSystem.h"

using namespace clang;
using llvm::json::Array;
using llvm::json::Object;
using Json = llvm::json::Value;

namespace {

Json text(StringRef bytes) { return llvm::json::fixUTF8(bytes); }

//===--- Attributes ----------------------------------------------------------------------------===//

// Clang parses the arguments of a scoped attribute only if a plugin also has its bare name.
#define LOOM_ATTRIBUTE(name)                                                                       \
  {ParsedAttr::AS_CXX11, "loom::" #name}, {ParsedAttr::AS_C23, "loom::" #name},                    \
      {ParsedAttr::AS_CXX11, #name}, {ParsedAttr::AS_C23, #name},                                  \
      {ParsedAttr::AS_GNU, "loom_" #name}

// Keeps each `[[loom::name(...)]]` as an annotation, which Clang instantiates with its template.
struct LoomAttribute : ParsedAttrInfo {
  LoomAttribute() {
    static constexpr Spelling spellings[] = {
        LOOM_ATTRIBUTE(assume_aligned),  LOOM_ATTRIBUTE(config),
        LOOM_ATTRIBUTE(device),          LOOM_ATTRIBUTE(flat_workgroup_size),
        LOOM_ATTRIBUTE(force_inline),    LOOM_ATTRIBUTE(import),
        LOOM_ATTRIBUTE(inline),          LOOM_ATTRIBUTE(kernel),
        LOOM_ATTRIBUTE(noalias),         LOOM_ATTRIBUTE(op),
        LOOM_ATTRIBUTE(pipeline),        LOOM_ATTRIBUTE(priority),
        LOOM_ATTRIBUTE(schedule),        LOOM_ATTRIBUTE(symbol),
        LOOM_ATTRIBUTE(target),          LOOM_ATTRIBUTE(template_def),
        LOOM_ATTRIBUTE(type),            LOOM_ATTRIBUTE(unroll),
        LOOM_ATTRIBUTE(workgroup),       LOOM_ATTRIBUTE(workgroup_count),
        LOOM_ATTRIBUTE(workgroup_size),  LOOM_ATTRIBUTE(workgroup_count_range),
        LOOM_ATTRIBUTE(workgroup_size_range)};
    Spellings = spellings;
    OptArgs = 15;
    IsStmt = 1;
  }

  static AnnotateAttr *annotation(Sema &sema, const ParsedAttr &attribute) {
    if (attribute.isStandardAttributeSyntax() && !attribute.hasScope())
      sema.Diag(attribute.getLoc(), sema.Diags.getCustomDiagID(DiagnosticsEngine::Error,
                                                               "this attribute needs 'loom::'"));
    SmallVector<Expr *> arguments;
    for (unsigned index = 0; index < attribute.getNumArgs(); ++index) {
      ExprResult argument;
      if (attribute.isArgIdent(index)) {
        // The parser leaves a lone name unresolved in an attribute that is not Clang's own.
        IdentifierLoc *name = attribute.getArgAsIdent(index);
        CXXScopeSpec scope;
        UnqualifiedId id;
        id.setIdentifier(name->getIdentifierInfo(), name->getLoc());
        argument = sema.ActOnIdExpression(sema.getCurScope(), scope, {}, id, false, false);
      } else {
        argument = attribute.getArgAsExpr(index);
      }
      if (argument.isUsable())
        argument = sema.CheckPlaceholderExpr(argument.get());
      if (argument.isUsable())
        arguments.push_back(argument.get());
    }
    StringRef name = attribute.getAttrName()->getName();
    name.consume_front("loom_");
    return AnnotateAttr::CreateImplicit(sema.Context, ("loom::" + name).str(), arguments.data(),
                                        arguments.size(), attribute.getRange());
  }

  AttrHandling handleDeclAttribute(Sema &sema, Decl *decl, const ParsedAttr &it) const override {
    decl->addAttr(annotation(sema, it));
    return AttributeApplied;
  }

  AttrHandling handleStmtAttribute(Sema &sema, Stmt *, const ParsedAttr &it,
                                   Attr *&result) const override {
    result = annotation(sema, it);
    return AttributeApplied;
  }
};

// Clang knows HIP's attributes, and refuses them in plain C and C++. This gives them our names as
// the parser reads them.
struct HipAttributes {
  Preprocessor &preprocessor;
  // The parentheses that are open since `__attribute__`, or -1 outside of one.
  int depth = -1;

  void see(Token &token) {
    if (token.is(tok::kw___attribute))
      depth = 0;
    else if (depth >= 0 && token.is(tok::l_paren))
      ++depth;
    else if (depth >= 0 && token.is(tok::r_paren))
      depth = depth > 1 ? depth - 1 : -1;
    if (depth < 0 && token.is(tok::identifier) && token.getIdentifierInfo()->isStr("__noinline__"))
      token.setKind(tok::kw___noinline__);
    if (depth != 2 || !token.is(tok::identifier))
      return;
    StringRef name = llvm::StringSwitch<StringRef>(token.getIdentifierInfo()->getName().trim('_'))
                         .Case("global", "loom_kernel")
                         .Case("device", "loom_device")
                         .Case("host", "loom_device")
                         .Case("shared", "loom_workgroup")
                         .Case("amdgpu_flat_work_group_size", "loom_flat_workgroup_size")
                         .Default("");
    if (!name.empty())
      token.setIdentifierInfo(preprocessor.getIdentifierInfo(name));
  }
};

//===--- Bodies that are not read --------------------------------------------------------------===//

// Names the definition of a function, or of its template, alike in each parse of a unit.
std::string bodyKey(const FunctionDecl *it) {
  if (const FunctionDecl *pattern = it->getTemplateInstantiationPattern())
    it = pattern;
  const SourceManager &sources = it->getASTContext().getSourceManager();
  return llvm::json::fixUTF8(sources.getExpansionLoc(it->getLocation()).printToString(sources) +
                             " " + it->getNameAsString());
}

// Whether it has `__device__`, `__global__` or any other attribute of Loom's.
bool isForDevice(const FunctionDecl *it) {
  for (const Decl *declaration : it->redecls())
    for (const AnnotateAttr *attribute : declaration->specific_attrs<AnnotateAttr>())
      if (attribute->getAnnotation().starts_with("loom::"))
        return true;
  return false;
}

// The unit's own functions that have bodies, apart from those inside other functions.
void listDefinitions(const Decl *it, std::vector<const FunctionDecl *> &out) {
  if (!it || it->getASTContext().getSourceManager().isInSystemHeader(it->getLocation()))
    return;
  if (auto *pattern = dyn_cast<TemplateDecl>(it))
    listDefinitions(pattern->getTemplatedDecl(), out);
  else if (auto *befriending = dyn_cast<FriendDecl>(it))
    listDefinitions(befriending->getFriendDecl(), out);
  else if (auto *function = dyn_cast<FunctionDecl>(it)) {
    if (function->doesThisDeclarationHaveABody())
      out.push_back(function);
  } else if (auto *scope = dyn_cast<DeclContext>(it))
    for (const Decl *inner : scope->decls())
      listDefinitions(inner, out);
}

bool encloses(const FunctionDecl *it, SourceLocation location) {
  const SourceManager &sources = it->getASTContext().getSourceManager();
  if (location.isInvalid() || it->getLocation().isInvalid() || it->getEndLoc().isInvalid())
    return false;
  auto place = sources.getDecomposedExpansionLoc(location);
  auto first = sources.getDecomposedExpansionLoc(it->getLocation());
  auto last = sources.getDecomposedExpansionLoc(it->getEndLoc());
  return place.first == first.first && first <= place && place <= last;
}

//===--- The tables ----------------------------------------------------------------------------===//

// Source positions, as `[file, line, column, length]`. A column is one code point.
struct Positions {
  Array files;
  llvm::DenseMap<FileID, size_t> numbers;

  Json of(const SourceManager &sources, const LangOptions &language, SourceLocation location) {
    if (location.isInvalid())
      return nullptr;
    location = sources.getFileLoc(location);
    auto [file, offset] = sources.getDecomposedLoc(location);
    auto [known, isNew] = numbers.try_emplace(file, files.size());
    if (isNew)
      files.push_back(text(sources.getFilename(location)));
    unsigned bytes = sources.getColumnNumber(file, offset) - 1;
    StringRef before = sources.getBufferData(file).substr(offset - bytes, bytes);
    // A very long line is generated text, whose columns are not worth a pass for each node.
    if (bytes < 4096)
      bytes -= llvm::count_if(before, [](char byte) { return (byte & 0xc0) == 0x80; });
    return Array{known->second, sources.getLineNumber(file, offset), bytes + 1,
                 Lexer::MeasureTokenLength(location, sources, language)};
  }
};

class Writer {
public:
  Writer(ASTContext &context, Positions &positions) : context(context), positions(positions) {}

  Array types, decls, nodes, topLevel, kernelTemplates;

  void addTopLevel(const Decl *it) {
    if (auto *pattern = dyn_cast<FunctionTemplateDecl>(it))
      for (auto *attribute : pattern->getTemplatedDecl()->specific_attrs<AnnotateAttr>())
        if (attribute->getAnnotation() == "loom::kernel")
          kernelTemplates.push_back(
              Array{text(pattern->getQualifiedNameAsString()), at(it->getLocation())});
    if (it->isTemplated() || context.getSourceManager().isInSystemHeader(it->getLocation()))
      return;
    if (isa<NamespaceDecl, LinkageSpecDecl, CXXRecordDecl>(it))
      for (const Decl *inner : cast<DeclContext>(it)->decls())
        addTopLevel(inner);
    else if (isa<FunctionDecl, VarDecl>(it) && !it->isImplicit())
      topLevel.push_back(decl(cast<NamedDecl>(it)));
  }

  void finish() {
    while (decls.size() < pending.size())
      decls.push_back(describe(pending[decls.size()]));
  }

private:
  ASTContext &context;
  Positions &positions;
  llvm::DenseMap<void *, size_t> typeNumbers;
  llvm::DenseMap<const Decl *, size_t> declNumbers;
  std::vector<const NamedDecl *> pending;

  Json at(SourceLocation location) {
    return positions.of(context.getSourceManager(), context.getLangOpts(), location);
  }

  size_t decl(const NamedDecl *it) {
    auto [known, isNew] = declNumbers.try_emplace(it->getCanonicalDecl(), pending.size());
    if (isNew)
      pending.push_back(it);
    return known->second;
  }

  bool hasMutableFields(QualType it) {
    auto *record = context.getBaseElementType(it)->getAsCXXRecordDecl();
    return record && record->hasDefinition() && record->hasMutableFields();
  }

  // Keyed with its sugar, since a typedef may change the alignment.
  size_t type(QualType it) {
    if (auto known = typeNumbers.find(it.getAsOpaquePtr()); known != typeNumbers.end())
      return known->second;
    Object out{{"name", text(it.getAsString(context.getPrintingPolicy()))},
               {"kind", "Other"},
               {"is_const", it.isConstant(context) && !hasMutableFields(it)},
               {"is_volatile", it.isVolatileQualified()},
               {"is_restrict", it.isRestrictQualified()}};
    bool isSized = it->isObjectType() && !it->isIncompleteType() && !it->isPlaceholderType() &&
                   !it->isDependentType() && !it->isUndeducedType() && it->isConstantSizeType();
    if (isSized) {
      out["size"] = context.getTypeSizeInChars(it).getQuantity();
      out["align"] = context.getTypeAlignInChars(it).getQuantity();
    }
    auto set = [&](StringRef kind, QualType inner, uint64_t count = 0) {
      out["kind"] = kind;
      out["inner"] = type(inner);
      out["count"] = count;
    };
    if (it->isVoidType())
      out["kind"] = "Void";
    else if (it->isReferenceType())
      set("Reference", it->getPointeeType());
    else if (it->isFunctionPointerType())
      out["kind"] = "FunctionPointer";
    else if (it->isPointerType())
      set("Pointer", it->getPointeeType());
    else if (it->isNullPtrType())
      set("Pointer", context.VoidTy);
    else if (auto *array = context.getAsConstantArrayType(it))
      set("Array", array->getElementType(), array->getZExtSize());
    else if (auto *open = context.getAsIncompleteArrayType(it))
      set("Array", open->getElementType());
    else if (auto *vector = it->getAs<VectorType>(); vector && !it->isExtVectorBoolType())
      set("Vector", vector->getElementType(), vector->getNumElements());
    else if (isSized && it->isIntegralOrEnumerationType()) {
      out["kind"] = it->isSignedIntegerOrEnumerationType() ? "Signed" : "Unsigned";
      out["count"] = context.getIntWidth(it);
      auto *enumeration = it->getAsEnumDecl();
      out["is_boolean"] = (enumeration ? enumeration->getIntegerType() : it)->isBooleanType();
    } else if (it->isRealFloatingType()) {
      out["kind"] = it->isBFloat16Type() ? "BFloat" : "Float";
      out["count"] = context.getTypeSize(it);
    } else if (isSized && it->isRecordType())
      out["kind"] = "Record";
    if (isSized && it->getAsTagDecl())
      out["decl"] = decl(it->getAsTagDecl());
    types.push_back(std::move(out));
    return typeNumbers[it.getAsOpaquePtr()] = types.size() - 1;
  }

  // The members of a record are its bases, and then its fields apart from padding.
  static size_t memberIndex(const FieldDecl *field) {
    auto *record = dyn_cast<CXXRecordDecl>(field->getParent());
    size_t index = record ? record->getNumBases() : 0;
    for (const FieldDecl *other : field->getParent()->fields()) {
      if (other == field)
        break;
      index += !other->isUnnamedBitField();
    }
    return index;
  }

  size_t baseIndex(const CXXRecordDecl *derived, QualType base) {
    auto isWanted = [&](auto &it) { return context.hasSameUnqualifiedType(it.getType(), base); };
    return llvm::find_if(derived->bases(), isWanted) - derived->bases_begin();
  }

  static Json tagged(StringRef tag, Json value) { return Object{{tag, std::move(value)}}; }

  // Null for a value that has no such form.
  Json constant(const APValue &it) {
    Array parts;
    switch (it.getKind()) {
    case APValue::Int:
      return tagged("Int", it.getInt().extOrTrunc(64).getSExtValue());
    case APValue::Float: {
      llvm::APFloat wide = it.getFloat();
      bool isInexact;
      wide.convert(llvm::APFloat::IEEEdouble(), llvm::APFloat::rmNearestTiesToEven, &isInexact);
      return tagged("Float", wide.bitcastToAPInt().getSExtValue());
    }
    case APValue::LValue:
      if (auto *string = dyn_cast_or_null<StringLiteral>(it.getLValueBase().dyn_cast<const Expr *>());
          string && string->getCharByteWidth() == 1 && it.getLValueOffset().isZero())
        return tagged("Text", text(string->getString()));
      if (auto *function =
              dyn_cast_or_null<FunctionDecl>(it.getLValueBase().dyn_cast<const ValueDecl *>()))
        return tagged("Function", decl(function));
      return it.isNullPointer() ? tagged("List", Array{}) : nullptr;
    case APValue::Vector:
      for (unsigned lane = 0; lane < it.getVectorLength(); ++lane)
        parts.push_back(constant(it.getVectorElt(lane)));
      break;
    case APValue::Array:
      for (unsigned index = 0; index < it.getArrayInitializedElts(); ++index)
        parts.push_back(constant(it.getArrayInitializedElt(index)));
      // The last part fills the rest of the array.
      if (it.hasArrayFiller())
        parts.push_back(constant(it.getArrayFiller()));
      break;
    case APValue::Struct:
      for (unsigned index = 0; index < it.getStructNumBases(); ++index)
        parts.push_back(constant(it.getStructBase(index)));
      for (unsigned index = 0; index < it.getStructNumFields(); ++index)
        parts.push_back(constant(it.getStructField(index)));
      break;
    default:
      return nullptr;
    }
    if (llvm::any_of(parts, [](const Json &part) { return part.kind() == Json::Null; }))
      return nullptr;
    return tagged("List", std::move(parts));
  }

  void addAttribute(Array &out, const Attr *it) {
    Array arguments;
    StringRef name;
    if (auto *annotation = dyn_cast<AnnotateAttr>(it)) {
      name = annotation->getAnnotation();
      if (!name.consume_front("loom::"))
        return;
      for (const Expr *argument : annotation->args())
        arguments.push_back(node(argument, true));
    } else if (auto *hint = dyn_cast<LoopHintAttr>(it)) {
      bool unrolls = hint->getOption() == LoopHintAttr::Unroll ||
                     hint->getOption() == LoopHintAttr::UnrollCount;
      if (!unrolls)
        return;
      name = hint->getState() == LoopHintAttr::Disable ? "pragma nounroll" : "pragma unroll";
      if (hint->getValue())
        arguments.push_back(node(hint->getValue(), true));
    } else if (isa<AlwaysInlineAttr>(it))
      name = "always_inline";
    else if (isa<NoInlineAttr>(it))
      name = "noinline";
    else if (isa<CleanupAttr>(it))
      name = "cleanup";
    else
      return;
    out.push_back(Object{
        {"name", text(name)}, {"arguments", std::move(arguments)}, {"at", at(it->getLocation())}});
  }

  // An enumerator is written as its name.
  void addTemplateArguments(Array &out, ArrayRef<TemplateArgument> arguments) {
    for (const TemplateArgument &it : arguments) {
      if (it.getKind() == TemplateArgument::Pack)
        addTemplateArguments(out, it.pack_elements());
      else if (it.getKind() == TemplateArgument::Type)
        out.push_back(tagged("Type", type(it.getAsType())));
      else if (it.getKind() == TemplateArgument::Integral) {
        Json value = constant(APValue(it.getAsIntegral()));
        if (auto *enumeration = it.getIntegralType()->getAsEnumDecl())
          for (const EnumConstantDecl *name : enumeration->enumerators())
            if (llvm::APSInt::isSameValue(name->getInitVal(), it.getAsIntegral()))
              value = tagged("Text", text(name->getName()));
        out.push_back(std::move(value));
      }
    }
  }

  Object describe(const NamedDecl *it) {
    Object out{{"name", text(it->getNameAsString())},
               {"kind", it->getDeclKindName()},
               {"at", at(it->getLocation())},
               {"is_builtin", context.getSourceManager().isInSystemHeader(it->getLocation())}};
    Array attributes, arguments;
    for (const Decl *declaration : it->redecls())
      for (const Attr *attribute : declaration->attrs())
        addAttribute(attributes, attribute);
    out["attributes"] = std::move(attributes);
    if (auto *instance = dyn_cast<ClassTemplateSpecializationDecl>(it))
      addTemplateArguments(arguments, instance->getTemplateArgs().asArray());
    if (auto *function = dyn_cast<FunctionDecl>(it)) {
      if (auto *list = function->getTemplateSpecializationArgs())
        addTemplateArguments(arguments, list->asArray());
      describeFunction(out, function->getDefinition() ? function->getDefinition() : function);
    } else if (auto *variable = dyn_cast<VarDecl>(it))
      describeVariable(out, variable);
    else if (auto *record = dyn_cast<RecordDecl>(it))
      describeRecord(out, record->getDefinition());
    out["template_arguments"] = std::move(arguments);
    return out;
  }

  void describeVariable(Object &out, const VarDecl *it) {
    const VarDecl *initialized = nullptr;
    const Expr *initializer = it->getAnyInitializer(initialized);
    out["ty"] = type((initializer ? initialized : it)->getType());
    out["is_static"] = it->hasGlobalStorage();
    out["is_defined"] = it->hasDefinition() != VarDecl::DeclarationOnly;
    out["has_initializer"] = initializer && !initializer->isDefaultArgument();
    if (!it->getType()->isIncompleteType())
      out["align"] = context.getDeclAlign(it).getQuantity();
    if (!isa<ParmVarDecl>(it) && initializer && !initializer->isValueDependent() &&
        (it->hasGlobalStorage() || it->isUsableInConstantExpressions(context))) {
      // In C, only an expression of an aggregate type can be evaluated, and not its variable.
      Expr::EvalResult result;
      if (const APValue *value = initialized->evaluateValue())
        out["value"] = constant(*value);
      else if (initializer->EvaluateAsRValue(result, context) && !result.HasSideEffects)
        out["value"] = constant(result.Val);
      if (it->hasGlobalStorage())
        out["body"] = node(initializer);
    }
  }

  void describeRecord(Object &out, const RecordDecl *it) {
    const ASTRecordLayout &layout = context.getASTRecordLayout(it);
    Array members;
    if (auto *record = dyn_cast<CXXRecordDecl>(it)) {
      out["is_virtual"] = record->isDynamicClass();
      out["has_destructor"] = record->hasNonTrivialDestructor();
      out["is_plain"] = record->isTriviallyCopyable();
      for (const CXXBaseSpecifier &base : record->bases()) {
        auto *inner = base.getType()->getAsCXXRecordDecl();
        auto offset = base.isVirtual() ? 0 : layout.getBaseClassOffset(inner).getQuantity();
        members.push_back(Object{{"ty", type(base.getType())}, {"offset", offset}});
      }
    } else
      out["is_plain"] = true;
    for (const FieldDecl *field : it->fields())
      if (!field->isUnnamedBitField())
        members.push_back(Object{{"name", text(field->getName())},
                                 {"ty", type(field->getType())},
                                 {"offset", layout.getFieldOffset(field->getFieldIndex()) / 8}});
    out["has_bit_fields"] = llvm::any_of(it->fields(), [](auto *it) { return it->isBitField(); });
    out["members"] = std::move(members);
    out["is_union"] = it->isUnion();
  }

  void describeFunction(Object &out, const FunctionDecl *it) {
    PrintingPolicy policy = context.getPrintingPolicy();
    policy.SuppressUnwrittenScope = true;
    std::string name;
    llvm::raw_string_ostream stream(name);
    it->getNameForDiagnostic(stream, policy, true);
    out["qualified"] = text(name);
    out["at"] = at(it->getLocation());
    out["ty"] = type(it->getReturnType());
    out["has_c_linkage"] = it->isExternC();
    out["is_variadic"] = it->isVariadic();
    out["is_visible"] = it->isExternallyVisible() && !it->isInlined() &&
                        it->getTemplateSpecializationKind() != TSK_ImplicitInstantiation;
    Array parameters, captures, initializers;
    for (const ParmVarDecl *parameter : it->parameters())
      parameters.push_back(decl(parameter));
    out["parameters"] = std::move(parameters);
    out["is_noreturn"] = it->isNoReturn();
    auto *method = dyn_cast<CXXMethodDecl>(it);
    if (it->hasSkippedBody())
      out["body"] = add(Object{{"kind", "UnreadStmt"}, {"op", bodyKey(it)}});
    else if (method && method->isLambdaStaticInvoker())
      // Its body is empty until Clang generates code.
      out["body"] = add(Object{{"kind", "LambdaInvokerStmt"}});
    else
      out["body"] = node(it->getBody());
    if (!method)
      return;
    out["has_this"] = method->isImplicitObjectMemberFunction();
    if (method->getParent()->isLambda()) {
      // In the order of the closure's fields. Null stands for `this`.
      for (const LambdaCapture &capture : method->getParent()->captures())
        captures.push_back(capture.capturesVariable() ? Json(decl(capture.getCapturedVar()))
                                                      : nullptr);
      out["captures"] = std::move(captures);
    }
    if (auto *constructor = dyn_cast<CXXConstructorDecl>(it)) {
      for (const CXXCtorInitializer *init : constructor->inits()) {
        Array path;
        if (init->isBaseInitializer())
          path.push_back(baseIndex(method->getParent(), QualType(init->getBaseClass(), 0)));
        else if (init->isMemberInitializer())
          path.push_back(memberIndex(init->getMember()));
        else if (init->isIndirectMemberInitializer())
          for (const NamedDecl *field : init->getIndirectMember()->chain())
            path.push_back(memberIndex(cast<FieldDecl>(field)));
        initializers.push_back(Array{std::move(path), node(init->getInit())});
      }
      out["initializers"] = std::move(initializers);
    }
  }

  // Whether the copy of an array runs no constructor of the program's.
  static bool copiesBytes(const ArrayInitLoopExpr *loop) {
    const Expr *element = loop->getSubExpr()->IgnoreImplicit();
    if (auto *inner = dyn_cast<ArrayInitLoopExpr>(element))
      return copiesBytes(inner);
    auto *construct = dyn_cast<CXXConstructExpr>(element);
    return !construct || construct->getConstructor()->isTrivial();
  }

  // What a node that only wraps another stands for, or null.
  static const Stmt *unwrapped(const Stmt *it) {
    if (auto *expression = dyn_cast<Expr>(it); expression && expression->IgnoreParens() != it)
      return expression->IgnoreParens();
    if (auto *full = dyn_cast<FullExpr>(it))
      return full->getSubExpr();
    if (auto *substituted = dyn_cast<SubstNonTypeTemplateParmExpr>(it))
      return substituted->getReplacement();
    if (auto *argument = dyn_cast<CXXDefaultArgExpr>(it))
      return argument->getExpr();
    if (auto *rewritten = dyn_cast<CXXRewrittenBinaryOperator>(it))
      return rewritten->getSemanticForm();
    if (auto *name = dyn_cast<PredefinedExpr>(it))
      return name->getFunctionName();
    if (auto *indexing = dyn_cast<PackIndexingExpr>(it))
      return indexing->getSelectedExpr();
    if (auto *list = dyn_cast<InitListExpr>(it); list && list->isTransparent())
      return list->getInit(0);
    if (auto *loop = dyn_cast<ArrayInitLoopExpr>(it); loop && copiesBytes(loop))
      return loop->getCommonExpr()->getSourceExpr();
    if (auto *reference = dyn_cast<DeclRefExpr>(it))
      if (auto *binding = dyn_cast<BindingDecl>(reference->getDecl()))
        return reference->refersToEnclosingVariableOrCapture() ? nullptr : binding->getBinding();
    return nullptr;
  }

  size_t add(Object out) {
    nodes.push_back(std::move(out));
    return nodes.size() - 1;
  }

  size_t variableNode(const VarDecl *it) {
    return add(Object{{"kind", "Variable"},
                      {"at", at(it->getLocation())},
                      {"decl", decl(it)},
                      {"children", Array{node(it->hasLocalStorage() ? it->getInit() : nullptr)}}});
  }

  // `isArgument` also folds an lvalue, as the argument of an attribute may be one.
  Json node(const Stmt *it, bool isArgument = false) {
    if (!it)
      return nullptr;
    auto *expression = dyn_cast<Expr>(it);
    Object out{{"kind", it->getStmtClassName()}};
    Expr::EvalResult result;
    if (expression && !expression->getType().isNull() && !expression->isValueDependent() &&
        (expression->isPRValue() || isArgument) &&
        (expression->getType()->isArithmeticType() || expression->getType()->isEnumeralType() ||
         (isa<ConstantExpr>(it) && expression->isPRValue())) &&
        expression->EvaluateAsRValue(result, context) && !result.HasSideEffects &&
        !result.HasUndefinedBehavior)
      if (Json value = constant(result.Val); value.kind() != Json::Null)
        return add(Object{{"kind", "Constant"},
                          {"at", at(expression->getExprLoc())},
                          {"ty", type(expression->getType())},
                          {"value", std::move(value)}});
    if (const Stmt *inner = unwrapped(it))
      return node(inner, isArgument);

    out["at"] = at(expression ? expression->getExprLoc() : it->getBeginLoc());
    SmallVector<const Stmt *> children(it->children());
    Array written;
    if (expression) {
      out["ty"] = type(expression->getType());
      out["is_place"] = expression->isGLValue();
      describeExpression(out, expression, children);
    } else if (auto *branch = dyn_cast<IfStmt>(it)) {
      children = {branch->getInit(), branch->getConditionVariableDeclStmt(), branch->getCond(),
                  branch->getThen(), branch->getElse()};
      if (branch->isConsteval())
        return node(branch->isNegatedConsteval() ? branch->getThen() : branch->getElse());
    } else if (auto *loop = dyn_cast<WhileStmt>(it)) {
      children = {nullptr, loop->getConditionVariableDeclStmt(), loop->getCond(), nullptr,
                  loop->getBody()};
    } else if (auto *choice = dyn_cast<SwitchStmt>(it)) {
      children = {choice->getInit(), choice->getConditionVariableDeclStmt(), choice->getCond(),
                  choice->getBody()};
    } else if (auto *label = dyn_cast<CaseStmt>(it)) {
      children = {label->getLHS(), label->getRHS(), label->getSubStmt()};
    } else if (auto *assembly = dyn_cast<GCCAsmStmt>(it)) {
      out["op"] = text(assembly->getAsmString());
      Array constraints;
      for (unsigned index = 0; index < assembly->getNumOutputs(); ++index)
        constraints.push_back(text(assembly->getOutputConstraint(index)));
      for (unsigned index = 0; index < assembly->getNumInputs(); ++index)
        constraints.push_back(text(assembly->getInputConstraint(index)));
      out["constraints"] = std::move(constraints);
    } else if (auto *attributed = dyn_cast<AttributedStmt>(it)) {
      Array attributes;
      for (const Attr *attribute : attributed->getAttrs())
        addAttribute(attributes, attribute);
      out["attributes"] = std::move(attributes);
    } else if (auto *declaration = dyn_cast<DeclStmt>(it)) {
      children.clear();
      for (const Decl *inner : declaration->decls()) {
        if (auto *variable = dyn_cast<VarDecl>(inner))
          written.push_back(variableNode(variable));
        if (auto *decomposition = dyn_cast<DecompositionDecl>(inner))
          for (const BindingDecl *binding : decomposition->flat_bindings())
            if (binding->getHoldingVar())
              written.push_back(variableNode(binding->getHoldingVar()));
      }
    }
    for (const Stmt *child : children)
      written.push_back(node(child));
    out["children"] = std::move(written);
    return add(std::move(out));
  }

  void describeExpression(Object &out, const Expr *it, SmallVector<const Stmt *> &children) {
    Array path;
    if (auto *cast = dyn_cast<CastExpr>(it)) {
      out["kind"] = "Cast";
      out["op"] = cast->getCastKindName();
      // Each step goes from a derived class to one of its bases.
      QualType derived = (cast->getCastKind() == CK_BaseToDerived ? it : cast->getSubExpr())->getType();
      derived = derived->isPointerType() ? derived->getPointeeType() : derived;
      if (derived->isRecordType())
        for (const CXXBaseSpecifier *base : cast->path()) {
          path.push_back(baseIndex(derived->getAsCXXRecordDecl(), base->getType()));
          derived = base->getType();
        }
    } else if (auto *unary = dyn_cast<UnaryOperator>(it)) {
      out["op"] = (unary->isPostfix() ? "x" : "") +
                  UnaryOperator::getOpcodeStr(unary->getOpcode()).str();
    } else if (auto *binary = dyn_cast<BinaryOperator>(it)) {
      out["op"] = binary->getOpcodeStr();
      FPOptions options = binary->getFPFeaturesInEffect(context.getLangOpts());
      out["contracts"] = options.getFPContractMode() != LangOptions::FPM_Off;
      out["reassociates"] = options.getAllowFPReassociate();
      if (auto *compound = dyn_cast<CompoundAssignOperator>(it))
        out["computed_in"] = type(compound->getComputationResultType());
    } else if (auto *reference = dyn_cast<DeclRefExpr>(it)) {
      out["decl"] = decl(reference->getDecl());
    } else if (auto *member = dyn_cast<MemberExpr>(it)) {
      if (auto *field = dyn_cast<FieldDecl>(member->getMemberDecl()))
        path.push_back(memberIndex(field));
      else
        out["decl"] = decl(member->getMemberDecl());
    } else if (auto *call = dyn_cast<CallExpr>(it)) {
      describeCall(out, call, children);
    } else if (auto *construct = dyn_cast<CXXConstructExpr>(it)) {
      out["kind"] = "Construct";
      out["op"] = construct->requiresZeroInitialization() ? "zeroed" : "";
      if (!construct->getConstructor()->isTrivial())
        out["decl"] = decl(construct->getConstructor());
    } else if (auto *list = dyn_cast<InitListExpr>(it)) {
      out["filler"] = node(list->getArrayFiller());
      if (const FieldDecl *field = list->getInitializedFieldInUnion())
        path.push_back(memberIndex(field));
      if (list->isStringLiteralInit())
        out["op"] = "string";
    } else if (auto *list = dyn_cast<CXXParenListInitExpr>(it)) {
      out["kind"] = "InitListExpr";
      out["filler"] = node(list->getArrayFiller());
    } else if (auto *lambda = dyn_cast<LambdaExpr>(it)) {
      out["kind"] = "InitListExpr";
      children.assign(lambda->capture_init_begin(), lambda->capture_init_end());
    } else if (auto *initializer = dyn_cast<CXXDefaultInitExpr>(it)) {
      children = {initializer->getExpr()};
    } else if (auto *string = dyn_cast<StringLiteral>(it)) {
      for (unsigned index = 0; index < string->getLength(); ++index)
        path.push_back(string->getCodeUnit(index));
    } else if (auto *swizzle = dyn_cast<ExtVectorElementExpr>(it)) {
      SmallVector<uint32_t> lanes;
      swizzle->getEncodedElementAccess(lanes);
      path = Array(lanes);
    } else if (auto *atomic = dyn_cast<AtomicExpr>(it)) {
      out["op"] = atomic->getOpAsString();
    }
    if (!path.empty())
      out["path"] = std::move(path);
  }

  // The children are the object, if the callee has a `this`, and then the arguments.
  void describeCall(Object &out, const CallExpr *it, SmallVector<const Stmt *> &children) {
    out["kind"] = "Call";
    children.assign(it->arg_begin(), it->arg_end());
    const FunctionDecl *callee = it->getDirectCallee();
    if (!callee) {
      out["callee"] = node(it->getCallee());
      return;
    }
    out["decl"] = decl(callee);
    auto *method = dyn_cast<CXXMethodDecl>(callee);
    if (auto *call = dyn_cast<CXXMemberCallExpr>(it))
      children.insert(children.begin(), call->getImplicitObjectArgument());
    if (method && method->isTrivial() && method->getOverloadedOperator() == OO_Equal)
      out["op"] = "=";
    else if (auto *call = dyn_cast<CXXOperatorCallExpr>(it); call && method && method->isStatic())
      out["op"] = "static";
    else if (call && call->isAssignmentOp())
      out["op"] = "right first";
  }
};

//===--- The parse -----------------------------------------------------------------------------===//

// The functions whose bodies are not to be read, and the declarations that are left out.
struct Unread {
  ArrayRef<const char *> keys;
  bool includesHostCode;
};

// Of a diagnostic.
struct Origin {
  unsigned id;
  // Where it is, and then what asked for each template that it is in. Empty for a note.
  SmallVector<SourceLocation> trail;
};

struct Output {
  Positions positions;
  Array diagnostics;
  std::vector<Origin> origins;
  Object tables;
};

// Keeps errors and their notes.
struct Errors : DiagnosticConsumer {
  Output &output;
  LangOptions language;
  CompilerInstance *instance = nullptr;
  bool followsError = false;

  explicit Errors(Output &output) : output(output) {}

  void HandleDiagnostic(DiagnosticsEngine::Level level, const Diagnostic &it) override {
    DiagnosticConsumer::HandleDiagnostic(level, it);
    bool isNote = level == DiagnosticsEngine::Note;
    followsError = isNote ? followsError : level >= DiagnosticsEngine::Error;
    if (!followsError)
      return;
    SmallString<128> message;
    it.FormatDiagnostic(message);
    Object out{{"is_note", isNote}, {"message", text(message)}};
    if (it.hasSourceManager())
      out["at"] = output.positions.of(it.getSourceManager(), language, it.getLocation());
    output.diagnostics.push_back(std::move(out));
    auto &trail = output.origins.emplace_back(Origin{it.getID(), {}}).trail;
    if (isNote || !instance || !instance->hasSema())
      return;
    trail.push_back(it.getLocation());
    for (const auto &request : llvm::reverse(instance->getSema().CodeSynthesisContexts))
      trail.push_back(request.PointOfInstantiation);
  }
};

struct Consumer : ASTConsumer {
  Output &output;
  Unread unread;
  std::vector<Decl *> decls;
  loom::Splitter splitter;

  Consumer(Output &output, Unread unread) : output(output), unread(unread), splitter(unread.keys) {}

  // Clang does not ask about a function that is `constexpr`, or whose type is deduced.
  bool shouldSkipFunctionBody(Decl *decl) override {
    const FunctionDecl *it = decl->getAsFunction();
    if (!it || it->getASTContext().getSourceManager().isInSystemHeader(it->getLocation()))
      return false;
    return (unread.includesHostCode && !isForDevice(it)) ||
           (!unread.keys.empty() && llvm::is_contained(unread.keys, bodyKey(it)));
  }

  // Gives each error the function without whose body it would not be there. One instance of a
  // template for the device does not speak for the others, so its error is that of its user.
  // An error that no body can take away gets the declarations that it would go with.
  void findCulprits(ASTContext &context) {
    std::vector<const FunctionDecl *> functions;
    for (const Decl *decl : context.getTranslationUnitDecl()->decls())
      listDefinitions(decl, functions);
    auto culprit = [&](ArrayRef<SourceLocation> trail) -> std::optional<std::string> {
      for (SourceLocation location : trail)
        for (const FunctionDecl *it : functions)
          if (encloses(it, location) && !(trail.size() > 1 && it->isTemplated() && isForDevice(it)))
            return bodyKey(it);
      return std::nullopt;
    };
    loom::Remedies remedies(context, splitter.all);
    for (auto [diagnostic, origin] : llvm::zip(output.diagnostics, output.origins)) {
      Object &out = *diagnostic.getAsObject();
      if (auto key = culprit(origin.trail); key && !llvm::is_contained(unread.keys, *key))
        out["culprit"] = *key;
      else if (!origin.trail.empty() && origin.trail.back().isValid())
        out["declarations"] = remedies.of(origin.trail.back(), origin.id);
    }
  }

  // Instances of templates come through here too.
  bool HandleTopLevelDecl(DeclGroupRef group) override {
    decls.insert(decls.end(), group.begin(), group.end());
    return true;
  }

  void HandleTranslationUnit(ASTContext &context) override {
    if (context.getDiagnostics().hasErrorOccurred())
      return findCulprits(context);
    Writer writer(context, output.positions);
    for (const Decl *decl : decls)
      writer.addTopLevel(decl);
    writer.finish();
    output.tables["types"] = std::move(writer.types);
    output.tables["decls"] = std::move(writer.decls);
    output.tables["nodes"] = std::move(writer.nodes);
    output.tables["kernel_templates"] = std::move(writer.kernelTemplates);
    output.tables["top_level"] = std::move(writer.topLevel);
  }
};

struct Action : ASTFrontendAction {
  Output &output;
  Unread unread;

  Action(Output &output, Unread unread) : output(output), unread(unread) {}

  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance &instance, StringRef) override {
    auto consumer = std::make_unique<Consumer>(output, unread);
    Preprocessor &preprocessor = instance.getPreprocessor();
    preprocessor.setTokenWatcher([attributes = HipAttributes{preprocessor},
                                  &splitter = consumer->splitter](const Token &seen) mutable {
      Token &token = const_cast<Token &>(seen);
      attributes.see(token);
      splitter.see(attributes.preprocessor.getSourceManager(), token);
    });
    return consumer;
  }
};

} // namespace

struct LoomFile {
  const char *path, *bytes;
  size_t length;
};

// Runs `clang -cc1` on files in memory, which are all that it can see, and calls `receive` once.
extern "C" void
loomParse(const char *const *arguments, size_t argumentCount, const LoomFile *files,
          size_t fileCount, const char *const *unreadKeys, size_t unreadCount, bool skipsHostCode,
          void (*receive)(void *, const char *, size_t), void *receiver) {
  // Not at the top level, where it would keep Clang in programs that never call this.
  static ParsedAttrInfoRegistry::Add<LoomAttribute> registration("loom", "Loom's attributes");
  auto memory = llvm::makeIntrusiveRefCnt<llvm::vfs::InMemoryFileSystem>();
  memory->setCurrentWorkingDirectory("/");
  for (const LoomFile &file : ArrayRef(files, fileCount))
    memory->addFile(file.path, 0, llvm::MemoryBuffer::getMemBufferCopy({file.bytes, file.length}));

  Output output;
  Errors errors(output);
  DiagnosticOptions options;
  DiagnosticsEngine engine(DiagnosticIDs::create(), options, &errors, false);
  auto invocation = std::make_shared<CompilerInvocation>();
  if (CompilerInvocation::CreateFromArgs(*invocation, {arguments, argumentCount}, engine)) {
    invocation->getPreprocessorOpts().DisablePragmaDebugCrash = true;
    invocation->getFrontendOpts().SkipFunctionBodies = unreadCount || skipsHostCode;
    CompilerInstance instance(std::move(invocation));
    errors.instance = &instance;
    instance.setVirtualFileSystem(memory);
    instance.createDiagnostics(&errors, false);
    Action action(output, {{unreadKeys, unreadCount}, skipsHostCode});
    instance.ExecuteAction(action);
  }

  output.tables["files"] = std::move(output.positions.files);
  output.tables["diagnostics"] = std::move(output.diagnostics);
  std::string json;
  llvm::raw_string_ostream(json) << Json(std::move(output.tables));
  receive(receiver, json.data(), json.size());
}
