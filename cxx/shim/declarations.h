// Leaves the declarations at namespace scope that have errors out of the next parse of a unit.
//
// Clang's tree has no dependable extent for such a declaration, so they are found in the tokens.
// Each name goes as a whole, with all its overloads and specializations. A use of it is then an
// error, and never comes to mean another declaration.
#pragma once

#include "clang/AST/ASTContext.h"
#include "clang/AST/DeclTemplate.h"
#include "clang/Basic/DiagnosticParse.h"
#include "clang/Basic/DiagnosticSema.h"
#include "clang/Basic/SourceManager.h"
#include "clang/Lex/Token.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/JSON.h"

namespace loom {
using namespace clang;

struct Declaration {
  // Names it alike in each parse.
  std::string key;
  // Outside of macros.
  SourceLocation first, last;
  // Its first two tokens.
  SmallVector<tok::TokenKind, 2> start;
  StringRef lastIdentifier;
  bool isKernel = false;
  // It is in a built-in header, is an operator, or has a meaning for Loom with no use of its name.
  bool mustStay = false;
  SmallVector<StringRef, 1> names;

  bool startsWith(tok::TokenKind a, tok::TokenKind b) const {
    return start.size() == 2 && start[0] == a && start[1] == b;
  }

  bool opensScope(tok::TokenKind beforeBrace) const {
    return start[0] == tok::kw_namespace || startsWith(tok::kw_inline, tok::kw_namespace) ||
           (start[0] == tok::kw_extern && beforeBrace == tok::string_literal);
  }

  // An assertion, a `using namespace` or an explicit instantiation.
  bool needsNoName() const {
    return start[0] == tok::kw_static_assert || startsWith(tok::kw_using, tok::kw_namespace) ||
           startsWith(tok::kw_extern, tok::kw_template) ||
           (start[0] == tok::kw_template && !startsWith(tok::kw_template, tok::less));
  }
};

// Splits the tokens that the parser gets, and makes semicolons of those that are left out.
class Splitter {
public:
  explicit Splitter(ArrayRef<const char *> leftOut) { keys.insert_range(leftOut); }

  std::vector<Declaration> all;

  void see(const SourceManager &sources, Token &token) {
    if (std::exchange(followsBody, false))
      isOpen = token.isOneOf(tok::semi, tok::comma, tok::l_paren, tok::l_brace, tok::period);
    if (token.is(tok::eof) ||
        (!isOpen && (token.isAnnotation() || token.isOneOf(tok::semi, tok::r_brace))))
      return;
    SourceLocation at = token.getLocation();
    if (!isOpen)
      open(sources, sources.getExpansionLoc(at));
    all.back().last = sources.getExpansionRange(at).getEnd();
    describe(all.back(), token);
    follow(token.getKind());
    if (isLeftOut) {
      token.startToken();
      token.setKind(tok::semi);
      token.setLocation(at);
    }
  }

private:
  llvm::StringSet<> keys;
  SourceLocation latest;
  unsigned repeats = 0, depth = 0;
  tok::TokenKind previous = tok::unknown;
  bool isOpen = false, isLeftOut = false, isClass = false, followsBody = false;

  void open(const SourceManager &sources, SourceLocation at) {
    // One macro may hold several.
    repeats = std::exchange(latest, at) == at ? repeats + 1 : 0;
    Declaration &it = all.emplace_back();
    it.first = at;
    it.mustStay = sources.isInSystemHeader(at);
    if (!it.mustStay)
      it.key = llvm::json::fixUTF8(at.printToString(sources) + " #" + std::to_string(repeats));
    isOpen = true, isClass = false, isLeftOut = keys.contains(it.key);
  }

  static void describe(Declaration &it, const Token &token) {
    if (it.start.size() < 2)
      it.start.push_back(token.getKind());
    if (!token.is(tok::identifier))
      return;
    StringRef name = it.lastIdentifier = token.getIdentifierInfo()->getName();
    it.isKernel |= name == "loom_kernel";
    it.mustStay |= name == "loom" || name.starts_with("__loom_root_");
  }

