// The calls of libloomc that the example and hrx-rs do not make, and its refusals.

#include <assert.h>
#include <loomc.h>
#include <stdio.h>
#include <string.h>

#define TEXT(literal) ((loomc_string_view_t){literal, sizeof literal - 1})
#define OK(call) assert(!(call))

static void fails(loomc_status_t status, loomc_status_code_t code, const char *cause) {
  char message[256];
  size_t length;
  assert(loomc_status_code(status) == code);
  loomc_status_format(status, sizeof message, message, &length);
  assert(strstr(message, cause) && length == strlen(message));
  loomc_status_format(status, 4, message, &length);
  assert(strlen(message) == 3);
  loomc_status_free(status);
}

static loomc_status_t refuse_trace(void *calls, loomc_string_view_t fragment) {
  assert(fragment.data[0] == '{');
  ++*(int *)calls;
  return loomc_status_allocate(LOOMC_STATUS_ABORTED, "host.c", 7, TEXT("enough"));
}

static loomc_link_index_t *index_of(const char *text, loomc_link_provider_role_t role) {
  loomc_allocator_t heap = loomc_allocator_system();
  loomc_source_t *source;
  loomc_source_options_t contents = {.contents = {(const uint8_t *)text, strlen(text)}};
  loomc_link_index_source_options_t options = {.provider_name = TEXT("part.loom"), .role = role};
  loomc_link_index_builder_t *builder;
  loomc_link_index_t *index;
  loomc_result_t *result;
  OK(loomc_source_create(&contents, heap, &source));
  OK(loomc_link_index_builder_allocate(NULL, NULL, heap, &builder));
  OK(loomc_link_index_builder_add_source(builder, source, &options, NULL));
  OK(loomc_link_index_builder_finish(builder, &index, &result));
  assert(loomc_result_succeeded(result));
  return index;
}

// NULL if the link fails, which must then be for `cause`.
static loomc_module_t *linked(loomc_link_options_t options, const char *cause) {
  loomc_module_t *module;
  loomc_result_t *result;
  OK(loomc_link_module(NULL, NULL, &options, &module, &result));
  assert(!module == !!cause);
  if (cause)
    assert(!strncmp(loomc_result_diagnostic_at(result, 0)->message.data, cause, strlen(cause)));
  return module;
}

// A library's exports are linked with a declaration left open, and a later link closes it.
static void link_in_steps(void) {
  const char *user = "func.decl @leaf()\n"
                     "func.def public @step() {\n func.call @leaf() : ()\n func.return\n}\n";
  const char *leaf = "func.def public @leaf() {\n func.return\n}\n";
  size_t first = 0;
  loomc_link_options_t link = {.link_index = index_of(user, LOOMC_LINK_PROVIDER_ROLE_LIBRARY),
                               .mode = LOOMC_LINK_MODE_LINK};
  linked(link, "the link has no roots");
  link.root_provider_ordinals = &first, link.root_provider_count = 1;
  linked(link, "unresolved exact declaration '@leaf'");
  link.flags = LOOMC_LINK_FLAG_ALLOW_UNRESOLVED_SYMBOLS;
  loomc_link_module_provider_t partial = {.module = linked(link, NULL)};

  link = (loomc_link_options_t){.module_providers = &partial, .module_provider_count = 1,
                                .mode = LOOMC_LINK_MODE_LINK,
                                .flags = LOOMC_LINK_FLAG_INCLUDE_INPUT_EXPORTS};
  linked(link, "unresolved exact declaration '@leaf'");
  link.link_index = index_of(leaf, LOOMC_LINK_PROVIDER_ROLE_LIBRARY);
  loomc_module_t *whole = linked(link, NULL);

  // As text it is an input of its own, which a merge takes whole.
  loomc_source_t *text;
  loomc_link_index_builder_t *builder;
  loomc_result_t *result;
  loomc_allocator_t heap = loomc_allocator_system();
  loomc_module_serialize_options_t serialize = {.identifier = TEXT("whole.loom")};
  OK(loomc_module_serialize_to_source(whole, &serialize, heap, &text));
  OK(loomc_link_index_builder_allocate(NULL, NULL, heap, &builder));
  OK(loomc_link_index_builder_add_source(builder, text, NULL, NULL));
  link = (loomc_link_options_t){.mode = LOOMC_LINK_MODE_MERGE};
  OK(loomc_link_index_builder_finish(builder, &link.link_index, &result));
  loomc_compile_artifact_options_t compile = {.roots = &TEXT("leaf"), .root_count = 1};
  loomc_amdgpu_profile_options_t gpu = {.identity.target = TEXT("gfx1100")};
  loomc_compile_report_options_t report = {.type = LOOMC_STRUCTURE_TYPE_COMPILE_REPORT_OPTIONS,
                                           .mode = LOOMC_COMPILE_REPORT_MODE_SUMMARY};
  compile.emit_options = &(loomc_emit_options_t){.next = &report};
  OK(loomc_target_profile_create_amdgpu(NULL, &gpu, heap, &compile.target_profile));
  OK(loomc_compile_artifact(NULL, NULL, NULL, linked(link, NULL), &compile, heap, &result));

  // A function is no root for a GPU. The error is at a line of the text, and has its report.
  loomc_source_range_t range = loomc_result_diagnostic_at(result, 0)->range;
  assert(!loomc_result_succeeded(result) && range.start_line == 6);
  assert(!strncmp(loomc_source_identifier(range.source).data, "whole.loom", 10));
  assert(loomc_result_artifact_at(result, 0)->kind == LOOMC_ARTIFACT_KIND_REPORT);
}

