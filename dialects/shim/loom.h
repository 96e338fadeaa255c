// What MLIR's C API lacks. Structure only: the op table and all logic come from Rust.
#ifndef LOOM_SHIM_H
#define LOOM_SHIM_H

#include "mlir-c/IR.h"
#include "mlir-c/Pass.h"

#ifdef __cplusplus
extern "C" {
#endif

//===--- Registration (dialects.cpp) -----------------------------------------------------------===//

enum LoomTrait {
  LoomTraitTerminator = 1 << 0,
  LoomTraitNoTerminator = 1 << 1,
  LoomTraitIsolated = 1 << 2,
  LoomTraitConstant = 1 << 3,
  LoomTraitSymbol = 1 << 4,
  LoomTraitDeclaration = 1 << 5,
  LoomTraitRoot = 1 << 6,
  LoomTraitCallable = 1 << 7,
  LoomTraitCall = 1 << 8,
  LoomTraitExits = 1 << 9,
  LoomTraitUsesSymbols = 1 << 10,
  // The effects are exactly those of the bits below; without this one they are unknown.
  LoomTraitKnownEffects = 1 << 11,
  LoomTraitRecursiveEffects = 1 << 12,
  LoomTraitSpeculatable = 1 << 13,
  LoomTraitReads = 1 << 14,
  LoomTraitWrites = 1 << 15,
  LoomTraitAllocates = 1 << 16,
  LoomTraitConvergent = 1 << 17,
  LoomTraitSynchronizes = 1 << 18,
  LoomTraitLoop = 1 << 19,
  LoomTraitMayBePublic = 1 << 20,
};

typedef struct {
  MlirStringRef name;
  uint32_t traits;
  // The names of the regions, separated by spaces. The last one names all further regions.
  MlirStringRef regions;
} LoomOpRecord;

typedef struct LoomParser LoomParser;
typedef struct LoomPrinter LoomPrinter;

typedef struct {
  // An op's position here is its kind.
  const LoomOpRecord *ops;
  intptr_t opCount;
  uint64_t bytecodeVersion;
  bool (*verify)(MlirOperation op);
  // For an isolated op, once the ops in its regions have passed.
  bool (*verifyRegions)(MlirOperation op);
  // `symbol` is null if the module has no symbol of that name.
  bool (*verifyUse)(MlirOperation op, MlirStringRef attribute, MlirOperation symbol);
  // The constant value of the op's one result, or null.
  MlirAttribute (*fold)(MlirOperation op, const MlirAttribute *operands, intptr_t count);
  // The kind of the op that holds a constant of this type, or -1.
  intptr_t (*constantKind)(MlirType type);
  // Reads what follows the op's name.
  bool (*parse)(intptr_t kind, LoomParser *parser);
  // Prints the op with its name. False, with nothing printed, if only the generic form can hold it.
  bool (*print)(MlirOperation op, LoomPrinter *printer);
} LoomDefinition;

// `definition` is the same in every call, and lives as long as the process.
void loomRegisterDialects(MlirDialectRegistry registry, const LoomDefinition *definition);
void loomLoadDialects(MlirContext context);

// The op's kind, or -1 for an op of another dialect.
intptr_t loomOpKind(MlirOperation op);

// Visits each symbol that an attribute of another dialect names, at any depth, in and on `root`.
void loomWalkForeignReferences(MlirOperation root,
                               void (*visit)(MlirOperation op, MlirStringRef name, void *data),
                               void *data);
MlirOperation loomOpCreate(intptr_t kind, MlirOperationState *state);

//===--- MLIR's parser and printer (assembly.cpp) ----------------------------------------------===//
// A function that returns false or null has reported an error, unless it says otherwise.

// `%text#number`, which points into the source.
typedef struct {
  const char *position;
  MlirStringRef text;
  unsigned number;
} LoomName;

typedef struct {
  LoomName name;
  MlirType type;
  MlirLocation location;
} LoomArgument;

MlirContext loomParserContext(LoomParser *parser);
// The start of the next token, in a source that ends in a zero byte.
const char *loomParserPosition(LoomParser *parser);
void loomParserError(LoomParser *parser, const char *position, MlirStringRef message);
// Takes this punctuation or keyword if it is next. It reports nothing.
bool loomParserEat(LoomParser *parser, MlirStringRef token);
// Takes a keyword, a string or a symbol, and gives its text as a string. It reports nothing.
MlirAttribute loomParserText(LoomParser *parser);
bool loomParserInteger(LoomParser *parser, int64_t *value);
bool loomParserFloat(LoomParser *parser, double *value);
// `4x?x`, after an `x` if `startsWithX`, as an `array<i64>`.
MlirAttribute loomParserExtents(LoomParser *parser, bool startsWithX);
MlirType loomParserType(LoomParser *parser);
MlirAttribute loomParserAttribute(LoomParser *parser);
// `loc(...)` if that is next, and else the location of `position`.
MlirLocation loomParserLocation(LoomParser *parser, const char *position);
bool loomParserName(LoomParser *parser, bool isDefinition, LoomName *name);
// If `isGuess`, `type` matters only for a value that is defined further down.
MlirValue loomParserResolve(LoomParser *parser, LoomName name, MlirType type, bool isGuess);
// How many results the text names, and the position of this one among them, or -1.
intptr_t loomParserResultCount(LoomParser *parser);
intptr_t loomParserResultPosition(LoomParser *parser, LoomName name);
bool loomParserSuccessor(LoomParser *parser);
// A region of the op, which gains it and all earlier ones.
MlirRegion loomParserRegion(LoomParser *parser, intptr_t position);
bool loomParserBody(LoomParser *parser, MlirRegion region, const LoomArgument *arguments,
                    intptr_t count);
// Gives the op these parts, and reads `attributes {...}` if that is next.
bool loomParserFinish(LoomParser *parser, const MlirValue *operands, intptr_t operandCount,
                      const MlirType *results, intptr_t resultCount, MlirAttribute attributes);
// Reads the whole op in the form of `uniform.h`.
bool loomParserUniform(LoomParser *parser);

void loomPrinterText(LoomPrinter *printer, MlirStringRef text);
// Indents by one level more or less if `change` is 1 or -1, and starts a line.
void loomPrinterLine(LoomPrinter *printer, int change);
void loomPrinterValue(LoomPrinter *printer, MlirValue value);
void loomPrinterType(LoomPrinter *printer, MlirType type);
// ` loc(...)` of a block's argument, if locations are printed.
void loomPrinterLocation(LoomPrinter *printer, MlirValue argument);
void loomPrinterSuccessor(LoomPrinter *printer, MlirBlock block);
// Without the arguments of its entry block.
void loomPrinterRegion(LoomPrinter *printer, MlirRegion region);
// ` attributes {...}`, unless the dictionary is empty.
void loomPrinterAttributes(LoomPrinter *printer, MlirAttribute dictionary);

//===--- Types and attributes (types.cpp) ------------------------------------------------------===//

enum LoomTypeClass {
  LoomTypeVector,
  LoomTypeView,
  LoomTypeTensor,
  LoomTypeTile,
  LoomTypeNamed,
  LoomTypeIndex,
  LoomTypeInteger,
  LoomTypeF8E4M3,
  LoomTypeF8E5M2,
  LoomTypeF16,
  LoomTypeBF16,
  LoomTypeF32,
  LoomTypeF64,
  LoomTypeForeign,
};

typedef struct {
  enum LoomTypeClass typeClass;
  // The width of an integer, or the alignment of a view (0 for none).
  uint64_t number;
  MlirStringRef name;
  // A dynamic extent is the least int64_t.
  const int64_t *extents;
  intptr_t rank;
  MlirType element;
  // Null for none, and a unit attribute for one that is a value.
  MlirAttribute attachment;
} LoomTypeParts;

LoomTypeParts loomTypeSplit(MlirType type);
MlirType loomTypeJoin(MlirContext context, const LoomTypeParts *parts);

// A bare word has null `parameters`; `#family<...>` has a dictionary.
MlirAttribute loomTaggedAttrGet(MlirContext context, MlirStringRef name, MlirAttribute parameters);
bool loomTaggedAttrSplit(MlirAttribute attribute, MlirStringRef *name, MlirAttribute *parameters);

//===--- Cloning, ordering and diagnostics (ir.cpp) --------------------------------------------===//

typedef struct LoomMapping LoomMapping;
LoomMapping *loomMappingCreate(void);
void loomMappingDestroy(LoomMapping *mapping);
void loomMappingInsert(LoomMapping *mapping, MlirValue from, MlirValue to);
MlirValue loomMappingLookup(LoomMapping *mapping, MlirValue from);
MlirOperation loomOpClone(MlirOperation op, LoomMapping *mapping, bool withRegions);
// Erases an op even if its values, or those inside it, are still used by ops that will go too.
void loomOpDiscard(MlirOperation op);
void loomBlockDiscard(MlirBlock block);
MlirOperation loomOpPrevious(MlirOperation op);
MlirOperation loomBlockLast(MlirBlock block);
MlirOperation loomRegionParent(MlirRegion region);
MlirAttribute loomOpAttributes(MlirOperation op);
// The C API either names the source or adds a missing module, and this does both.
MlirModule loomModuleParse(MlirContext context, MlirStringRef source, MlirStringRef name);

typedef struct {
  MlirLocation location;
  MlirStringRef message;
} LoomMessage;
// The first message is the diagnostic, and the others are its notes. Severities are those of
// `MlirDiagnosticSeverity`.
void loomEmit(int severity, const LoomMessage *messages, intptr_t count);

//===--- Passes (passes.cpp) -------------------------------------------------------------------===//

typedef struct {
  MlirStringRef name;
  MlirStringRef text;
} LoomPair;

typedef struct {
  MlirStringRef name;
  MlirStringRef summary;
  // The name and the help of each option.
  const LoomPair *options;
  intptr_t optionCount;
  // Receives the name and the value of each option given; a list repeats its name.
  bool (*run)(const void *data, MlirOperation module, const LoomPair *values, intptr_t count);
  const void *data;
  void (*insertDialects)(MlirDialectRegistry registry);
} LoomPassRecord;

// `record` lives as long as the process.
void loomRegisterPass(const LoomPassRecord *record);

#ifdef __cplusplus
}
#endif
#endif
