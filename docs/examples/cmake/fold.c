// Parses Loom ops in MLIR's syntax, runs a Loom pass on them, and prints the result.
#include "loom/registration.h"
#include "mlir-c/Pass.h"

#include <stdio.h>

static const char source[] = "loom_func.def public @answer() -> (index) {\n"
                             "  %six = loom_index.constant 6 : index\n"
                             "  %seven = loom_index.constant 7 : index\n"
                             "  %product = loom_index.mul %six, %seven : index\n"
                             "  loom_func.return %product : index\n"
                             "}";

static void print(MlirStringRef text, void *file) { fwrite(text.data, 1, text.length, file); }

int main(void) {
  MlirDialectRegistry registry = mlirDialectRegistryCreate();
  loomRegisterAllDialects(registry);
  loomRegisterAllPasses();
  MlirContext context = mlirContextCreateWithRegistry(registry, false);

  MlirModule module = mlirModuleCreateParse(context, mlirStringRefCreateFromCString(source));
  if (mlirModuleIsNull(module))
    return 1;
  MlirOperation root = mlirModuleGetOperation(module);
  MlirPassManager passes = mlirPassManagerCreate(context);
  MlirStringRef pipeline = mlirStringRefCreateFromCString("builtin.module(loom-fold,loom-dce)");
  if (mlirLogicalResultIsFailure(
          mlirParsePassPipeline(mlirPassManagerGetAsOpPassManager(passes), pipeline, print, stderr)) ||
      mlirLogicalResultIsFailure(mlirPassManagerRunOnOp(passes, root)))
    return 1;
  mlirOperationPrint(root, print, stdout);

  mlirPassManagerDestroy(passes);
  mlirModuleDestroy(module);
  mlirContextDestroy(context);
  mlirDialectRegistryDestroy(registry);
  return 0;
}