  void follow(tok::TokenKind kind) {
    tok::TokenKind before = std::exchange(previous, kind);
    switch (kind) {
    case tok::kw_class:
    case tok::kw_struct:
    case tok::kw_union:
    case tok::kw_enum:
      isClass |= !depth;
      return;
    case tok::l_paren:
      isClass &= depth || before == tok::kw___attribute || before == tok::kw_alignas;
      [[fallthrough]];
    case tok::l_square:
      ++depth;
      return;
    case tok::l_brace:
      if (!depth && all.back().opensScope(before))
        all.pop_back(), isOpen = false;
      else
        ++depth;
      return;
    case tok::r_brace:
      // Variables may follow the body of a class.
      followsBody = depth == 1 && !isClass;
      [[fallthrough]];
    case tok::r_paren:
    case tok::r_square:
      depth -= depth > 0;
      return;
    case tok::semi:
      isOpen = depth;
      return;
    default:
      return;
    }
  }
};

// Tells what must be left out for an error to go away.
class Remedies {
public:
  Remedies(const ASTContext &context, std::vector<Declaration> &all)
      : sources(context.getSourceManager()) {
    for (Declaration &it : all)
      byFile[sources.getFileID(it.first)].push_back(&it);
    addNames(context.getTranslationUnitDecl());
    // Clang keeps nothing of a `using a::b` that fails.
    for (Declaration &it : all)
      if (it.names.empty() && it.start[0] == tok::kw_using && !it.needsNoName())
        addName(&it, it.lastIdentifier);
  }

  // Null if the error must count. Errors come in order, and the first of a declaration decides.
  llvm::json::Value of(SourceLocation at, unsigned diagnostic) {
    llvm::SetVector<Declaration *> going(llvm::from_range, around(at));
    for (Declaration *it : going)
      if (judged.insert(it).second)
        it->mustStay |= isMistake(diagnostic);
    llvm::json::Array keys, names;
    bool hasKernel = false;
    for (size_t index = 0; index < going.size(); ++index) {
      const Declaration *it = going[index];
      if (it->mustStay || (it->names.empty() && !it->needsNoName()))
        return nullptr;
      keys.push_back(it->key);
      hasKernel |= it->isKernel;
      for (StringRef name : it->names) {
        names.push_back(llvm::json::fixUTF8(name));
        going.insert_range(byName[name]);
      }
    }
    if (going.empty())
      return nullptr;
    return llvm::json::Object{
        {"keys", std::move(keys)}, {"names", std::move(names)}, {"has_kernel", hasKernel}};
  }

private:
  const SourceManager &sources;
  llvm::DenseMap<FileID, std::vector<Declaration *>> byFile;
  llvm::StringMap<SmallVector<Declaration *, 1>> byName;
  llvm::DenseSet<const Declaration *> judged;

  // An error that HIP's compiler would report too. After one of syntax, the extent is in doubt.
  static bool isMistake(unsigned id) {
    bool isOfSyntax = (id >= diag::DIAG_START_LEX && id < diag::DIAG_START_AST) ||
                      id == diag::err_expected || id == diag::err_expected_after;
    return (isOfSyntax && id != diag::err_expected_class_name) ||
           id == diag::err_static_assert_failed || id == diag::err_static_assert_requirement_failed;
  }

  // Several only if a macro holds them.
  SmallVector<Declaration *> around(SourceLocation at) {
    SmallVector<Declaration *> found;
    at = sources.getExpansionLoc(at);
    FileID file = sources.getFileID(at);
    auto &inFile = byFile[file];
    auto end = llvm::partition_point(inFile, [&](Declaration *it) { return it->first <= at; });
    for (Declaration *it : llvm::reverse(llvm::make_range(inFile.begin(), end))) {
      if (sources.getFileID(it->last) == file && it->last < at)
        break;
      found.push_back(it);
    }
    return found;
  }

  void addName(Declaration *it, StringRef name) {
    it->names.push_back(name);
    byName[name].push_back(it);
  }

  void addNames(const DeclContext *scope) {
    for (const Decl *decl : scope->decls()) {
      auto *enumeration = dyn_cast<EnumDecl>(decl);
      if (isa<NamespaceDecl, LinkageSpecDecl>(decl) || (enumeration && !enumeration->isScoped()))
        addNames(cast<DeclContext>(decl));
      auto *named = dyn_cast<NamedDecl>(decl);
      if (!named || decl->isImplicit() || isa<NamespaceDecl, UsingDirectiveDecl>(decl))
        continue;
      // A member that is defined outside its class goes with the class.
      while (auto *outer = dyn_cast<RecordDecl>(named->getDeclContext()))
        named = outer;
      for (Declaration *it : around(decl->getLocation()))
        if (named->getIdentifier())
          addName(it, named->getName());
        else
          it->mustStay |= !named->getDeclName().isEmpty();
    }
  }
};

} // namespace loom