// The description of a link, which succeeds or not as `succeeds` says.
static const char *described(loomc_link_options_t options, bool succeeds) {
  static char json[1 << 14];
  loomc_result_t *result;
  loomc_byte_span_t bytes;
  OK(loomc_link_describe(&options, &result));
  assert(loomc_result_succeeded(result) == succeeds);
  OK(loomc_byte_sequence_clone(loomc_result_artifact_at(result, 0)->contents,
                               loomc_allocator_system(), &bytes));
  snprintf(json, sizeof json, "%.*s", (int)bytes.data_length, (const char *)bytes.data);
  return json;
}

static void describe_links(void) {
  const char *text =
      "func.decl @absent()\n"
      "template.decl @work()\n"
      "template.def<@work> requires [#target.subgroup.size<64>] priority(1) @wide() {\n"
      " template.return\n}\n"
      "template.def<@work> @any() {\n template.return\n}\n"
      "func.def public @top() {\n template.apply<@work>() : ()\n func.return\n}\n"
      "check.case @probe {\n check.return\n}\n";
  size_t first = 0;
  loomc_link_options_t link = {.link_index = index_of(text, LOOMC_LINK_PROVIDER_ROLE_INPUT),
                               .mode = LOOMC_LINK_MODE_LINK};
  const char *json = described(link, false);
  assert(strstr(json, "{\"name\":\"top\",\"provider\":0,\"global\":true,\"public\":true"));
  assert(strstr(json, "{\"symbol\":\"absent\"}") && !strstr(json, "plan"));

  link.root_provider_ordinals = &first, link.root_provider_count = 1;
  const char *plan = strstr(described(link, true), "\"plan\"");
  assert(strstr(plan, "top") && strstr(plan, "wide") && !strstr(plan, "probe"));

  loomc_link_extra_options_t extra = {.type = LOOMC_STRUCTURE_TYPE_LINK_EXTRA_OPTIONS,
                                      .include_input_tests = true};
  loomc_amdgpu_profile_options_t gpu = {.identity.target = TEXT("gfx1100")};
  OK(loomc_target_profile_create_amdgpu(NULL, &gpu, loomc_allocator_system(), &extra.target_profile));
  link.next = &extra;
  plan = strstr(described(link, true), "\"plan\"");
  assert(strstr(plan, "any") && !strstr(plan, "wide") && strstr(plan, "probe"));
  linked(link, NULL);
}

