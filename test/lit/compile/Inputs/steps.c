// loomc_compile_module and loomc_emit_module: their refusals, and the layouts of earlier hosts.

#include <assert.h>
#include <loomc/loomc.h>
#include <stddef.h>
#include <string.h>

#define HEAP loomc_allocator_system()
#define TEXT loomc_make_cstring_view
#define OK(call) assert(!(call))
#define KERNEL(name)                                                                               \
  "kernel.def @" name "() {\n %c1 = index.constant 1 : index\n"                                    \
  " kernel.launch.config workgroups(%c1, %c1, %c1) workgroup_size(%c1, %c1, %c1) : index\n"        \
  "} launch() {\n kernel.return\n}\n"

static loomc_result_t *result;

static void fails(loomc_status_t status, loomc_status_code_t code, const char *cause) {
  char message[256];
  loomc_status_format(status, sizeof message, message, NULL);
  assert(loomc_status_code(status) == code && strstr(message, cause) && !result);
  loomc_status_free(status);
}

static void refused(loomc_status_t status, const char *cause) {
  fails(status, LOOMC_STATUS_UNIMPLEMENTED, cause);
}

static loomc_target_profile_t *profile(const char *processor) {
  loomc_amdgpu_profile_options_t options = {.identity.target = TEXT(processor)};
  loomc_target_profile_t *made;
  OK(loomc_target_profile_create_amdgpu(NULL, &options, HEAP, &made));
  return made;
}

static loomc_link_index_t *finish(loomc_link_index_builder_t *builder, const char *text) {
  loomc_source_options_t options = {.contents = loomc_make_byte_span(text, strlen(text))};
  loomc_source_t *source;
  loomc_link_index_t *index;
  OK(loomc_source_create(&options, HEAP, &source));
  OK(loomc_link_index_builder_add_source(builder, source, NULL, NULL));
  OK(loomc_link_index_builder_finish(builder, &index, &result));
  return index;
}

static loomc_link_index_t *index_of(loomc_context_t *context, const char *text) {
  loomc_link_index_builder_t *builder;
  OK(loomc_link_index_builder_create(context, NULL, HEAP, &builder));
  return finish(builder, text);
}

static bool has(size_t index, const char *format, const char *identifier) {
  const loomc_artifact_t *artifact = loomc_result_artifact_at(result, index);
  return artifact && loomc_string_view_equal(artifact->format, TEXT(format)) &&
         loomc_string_view_equal(artifact->identifier, TEXT(identifier));
}

static loomc_target_specialization_t rows[2];
static loomc_target_specialization_options_t targets = {
    .type = LOOMC_STRUCTURE_TYPE_TARGET_SPECIALIZATION_OPTIONS, .specializations = rows};

static loomc_status_t compile(loomc_module_t *module, loomc_compile_options_t options) {
  options.next = &targets;
  return loomc_compile_module(NULL, NULL, NULL, module, &options, HEAP, &result);
}

static loomc_status_t emit(loomc_module_t *module, const void *chain) {
  return loomc_emit_module(NULL, NULL, module, &(loomc_emit_options_t){.next = chain}, HEAP, &result);
}

static loomc_module_t *compile_two_kernels(void) {
  loomc_link_options_t link = {.link_index = index_of(NULL, KERNEL("a") KERNEL("b")), .flags = 8};
  loomc_module_t *module;
  refused(loomc_link_module(NULL, NULL, &link, &module, &result), "flags 0x8 of a link");
  link.flags = 0;
  OK(loomc_link_module(NULL, NULL, &link, &module, &result));
  fails(emit(module, NULL), LOOMC_STATUS_FAILED_PRECONDITION, "has not compiled");

  loomc_compile_options_t plain = {0};
  refused(compile(module, plain), "no target specialization");
  rows[0] = (loomc_target_specialization_t){TEXT("@a"), profile("gfx1100")};
  targets.specialization_count = 1;
  refused(compile(module, plain), "as '@b' is");
  rows[1] = (loomc_target_specialization_t){TEXT("b"), profile("gfx1151")};
  targets.specialization_count = 2;
  refused(compile(module, plain), "several targets");
  rows[1] = (loomc_target_specialization_t){TEXT("c"), profile("gfx1100")};
  fails(compile(module, plain), LOOMC_STATUS_NOT_FOUND, "'@c'");
  rows[1].function_symbol = TEXT("b");
  targets.target_binding_count = 1;
  refused(compile(module, plain), "target.decl");
  targets.target_binding_count = 0;
  refused(compile(module, (loomc_compile_options_t){.config_module = module}), "configuration");
  refused(compile(module, (loomc_compile_options_t){.config_flags = 3}), "flags 0x2");
  refused(compile(module, (loomc_compile_options_t){.artifact_flags = 16}), "flags 0x10");

  loomc_sanitizer_options_t sanitizer = {.type = LOOMC_STRUCTURE_TYPE_SANITIZER_OPTIONS,
                                         .checks = LOOMC_SANITIZER_CHECKS_UBSAN_LIKE};
  loomc_pass_program_t *sanitizing;
  OK(loomc_pass_program_create_from_target_pipeline(
      NULL, &(loomc_target_pipeline_options_t){.next = &sanitizer}, HEAP, &sanitizing, &result));
  refused(loomc_compile_module(NULL, NULL, sanitizing, module,
                               &(loomc_compile_options_t){.next = &targets}, HEAP, &result),
          "sanitizer runtime");

  plain.artifact_flags = LOOMC_COMPILE_ARTIFACT_FLAG_MODULE_BYTECODE;
  OK(compile(module, plain));
  assert(has(0, "loombc", "module.loombc") && loomc_result_artifact_count(result) == 1);
  return module;
}

