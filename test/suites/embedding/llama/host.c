// Makes the calls of llama.cpp's HRX backend, in its order and with its options.
//
//   host PROCESSOR FOLDER FILE... --root=K [--config=KEY=VALUE]... [--workload=N]... [--reports]
//
// It saves each artifact in FOLDER under its identifier, and prints the launch as JSON. With
// --reports it is the backend's longer version, which also takes the module, reports and a manifest,
// and has the builder's earlier names.

#include "loomc/launch_config.h"
#include "loomc/loomc.h"
#include "loomc/sanitizer.h"
#include "loomc/target/amdgpu.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define HEADER(name, object) .type = LOOMC_STRUCTURE_TYPE_##name, .structure_size = sizeof object
#define HEAP loomc_allocator_system()
#define TEXT loomc_make_cstring_view
#define SHOWN(view) (int)(view).size, (view).data

enum { MOST = 64 };

static const char *folder, *root;
static bool wants_reports;
static loomc_config_binding_t bindings[MOST];
static uint64_t workload[MOST];
static size_t binding_count, workload_count;

static loomc_target_environment_t *environment;
static loomc_context_t *context;
static loomc_target_profile_t *profile;
static loomc_compiler_t *compiler;
static loomc_pass_program_t *pipeline;
static loomc_workspace_t *workspace;
static loomc_linker_t *linker;

static void require(bool holds, const char *what) {
  if (!holds) {
    fprintf(stderr, "%s\n", what);
    exit(1);
  }
}

static void check(loomc_status_t status) {
  char message[512] = "";
  loomc_host_size_t length;
  loomc_status_format(status, sizeof message, message, &length);
  require(loomc_status_is_ok(status), message);
}

static loomc_result_t *succeeded(loomc_result_t *result) {
  for (size_t i = 0; i < loomc_result_diagnostic_count(result); ++i) {
    const loomc_diagnostic_t *it = loomc_result_diagnostic_at(result, i);
    fprintf(stderr, "%.*s @ %u:%u\n", SHOWN(it->message), it->range.start_line,
            it->range.start_column);
  }
  require(loomc_result_succeeded(result), "the result is a failure");
  return result;
}

static const loomc_artifact_t *save(const loomc_result_t *result, loomc_artifact_kind_t kind,
                                    const char *format) {
  for (size_t i = 0; i < loomc_result_artifact_count(result); ++i) {
    const loomc_artifact_t *it = loomc_result_artifact_at(result, i);
    if (it->kind != kind || !loomc_string_view_equal(it->format, TEXT(format)))
      continue;
    loomc_byte_span_t bytes = loomc_byte_span_empty();
    require(loomc_byte_sequence_try_get_contiguous_span(it->contents, &bytes), "no span");
    char path[4096];
    snprintf(path, sizeof path, "%s/%.*s", folder, SHOWN(it->identifier));
    FILE *file = fopen(path, "wb");
    require(file && fwrite(bytes.data, bytes.data_length, 1, file) && !fclose(file), path);
    return it;
  }
  require(false, format);
  return NULL;
}

static void set_up(const char *processor) {
  check(loomc_target_environment_create_amdgpu(HEAP, &environment));
  loomc_context_target_options_t targets = {HEADER(CONTEXT_TARGET_OPTIONS, targets),
                                            .target_environment = environment};
  loomc_context_options_t options = {HEADER(CONTEXT_OPTIONS, options), .next = &targets};
  check(loomc_context_create(&options, HEAP, &context));
  loomc_amdgpu_profile_options_t gpu = {HEADER(AMDGPU_PROFILE_OPTIONS, gpu),
                                        .identifier = TEXT(processor),
                                        .identity.target = TEXT(processor)};
  check(loomc_target_profile_create_amdgpu(environment, &gpu, HEAP, &profile));
  check(loomc_compiler_create(context, NULL, HEAP, &compiler));
  loomc_target_pipeline_options_t passes = {
      HEADER(TARGET_PIPELINE_OPTIONS, passes), .identifier = TEXT("host"),
      .kind = LOOMC_TARGET_PIPELINE_KIND_PREPARED_LOW,
      .control_flow_lowering = LOOMC_TARGET_CONTROL_FLOW_LOWERING_CFG,
      .source_to_low_max_errors = 20};
  loomc_result_t *result;
  check(loomc_pass_program_create_from_target_pipeline(context, &passes, HEAP, &pipeline, &result));
  loomc_result_release(succeeded(result));
  check(loomc_workspace_create(NULL, HEAP, &workspace));
  check(loomc_linker_create(context, NULL, HEAP, &linker));
}

