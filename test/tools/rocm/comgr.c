// A library that uses ROCm's comgr when it is loaded, as HIP does on a machine with a GPU.
//
// HIP builds its copy kernels on first use, with comgr's own LLVM. It also has comgr read each code
// object: here the one that $CODE names, if any. What happened goes to standard error.

#include <amd_comgr/amd_comgr.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CALL(name, ...)                                                                            \
  do {                                                                                             \
    if (amd_comgr_##name(__VA_ARGS__)) {                                                           \
      fprintf(stderr, "comgr: %s fails\n", #name);                                                 \
      return;                                                                                      \
    }                                                                                              \
  } while (0)

static void build(void) {
  const char *text = "kernel void copy(global int *a, global int *b) { *a = *b; }";
  const char *options[] = {"-O3", "-nogpulib", "-mllvm", "-amdgpu-early-inline-all"};
  const amd_comgr_action_kind_t steps[] = {AMD_COMGR_ACTION_COMPILE_SOURCE_TO_BC,
                                           AMD_COMGR_ACTION_CODEGEN_BC_TO_RELOCATABLE,
                                           AMD_COMGR_ACTION_LINK_RELOCATABLE_TO_EXECUTABLE};
  amd_comgr_data_t source;
  amd_comgr_data_set_t set, next;
  amd_comgr_action_info_t info;
  CALL(create_data, AMD_COMGR_DATA_KIND_SOURCE, &source);
  CALL(set_data, source, strlen(text), text);
  CALL(set_data_name, source, "copy.cl");
  CALL(create_data_set, &set);
  CALL(data_set_add, set, source);
  CALL(create_action_info, &info);
  CALL(action_info_set_language, info, AMD_COMGR_LANGUAGE_OPENCL_1_2);
  CALL(action_info_set_isa_name, info, "amdgcn-amd-amdhsa--gfx1100");
  for (int step = 0; step < 3; ++step, set = next) {
    CALL(create_data_set, &next);
    CALL(action_info_set_option_list, info, options, step < 2 ? 4 : 0);
    CALL(do_action, steps[step], info, set, next);
  }
  size_t count;
  CALL(action_data_count, set, AMD_COMGR_DATA_KIND_EXECUTABLE, &count);
  fprintf(stderr, "comgr: built %zu executable\n", count);
}

static void inspect(FILE *file) {
  static char bytes[1 << 20];
  char isa[256], name[256];
  size_t size = fread(bytes, 1, sizeof bytes, file), length = sizeof isa;
  amd_comgr_data_t code;
  amd_comgr_metadata_node_t root, kernels, kernel, descriptor;
  amd_comgr_symbol_t symbol;
  CALL(create_data, AMD_COMGR_DATA_KIND_EXECUTABLE, &code);
  CALL(set_data, code, size, bytes);
  CALL(get_data_isa_name, code, &length, NULL);
  CALL(get_data_isa_name, code, &length, isa);
  CALL(get_data_metadata, code, &root);
  CALL(metadata_lookup, root, "amdhsa.kernels", &kernels);
  CALL(index_list_metadata, kernels, 0, &kernel);
  CALL(metadata_lookup, kernel, ".symbol", &descriptor);
  CALL(get_metadata_string, descriptor, &length, NULL);
  CALL(get_metadata_string, descriptor, &length, name);
  CALL(symbol_lookup, code, name, &symbol);
  fprintf(stderr, "comgr: found %s for %s\n", name, isa);
}

__attribute__((constructor)) static void start(void) {
  const char *path = getenv("CODE");
  if (path) inspect(fopen(path, "rb"));
  else build();
}