static void emit_by_dictionary(loomc_module_t *module) {
  OK(loomc_emit_module(NULL, NULL, module, NULL, HEAP, &result));
  assert(has(0, "amdgpu-hsaco", "module.hsaco") && loomc_result_artifact_count(result) == 1);

  loomc_option_entry_t entries[] = {
      {TEXT(LOOMC_EMIT_OPTION_KEY_IDENTIFIER), TEXT("first")},
      {TEXT(LOOMC_EMIT_OPTION_KEY_IDENTIFIER), TEXT("second")},
      {TEXT(LOOMC_EMIT_OPTION_KEY_ARTIFACT_MANIFEST_MODE), TEXT("summary")},
      {TEXT(LOOMC_EMIT_OPTION_KEY_ARTIFACT_MANIFEST_IDENTIFIER), TEXT("manifest")},
      {TEXT(LOOMC_EMIT_OPTION_KEY_COMPILE_REPORT_MODE), TEXT("summary")},
      {TEXT(LOOMC_EMIT_OPTION_KEY_COMPILE_REPORT_IDENTIFIER), TEXT("report")}};
  loomc_amdgpu_emit_options_t amdgpu = {.type = LOOMC_STRUCTURE_TYPE_AMDGPU_EMIT_OPTIONS};
  loomc_option_dict_t dictionary = {.type = LOOMC_STRUCTURE_TYPE_OPTION_DICT, .next = &amdgpu,
                                    .entries = entries, .entry_count = 6};
  OK(emit(module, &dictionary));
  assert(has(0, "amdgpu-hsaco", "second"));
  assert(has(1, LOOMC_ARTIFACT_FORMAT_ARTIFACT_MANIFEST_JSON, "manifest"));
  assert(has(2, LOOMC_ARTIFACT_FORMAT_COMPILE_REPORT_JSON, "report"));

  amdgpu.runtime_globals = LOOMC_AMDGPU_RUNTIME_GLOBAL_FEEDBACK_CONFIG;
  refused(emit(module, &dictionary), "globals");
  entries[2].value = TEXT("all");
  refused(emit(module, &dictionary), "the value 'all'");
  entries[0].key = TEXT("emit.faster");
  refused(emit(module, &dictionary), "the option 'emit.faster'");
}

// As hrx-rs 0.8 declares it.
typedef struct {
  loomc_diagnostic_severity_t severity;
  loomc_string_view_t code, message;
  loomc_source_range_t range;
  const loomc_diagnostic_related_location_t *related_locations;
  size_t related_location_count, related_location_omitted_count;
} early_diagnostic_t;

static void use_early_layouts(void) {
  loomc_context_options_t options = {.structure_size = 24, .source_retention = 99};
  loomc_context_t *context;
  OK(loomc_context_create(&options, HEAP, &context));
  assert(!index_of(context, KERNEL("a") KERNEL("a")));
  const early_diagnostic_t *early = (const void *)loomc_result_diagnostic_at(result, 0);
  assert(early->range.start_line == 7 && early->related_location_count == 1);
  assert(early->related_locations[0].range.start_line == 1);
  assert(!loomc_result_diagnostic_at(result, 1));

  // The later name of the builder always gives the layouts of the header.
  loomc_link_index_builder_t *builder;
  OK(loomc_link_index_builder_allocate(context, NULL, HEAP, &builder));
  assert(!finish(builder, KERNEL("a") KERNEL("a")));
  assert(loomc_result_diagnostic_at(result, 0)->range.start_line == 7);

  // Nothing is read beyond the size of the link's options, or from the padding of the report's.
  loomc_link_options_t link = {.structure_size = offsetof(loomc_link_options_t, module_providers),
                               .link_index = index_of(context, KERNEL("a") KERNEL("b")),
                               .module_provider_count = 99};
  loomc_compile_report_options_t report = {.type = LOOMC_STRUCTURE_TYPE_COMPILE_REPORT_OPTIONS,
                                           .mode = LOOMC_COMPILE_REPORT_MODE_SUMMARY, .format = 99};
  loomc_module_t *module;
  OK(loomc_link_module(NULL, NULL, &link, &module, &result));
  OK(compile(module, (loomc_compile_options_t){0}));
  OK(emit(module, &report));
  assert(has(1, LOOMC_ARTIFACT_FORMAT_COMPILE_REPORT_JSON, "module.hsaco.compile-report.json"));
}

int main(void) {
  emit_by_dictionary(compile_two_kernels());
  use_early_layouts();
  return 0;
}