static loomc_source_t *source_of(const char *name, loomc_byte_span_t contents) {
  loomc_source_options_t options = {HEADER(SOURCE_OPTIONS, options),
                                    .format = LOOMC_SOURCE_FORMAT_TEXT, .identifier = TEXT(name),
                                    .contents = contents, .storage = LOOMC_SOURCE_STORAGE_BORROWED};
  loomc_source_t *source;
  check(loomc_source_create(&options, HEAP, &source));
  return source;
}

static loomc_source_t *read_source(const char *path) {
  FILE *file = fopen(path, "rb");
  char *text = malloc(1 << 20);
  require(file && text, path);
  loomc_byte_span_t contents = loomc_make_byte_span(text, fread(text, 1, 1 << 20, file));
  fclose(file);
  return source_of(path, contents);
}

// It releases the sources.
static loomc_link_index_t *index_of(loomc_source_t **sources, size_t count) {
  loomc_link_index_builder_t *builder;
  check((wants_reports ? loomc_link_index_builder_create
                       : loomc_link_index_builder_allocate)(context, NULL, HEAP, &builder));
  for (size_t i = 0; i < count; ++i) {
    loomc_link_index_source_options_t options = {loomc_source_identifier(sources[i]),
                                                 LOOMC_LINK_PROVIDER_ROLE_INPUT};
    check(loomc_link_index_builder_add_source(builder, sources[i], &options, NULL));
  }
  loomc_link_index_t *index;
  loomc_result_t *result;
  check(loomc_link_index_builder_finish(builder, &index, &result));
  loomc_result_release(succeeded(result));
  (wants_reports ? loomc_link_index_builder_release : loomc_link_index_builder_free)(builder);
  for (size_t i = 0; i < count; ++i)
    loomc_source_release(sources[i]);
  return index;
}

// It releases the index.
static loomc_module_t *linked(loomc_link_options_t *options) {
  loomc_module_t *module;
  loomc_result_t *result;
  options->flags = LOOMC_LINK_FLAG_STRIP_TEST_SYMBOLS;
  check(loomc_link_module(linker, workspace, options, &module, &result));
  loomc_result_release(succeeded(result));
  loomc_link_index_release(options->link_index);
  return module;
}

// The backend merges its sources into one text, which it may edit, and starts again from that.
static loomc_link_index_t *archive(loomc_link_index_t *index) {
  loomc_link_options_t merge = {HEADER(LINK_OPTIONS, merge), .link_index = index,
                                .module_name = TEXT("archive")};
  loomc_module_t *module = linked(&merge);
  loomc_module_serialize_options_t as_text = {HEADER(MODULE_SERIALIZE_OPTIONS, as_text),
                                              .format = LOOMC_SOURCE_FORMAT_TEXT,
                                              .identifier = TEXT("archive.loom")};
  loomc_source_t *merged;
  check(loomc_module_serialize_to_source(module, &as_text, HEAP, &merged));
  loomc_module_release(module);
  loomc_source_t *edited = source_of("archive.loom", loomc_source_contents(merged));
  index = index_of(&edited, 1);
  loomc_source_release(merged);
  return index;
}

static loomc_module_t *compile(loomc_link_index_t *index, loomc_launch_config_program_t **launch) {
  loomc_string_view_t symbol = TEXT(root);
  loomc_target_specialization_t row = {symbol, profile};
  loomc_target_specialization_options_t targets = {HEADER(TARGET_SPECIALIZATION_OPTIONS, targets),
                                                   .specializations = &row,
                                                   .specialization_count = 1};
  loomc_link_options_t link = {HEADER(LINK_OPTIONS, link), .next = &targets, .link_index = index,
                               .module_name = symbol, .mode = LOOMC_LINK_MODE_LINK,
                               .root_symbols = &symbol, .root_symbol_count = 1,
                               .config.bindings = bindings, .config.binding_count = binding_count};
  loomc_module_t *module = linked(&link);

  loomc_compile_options_t options = {HEADER(COMPILE_OPTIONS, options), .next = &targets,
                                     .module_name = TEXT("module"),
                                     .artifact_flags = LOOMC_COMPILE_ARTIFACT_FLAG_LAUNCH_CONFIG,
                                     .config_flags = LOOMC_CONFIG_POLICY_FLAG_REQUIRE_RESOLVED};
  if (wants_reports)
    options.artifact_flags |=
        LOOMC_COMPILE_ARTIFACT_FLAG_MODULE_TEXT | LOOMC_COMPILE_ARTIFACT_FLAG_REPORT_JSON;
  loomc_result_t *result;
  check(loomc_compile_module(compiler, workspace, pipeline, module, &options, HEAP, &result));
  succeeded(result);
  if (wants_reports) {
    save(result, LOOMC_ARTIFACT_KIND_REPORT, LOOMC_ARTIFACT_FORMAT_JSON);
    save(result, LOOMC_ARTIFACT_KIND_MODULE, LOOMC_ARTIFACT_FORMAT_LOOM_TEXT);
  }
  check(loomc_launch_config_program_load(
      save(result, LOOMC_ARTIFACT_KIND_LAUNCH_CONFIG, LOOMC_ARTIFACT_FORMAT_LOOM_BYTECODE), HEAP,
      launch));
  loomc_result_release(result);
  return module;
}

