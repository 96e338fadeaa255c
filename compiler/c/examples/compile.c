// Compiles the kernel @scale of the file in argv[1] to argv[2], and prints its grid for 4096 items.
//
//   cc -Icompiler/c/include compiler/c/examples/compile.c -Ltarget/release -lloomc -o compile

#include <loomc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define HEADER(name, object) .type = LOOMC_STRUCTURE_TYPE_##name, .structure_size = sizeof object

static loomc_string_view_t text(const char *string) {
  return (loomc_string_view_t){string, strlen(string)};
}

// A status says that a call was wrong.
static void check(loomc_status_t status) {
  if (status) {
    char message[512];
    size_t length;
    loomc_status_format(status, sizeof message, message, &length);
    fprintf(stderr, "%s\n", message);
    exit(1);
  }
}

// A result says that the program was wrong.
static loomc_result_t *report(loomc_result_t *result) {
  for (size_t i = 0; i < loomc_result_diagnostic_count(result); ++i) {
    loomc_string_view_t shown = loomc_result_diagnostic_at(result, i)->formatted_text;
    fwrite(shown.data, 1, shown.size, stderr);
  }
  if (!loomc_result_succeeded(result))
    exit(1);
  return result;
}

static loomc_link_index_t *parse(const char *path, loomc_allocator_t heap) {
  static uint8_t contents[1 << 20];
  FILE *file = fopen(path, "rb");
  if (!file) {
    perror(path);
    exit(1);
  }
  loomc_source_options_t options = {
      HEADER(SOURCE_OPTIONS, options), .identifier = text(path),
      .contents = {contents, fread(contents, 1, sizeof contents, file)}};
  fclose(file);

  loomc_source_t *source;
  loomc_link_index_builder_t *builder;
  loomc_link_index_t *index;
  loomc_result_t *result;
  check(loomc_source_create(&options, heap, &source));
  check(loomc_link_index_builder_allocate(NULL, NULL, heap, &builder));
  check(loomc_link_index_builder_add_source(builder, source, NULL, NULL));
  check(loomc_link_index_builder_finish(builder, &index, &result));
  loomc_result_release(report(result));
  loomc_link_index_builder_free(builder);
  loomc_source_release(source);
  return index;
}

static loomc_result_t *compile(loomc_link_index_t *index, loomc_allocator_t heap) {
  loomc_string_view_t root = text("scale");
  loomc_config_binding_t tile = {text("scale.tile"), text("256")};
  loomc_link_options_t link = {HEADER(LINK_OPTIONS, link), .link_index = index,
                               .mode = LOOMC_LINK_MODE_LINK, .root_symbols = &root,
                               .root_symbol_count = 1, .config = {&tile, 1, {0}, 0}};
  loomc_module_t *module;
  loomc_result_t *result;
  check(loomc_link_module(NULL, NULL, &link, &module, &result));
  loomc_result_release(report(result));

  loomc_amdgpu_profile_options_t gpu = {HEADER(AMDGPU_PROFILE_OPTIONS, gpu),
                                        .identity.target = text("gfx1151")};
  loomc_compile_artifact_options_t options = {
      HEADER(COMPILE_ARTIFACT_OPTIONS, options),
      .artifact_flags = LOOMC_COMPILE_ARTIFACT_FLAG_LAUNCH_CONFIG};
  check(loomc_target_profile_create_amdgpu(NULL, &gpu, heap, &options.target_profile));
  check(loomc_compile_artifact(NULL, NULL, NULL, module, &options, heap, &result));
  loomc_target_profile_release(options.target_profile);
  loomc_module_release(module);
  return report(result);
}

static void save(const loomc_artifact_t *artifact, const char *path, loomc_allocator_t heap) {
  loomc_byte_span_t code;
  check(loomc_byte_sequence_clone(artifact->contents, heap, &code));
  FILE *file = fopen(path, "wb");
  if (!file || !fwrite(code.data, code.data_length, 1, file) || fclose(file)) {
    perror(path);
    exit(1);
  }
  loomc_allocator_free(heap, (void *)code.data);
}

static void print_grid(const loomc_artifact_t *artifact, loomc_allocator_t heap) {
  loomc_launch_config_program_t *program;
  loomc_launch_config_function_t scale;
  loomc_launch_config_t config = {HEADER(LAUNCH_CONFIG, config)};
  uint64_t items = 4096;
  check(loomc_launch_config_program_load(artifact, heap, &program));
  check(loomc_launch_config_program_lookup_function(program, text("scale"), &scale));
  check(loomc_launch_config_program_invoke(program, scale, &items, 1, &config));
  printf("%u workgroups of %u\n", config.workgroup_count.x, config.workgroup_size.x);
  loomc_launch_config_program_release(program);
}

int main(int argc, char **argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: %s SOURCE OUTPUT\n", argv[0]);
    return 1;
  }
  loomc_allocator_t heap = loomc_allocator_system();
  loomc_link_index_t *index = parse(argv[1], heap);
  loomc_result_t *result = compile(index, heap);
  for (size_t i = 0; i < loomc_result_artifact_count(result); ++i) {
    const loomc_artifact_t *artifact = loomc_result_artifact_at(result, i);
    if (artifact->kind == LOOMC_ARTIFACT_KIND_EXECUTABLE)
      save(artifact, argv[2], heap);
    if (artifact->kind == LOOMC_ARTIFACT_KIND_LAUNCH_CONFIG)
      print_grid(artifact, heap);
  }
  loomc_result_release(result);
  loomc_link_index_release(index);
  return 0;
}