int main(int argc, char **argv) {
  static char text[1 << 16];
  assert(argc == 2);
  size_t length = fread(text, 1, sizeof text, fopen(argv[1], "rb"));
  loomc_allocator_t heap = loomc_allocator_system();

  link_in_steps();
  describe_links();

  loomc_target_environment_t *environment;
  fails(loomc_target_environment_create_xdna(heap, &environment), LOOMC_STATUS_UNIMPLEMENTED, "XDNA");
  assert(!environment);

  loomc_source_t *source;
  loomc_source_options_t contents = {.identifier = TEXT("scale.loom"),
                                     .contents = {(uint8_t *)text, length}};
  fails(loomc_source_create(NULL, heap, &source), LOOMC_STATUS_INVALID_ARGUMENT, "NULL");
  contents.structure_size = 24;
  fails(loomc_source_create(&contents, heap, &source), LOOMC_STATUS_INVALID_ARGUMENT, "of 24");
  contents.structure_size = sizeof contents;
  OK(loomc_source_create(&contents, heap, &source));

  loomc_link_index_builder_t *builder;
  loomc_result_t *result;
  loomc_module_t *module;
  loomc_string_view_t root = TEXT("scale");
  loomc_link_options_t link = {.mode = LOOMC_LINK_MODE_LINK, .root_symbols = &root,
                               .root_symbol_count = 1};
  OK(loomc_link_index_builder_allocate(NULL, NULL, heap, &builder));
  OK(loomc_link_index_builder_add_source(builder, source, NULL, NULL));
  OK(loomc_link_index_builder_finish(builder, &link.link_index, &result));
  loomc_result_release(result);

  // A wrong program is a failed result, whose range is in bytes too.
  link.config.json_object = TEXT("{\"scale\": {\"tile\": 65}}");
  OK(loomc_link_module(NULL, NULL, &link, &module, &result));
  assert(!module && !loomc_result_succeeded(result));
  const loomc_diagnostic_t *error = loomc_result_diagnostic_at(result, 0);
  assert(error->range.start_line == 2 && !strncmp(text + error->range.start, "config.decl", 11));
  assert(!strncmp(error->parameters[0].value.data, "scale.tile", 10));
  assert(!loomc_result_diagnostic_at(result, 1));
  loomc_result_release(result);

  link.config.json_object = TEXT("{\"scale\": {\"tile\": 64}}");
  OK(loomc_link_module(NULL, NULL, &link, &module, &result));
  loomc_result_release(result);
  loomc_source_t *bytecode;
  loomc_module_serialize_options_t serialize = {.format = LOOMC_SOURCE_FORMAT_BYTECODE,
                                                .identifier = TEXT("linked")};
  OK(loomc_module_serialize_to_source(module, &serialize, heap, &bytecode));
  assert(loomc_source_identifier(bytecode).size == 6);

  loomc_compile_artifact_options_t compile = {0};
  loomc_amdgpu_profile_options_t gpu = {.identity.target = TEXT("gfx1100")};
  fails(loomc_compile_artifact(NULL, NULL, NULL, module, &compile, heap, &result),
        LOOMC_STATUS_INVALID_ARGUMENT, "target profile");
  OK(loomc_target_profile_create_amdgpu(NULL, &gpu, heap, &compile.target_profile));

  int calls = 0;
  loomc_pass_trace_options_t trace = {.type = LOOMC_STRUCTURE_TYPE_PASS_TRACE_OPTIONS,
                                      .format = LOOMC_PASS_TRACE_FORMAT_JSONL,
                                      .flags = LOOMC_PASS_TRACE_FLAG_AFTER_ALL,
                                      .sink = {refuse_trace, &calls}};
  compile.next = &trace;
  fails(loomc_compile_artifact(NULL, NULL, NULL, module, &compile, heap, &result),
        LOOMC_STATUS_ABORTED, "host.c:7: enough");
  assert(calls == 1 && !result);
  trace.type = 99;
  fails(loomc_compile_artifact(NULL, NULL, NULL, module, &compile, heap, &result),
        LOOMC_STATUS_UNIMPLEMENTED, "structure type 99");
  return 0;
}