static void emit(loomc_module_t *module) {
  loomc_option_entry_t name = {TEXT(LOOMC_EMIT_OPTION_KEY_IDENTIFIER), TEXT("code")};
  loomc_option_dict_t dictionary = {HEADER(OPTION_DICT, dictionary), .entries = &name,
                                    .entry_count = 1};
  loomc_artifact_manifest_options_t manifest = {HEADER(ARTIFACT_MANIFEST_OPTIONS, manifest),
                                                .next = &dictionary,
                                                .mode = LOOMC_ARTIFACT_MANIFEST_MODE_DETAILS};
  loomc_compile_report_options_t report = {HEADER(COMPILE_REPORT_OPTIONS, report),
                                           .next = &manifest,
                                           .mode = LOOMC_COMPILE_REPORT_MODE_DETAILS};
  loomc_emit_options_t options = {HEADER(EMIT_OPTIONS, options),
                                  .next = wants_reports ? &report : NULL,
                                  .artifact_format = TEXT(LOOMC_ARTIFACT_FORMAT_AMDGPU_HSACO),
                                  .identifier = TEXT(wants_reports ? "overridden" : "code"),
                                  .artifact_flags = LOOMC_EMIT_ARTIFACT_FLAG_PRIMARY};
  loomc_result_t *result;
  check(loomc_emit_module(environment, workspace, module, &options, HEAP, &result));
  save(succeeded(result), LOOMC_ARTIFACT_KIND_EXECUTABLE, LOOMC_ARTIFACT_FORMAT_AMDGPU_HSACO);
  if (wants_reports) {
    save(result, LOOMC_ARTIFACT_KIND_REPORT, LOOMC_ARTIFACT_FORMAT_COMPILE_REPORT_JSON);
    save(result, LOOMC_ARTIFACT_KIND_REPORT, LOOMC_ARTIFACT_FORMAT_ARTIFACT_MANIFEST_JSON);
  }
  loomc_result_release(result);
}

static void print_launch(loomc_launch_config_program_t *program) {
  loomc_launch_config_function_t function = loomc_launch_config_function_invalid();
  check(loomc_launch_config_program_lookup_function(program, TEXT(root), &function));
  loomc_launch_config_t it = {HEADER(LAUNCH_CONFIG, it)};
  check(loomc_launch_config_program_invoke(program, function, workload_count ? workload : NULL,
                                           workload_count, &it));
  printf("{\"grid\": [%u, %u, %u], \"workgroup\": [%u, %u, %u], \"subgroup\": %u}\n",
         it.workgroup_count.x, it.workgroup_count.y, it.workgroup_count.z, it.workgroup_size.x,
         it.workgroup_size.y, it.workgroup_size.z, it.subgroup_size);
}

// What follows the prefix, or NULL.
static char *after(char *argument, const char *prefix) {
  return strncmp(argument, prefix, strlen(prefix)) ? NULL : argument + strlen(prefix);
}

int main(int argc, char **argv) {
  require(argc > 4 && argc < MOST, "too few arguments, or too many");
  set_up(argv[1]);
  folder = argv[2];
  loomc_source_t *sources[MOST];
  size_t source_count = 0;
  for (char **argument = argv + 3, *value; *argument; ++argument) {
    if ((value = after(*argument, "--root="))) {
      root = value;
    } else if ((value = after(*argument, "--config="))) {
      bindings[binding_count].key = TEXT(strtok(value, "="));
      bindings[binding_count++].value = TEXT(strtok(NULL, ""));
    } else if ((value = after(*argument, "--workload="))) {
      workload[workload_count++] = strtoull(value, NULL, 10);
    } else if (after(*argument, "--reports")) {
      wants_reports = true;
    } else {
      sources[source_count++] = read_source(*argument);
    }
  }

  loomc_launch_config_program_t *launch;
  loomc_module_t *module = compile(archive(index_of(sources, source_count)), &launch);
  emit(module);
  loomc_module_release(module);
  loomc_linker_release(linker);
  loomc_workspace_release(workspace);
  print_launch(launch);
  loomc_launch_config_program_release(launch);
  loomc_pass_program_release(pipeline);
  loomc_compiler_release(compiler);
  loomc_target_profile_release(profile);
  loomc_context_release(context);
  loomc_target_environment_release(environment);
  return 0;
}
