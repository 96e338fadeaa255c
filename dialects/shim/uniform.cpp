#include "uniform.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/SymbolTable.h"

using namespace mlir;

// A bare word is a region with no block, and a word with only arguments is one empty block.
static ParseResult parseRegion(OpAsmParser &parser, Region &region) {
  SmallVector<OpAsmParser::Argument> arguments;
  bool hasBlock = succeeded(parser.parseOptionalLParen());
  if (hasBlock && (parser.parseArgumentList(arguments, OpAsmParser::Delimiter::None, true) ||
                   parser.parseRParen()))
    return failure();
  OptionalParseResult body = parser.parseOptionalRegion(region, arguments);
  if (body.has_value() && failed(*body))
    return failure();
  if ((hasBlock || body.has_value()) && region.empty()) {
    Block &block = region.emplaceBlock();
    for (const OpAsmParser::Argument &argument : arguments)
      block.addArgument(argument.type, argument.sourceLoc.value_or(
                                           parser.getEncodedSourceLoc(argument.ssaName.location)));
  }
  return success();
}

ParseResult loom::parseUniform(OpAsmParser &parser, OperationState &state, bool isSymbol,
                               StringRef regions) {
  StringAttr name;
  if (isSymbol && parser.parseSymbolName(name, SymbolTable::getSymbolAttrName(), state.attributes))
    return failure();

  SmallVector<OpAsmParser::UnresolvedOperand> operands;
  SMLoc operandsAt = parser.getCurrentLocation();
  if (parser.parseOperandList(operands, OpAsmParser::Delimiter::OptionalParen))
    return failure();
  auto parseSuccessor = [&]() -> ParseResult {
    return parser.parseSuccessor(state.successors.emplace_back());
  };
  if (parser.parseCommaSeparatedList(OpAsmParser::Delimiter::OptionalSquare, parseSuccessor) ||
      parser.parseOptionalAttrDict(state.attributes))
    return failure();

  SmallVector<Type> types;
  if (parser.parseOptionalColonTypeList(types) ||
      parser.resolveOperands(operands, types, operandsAt, state.operands) ||
      parser.parseOptionalArrowTypeList(state.types))
    return failure();

  for (StringRef rest = regions; !rest.empty();) {
    auto [word, later] = rest.split(' ');
    if (parser.parseKeyword(word) || parseRegion(parser, *state.addRegion()))
      return failure();
    while (later.empty() && succeeded(parser.parseOptionalKeyword(word)))
      if (parseRegion(parser, *state.addRegion()))
        return failure();
    rest = later;
  }
  return success();
}
