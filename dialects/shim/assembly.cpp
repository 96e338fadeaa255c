// `OpAsmParser` and `OpAsmPrinter`, for Rust.
#include "assembly.h"
#include "uniform.h"

#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"
#include "mlir/IR/Builders.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/Threading.h"

using namespace mlir;

static OpAsmParser::UnresolvedOperand unwrap(LoomName name) {
  return {SMLoc::getFromPointer(name.position), unwrap(name.text), name.number};
}

MlirContext loomParserContext(LoomParser *parser) { return wrap(parser->text.getContext()); }

const char *loomParserPosition(LoomParser *parser) {
  return parser->text.getCurrentLocation().getPointer();
}

void loomParserError(LoomParser *parser, const char *position, MlirStringRef message) {
  parser->text.emitError(SMLoc::getFromPointer(position), unwrap(message));
}

bool loomParserEat(LoomParser *parser, MlirStringRef token) {
  auto punctuation = llvm::StringSwitch<ParseResult (AsmParser::*)()>(unwrap(token))
                         .Case(",", &AsmParser::parseOptionalComma)
                         .Case(":", &AsmParser::parseOptionalColon)
                         .Case("(", &AsmParser::parseOptionalLParen)
                         .Case(")", &AsmParser::parseOptionalRParen)
                         .Case("[", &AsmParser::parseOptionalLSquare)
                         .Case("]", &AsmParser::parseOptionalRSquare)
                         .Case("{", &AsmParser::parseOptionalLBrace)
                         .Case("}", &AsmParser::parseOptionalRBrace)
                         .Case("<", &AsmParser::parseOptionalLess)
                         .Case(">", &AsmParser::parseOptionalGreater)
                         .Case("=", &AsmParser::parseOptionalEqual)
                         .Case("->", &AsmParser::parseOptionalArrow)
                         .Case("-", &AsmParser::parseOptionalMinus)
                         .Case("|", &AsmParser::parseOptionalVerticalBar)
                         .Default(nullptr);
  return succeeded(punctuation ? (parser->text.*punctuation)()
                               : parser->text.parseOptionalKeyword(unwrap(token)));
}

MlirAttribute loomParserText(LoomParser *parser) {
  StringAttr text;
  std::string word;
  if (failed(parser->text.parseOptionalSymbolName(text)) &&
      succeeded(parser->text.parseOptionalKeywordOrString(&word)))
    text = parser->text.getBuilder().getStringAttr(word);
  return wrap(Attribute(text));
}

bool loomParserInteger(LoomParser *parser, int64_t *value) {
  return succeeded(parser->text.parseInteger(*value));
}

bool loomParserFloat(LoomParser *parser, double *value) {
  return succeeded(parser->text.parseFloat(*value));
}

MlirAttribute loomParserExtents(LoomParser *parser, bool startsWithX) {
  SmallVector<int64_t> extents;
  if ((startsWithX && parser->text.parseXInDimensionList()) ||
      parser->text.parseDimensionList(extents))
    return {};
  return wrap(Attribute(parser->text.getBuilder().getDenseI64ArrayAttr(extents)));
}

MlirType loomParserType(LoomParser *parser) {
  Type type;
  return parser->text.parseType(type) ? MlirType{} : wrap(type);
}

MlirAttribute loomParserAttribute(LoomParser *parser) {
  Attribute attribute;
  return parser->text.parseAttribute(attribute) ? MlirAttribute{} : wrap(attribute);
}

MlirLocation loomParserLocation(LoomParser *parser, const char *position) {
  std::optional<Location> written;
  if (parser->text.parseOptionalLocationSpecifier(written))
    return {};
  return wrap(written ? *written
                      : parser->text.getEncodedSourceLoc(SMLoc::getFromPointer(position)));
}

bool loomParserName(LoomParser *parser, bool isDefinition, LoomName *name) {
  OpAsmParser::UnresolvedOperand operand;
  if (parser->text.parseOperand(operand, /*allowResultNumber=*/!isDefinition))
    return false;
  *name = {operand.location.getPointer(), wrap(operand.name), operand.number};
  return true;
}

// MLIR gives a value only to one who knows its type, and Loom leaves many types unwritten. The
// refusal of a wrong guess holds the right type, as the second of the two that it compares.
static Value resolveByGuess(OpAsmParser &parser, LoomName name, Type &type) {
  SmallVector<Value, 1> found;
  uint64_t thread = llvm::get_threadid();
  ScopedDiagnosticHandler learn(parser.getContext(), [&](Diagnostic &refusal) {
    if (llvm::get_threadid() != thread)
      return failure();
    for (const DiagnosticArgument &part : refusal.getArguments())
      if (part.getKind() == DiagnosticArgument::DiagnosticArgumentKind::Type)
        type = part.getAsType();
    return success();
  });
  return parser.resolveOperand(unwrap(name), type, found) ? Value() : found.front();
}

MlirValue loomParserResolve(LoomParser *parser, LoomName name, MlirType handle, bool isGuess) {
  Type type = unwrap(handle);
  if (Value guessed = isGuess ? resolveByGuess(parser->text, name, type) : Value())
    return wrap(guessed);
  SmallVector<Value, 1> found;
  return parser->text.resolveOperand(unwrap(name), type, found) ? MlirValue{} : wrap(found.front());
}

intptr_t loomParserResultCount(LoomParser *parser) { return parser->text.getNumResults(); }

intptr_t loomParserResultPosition(LoomParser *parser, LoomName name) {
  std::pair wanted(unwrap(name.text).drop_front(), name.number);
  for (size_t position = 0, count = parser->text.getNumResults(); position < count; ++position)
    if (parser->text.getResultName(position) == wanted)
      return position;
  return -1;
}

bool loomParserSuccessor(LoomParser *parser) {
  return succeeded(parser->text.parseSuccessor(parser->state.successors.emplace_back()));
}

MlirRegion loomParserRegion(LoomParser *parser, intptr_t position) {
  while (intptr_t(parser->state.regions.size()) <= position)
    parser->state.addRegion();
  return wrap(parser->state.regions[position].get());
}

bool loomParserBody(LoomParser *parser, MlirRegion region, const LoomArgument *arguments,
                    intptr_t count) {
  SmallVector<OpAsmParser::Argument, 0> entry;
  for (const LoomArgument &argument : ArrayRef(arguments, count))
    entry.push_back({unwrap(argument.name), unwrap(argument.type), {}, unwrap(argument.location)});
  return succeeded(parser->text.parseRegion(*unwrap(region), entry));
}

bool loomParserFinish(LoomParser *parser, const MlirValue *operands, intptr_t operandCount,
                      const MlirType *results, intptr_t resultCount, MlirAttribute attributes) {
  for (MlirValue operand : ArrayRef(operands, operandCount))
    parser->state.operands.push_back(unwrap(operand));
  for (MlirType result : ArrayRef(results, resultCount))
    parser->state.types.push_back(unwrap(result));
  parser->state.addAttributes(cast<DictionaryAttr>(unwrap(attributes)).getValue());
  return succeeded(parser->text.parseOptionalAttrDictWithKeyword(parser->state.attributes));
}

bool loomParserUniform(LoomParser *parser) {
  const LoomOpRecord &record = parser->record;
  return succeeded(loom::parseUniform(parser->text, parser->state, record.traits & LoomTraitSymbol,
                                      unwrap(record.regions)));
}

void loomPrinterText(LoomPrinter *printer, MlirStringRef text) { printer->text << unwrap(text); }

void loomPrinterLine(LoomPrinter *printer, int change) {
  if (change > 0)
    printer->text.increaseIndent();
  if (change < 0)
    printer->text.decreaseIndent();
  printer->text.printNewline();
}

void loomPrinterValue(LoomPrinter *printer, MlirValue value) {
  printer->text.printOperand(unwrap(value));
}

void loomPrinterType(LoomPrinter *printer, MlirType type) { printer->text.printType(unwrap(type)); }

// MLIR prints twice: first to collect aliases, when every value is a bare `%`. There only
// `printRegionArgument` knows to leave a location out if locations are not wanted.
void loomPrinterLocation(LoomPrinter *printer, MlirValue handle) {
  auto argument = cast<BlockArgument>(unwrap(handle));
  SmallString<16> name;
  llvm::raw_svector_ostream stream(name);
  printer->text.printOperand(argument, stream);
  if (name == "%")
    printer->text.printRegionArgument(argument);
  else
    printer->text.printOptionalLocationSpecifier(argument.getLoc());
}

void loomPrinterSuccessor(LoomPrinter *printer, MlirBlock block) {
  printer->text.printSuccessor(unwrap(block));
}

void loomPrinterRegion(LoomPrinter *printer, MlirRegion region) {
  printer->text.printRegion(*unwrap(region), /*printEntryBlockArgs=*/false);
}

void loomPrinterAttributes(LoomPrinter *printer, MlirAttribute dictionary) {
  auto entries = cast<DictionaryAttr>(unwrap(dictionary));
  printer->text.printOptionalAttrDictWithKeyword(entries.getValue());
}
