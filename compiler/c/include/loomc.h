// libloomc: the Loom compiler as a C library.
//
// The names and layouts are those of upstream Loom's C ABI, for the functions that the hrx-rs crate
// and llama.cpp's HRX backend use. The headers in loomc/ give this one upstream's names.
//
// - A call that can fail returns a status, which is NULL on success. A status says that the call
//   was wrong. That the *program* is wrong is said by a result, with diagnostics.
// - Every handle that a call gives out is the caller's to release, in any order: a handle keeps
//   alive what it needs. Releasing NULL does nothing.
// - Handles may be shared between threads, apart from an index builder.
// - An options structure starts with its type and size. `next` chains further structures. Zero is
//   the default of every field, and a field that this library cannot honour gives UNIMPLEMENTED.
// - The allocator is used for memory that the caller frees. Handles live on the library's heap.

#ifndef LOOMC_H
#define LOOMC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

//===--- Basics --------------------------------------------------------------------------------===//

typedef size_t loomc_host_size_t;

// UTF-8, with no terminator.
typedef struct {
  const char *data;
  size_t size;
} loomc_string_view_t;

typedef struct {
  const uint8_t *data;
  size_t data_length;
} loomc_byte_span_t;

static inline loomc_string_view_t loomc_make_string_view(const char *data, size_t size) {
  loomc_string_view_t view = {data, size};
  return view;
}

// NULL gives an empty view.
static inline loomc_string_view_t loomc_make_cstring_view(const char *string) {
  return loomc_make_string_view(string, string ? strlen(string) : 0);
}

static inline bool loomc_string_view_equal(loomc_string_view_t a, loomc_string_view_t b) {
  return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline loomc_byte_span_t loomc_make_byte_span(const void *data, size_t length) {
  loomc_byte_span_t span = {(const uint8_t *)data, length};
  return span;
}

static inline loomc_byte_span_t loomc_byte_span_empty(void) {
  return loomc_make_byte_span(NULL, 0);
}

typedef enum {
  LOOMC_STRUCTURE_TYPE_SOURCE_OPTIONS = 1,
  LOOMC_STRUCTURE_TYPE_WORKSPACE_OPTIONS = 2,
  LOOMC_STRUCTURE_TYPE_CONTEXT_OPTIONS = 3,
  LOOMC_STRUCTURE_TYPE_LINK_INDEX_BUILDER_OPTIONS = 4,
  LOOMC_STRUCTURE_TYPE_LINKER_OPTIONS = 5,
  LOOMC_STRUCTURE_TYPE_LINK_OPTIONS = 6,
  LOOMC_STRUCTURE_TYPE_MODULE_SERIALIZE_OPTIONS = 7,
  LOOMC_STRUCTURE_TYPE_COMPILER_OPTIONS = 9,
  LOOMC_STRUCTURE_TYPE_COMPILE_OPTIONS = 10,
  LOOMC_STRUCTURE_TYPE_CONTEXT_TARGET_OPTIONS = 12,
  LOOMC_STRUCTURE_TYPE_TARGET_PIPELINE_OPTIONS = 13,
  LOOMC_STRUCTURE_TYPE_TARGET_SPECIALIZATION_OPTIONS = 16,
  LOOMC_STRUCTURE_TYPE_EMIT_OPTIONS = 18,
  LOOMC_STRUCTURE_TYPE_OPTION_DICT = 19,
  LOOMC_STRUCTURE_TYPE_AMDGPU_PROFILE_OPTIONS = 28,
  LOOMC_STRUCTURE_TYPE_AMDGPU_EMIT_OPTIONS = 29,
  LOOMC_STRUCTURE_TYPE_ARTIFACT_MANIFEST_OPTIONS = 30,
  LOOMC_STRUCTURE_TYPE_COMPILE_REPORT_OPTIONS = 31,
  LOOMC_STRUCTURE_TYPE_SANITIZER_OPTIONS = 32,
  LOOMC_STRUCTURE_TYPE_LAUNCH_CONFIG = 34,
  LOOMC_STRUCTURE_TYPE_CXX_IMPORT_OPTIONS = 41,
  LOOMC_STRUCTURE_TYPE_COMPILE_ARTIFACT_OPTIONS = 42,
  LOOMC_STRUCTURE_TYPE_PASS_TRACE_OPTIONS = 43,
  LOOMC_STRUCTURE_TYPE_AMDGPU_PROFILE_EXECUTION_OPTIONS = 44,
  LOOMC_STRUCTURE_TYPE_LINK_EXTRA_OPTIONS = 0x10000, // Upstream lacks it.
} loomc_structure_type_t;

#define LOOMC_STRUCTURE_HEADER                                                                     \
  loomc_structure_type_t type;                                                                     \
  size_t structure_size;                                                                           \
  const void *next

typedef enum {
  LOOMC_STATUS_OK = 0,
  LOOMC_STATUS_CANCELLED = 1,
  LOOMC_STATUS_UNKNOWN = 2,
  LOOMC_STATUS_INVALID_ARGUMENT = 3,
  LOOMC_STATUS_DEADLINE_EXCEEDED = 4,
  LOOMC_STATUS_NOT_FOUND = 5,
  LOOMC_STATUS_ALREADY_EXISTS = 6,
  LOOMC_STATUS_PERMISSION_DENIED = 7,
  LOOMC_STATUS_RESOURCE_EXHAUSTED = 8,
  LOOMC_STATUS_FAILED_PRECONDITION = 9,
  LOOMC_STATUS_ABORTED = 10,
  LOOMC_STATUS_OUT_OF_RANGE = 11,
  LOOMC_STATUS_UNIMPLEMENTED = 12,
  LOOMC_STATUS_INTERNAL = 13,
  LOOMC_STATUS_UNAVAILABLE = 14,
  LOOMC_STATUS_DATA_LOSS = 15,
  LOOMC_STATUS_UNAUTHENTICATED = 16,
  LOOMC_STATUS_DEFERRED = 17,
  LOOMC_STATUS_INCOMPATIBLE = 18,
  LOOMC_STATUS_CODE_MASK = 31,
} loomc_status_code_t;

// The code is in the low bits of the pointer.
typedef struct loomc_status_handle_t *loomc_status_t;

static inline loomc_status_code_t loomc_status_code(loomc_status_t status) {
  return (loomc_status_code_t)((uintptr_t)status & LOOMC_STATUS_CODE_MASK);
}

static inline bool loomc_status_is_ok(loomc_status_t status) { return status == NULL; }

// For a callback to return. `file` may be NULL.
loomc_status_t loomc_status_allocate(loomc_status_code_t code, const char *file, uint32_t line,
                                     loomc_string_view_t message);
void loomc_status_free(loomc_status_t status);
// Writes as much as fits, with a terminator. `*out_length` is the whole length, without one.
bool loomc_status_format(loomc_status_t status, size_t capacity, char *buffer, size_t *out_length);

typedef enum {
  LOOMC_ALLOCATOR_COMMAND_MALLOC = 0,
  LOOMC_ALLOCATOR_COMMAND_CALLOC = 1,
  LOOMC_ALLOCATOR_COMMAND_REALLOC = 2,
  LOOMC_ALLOCATOR_COMMAND_FREE = 3,
} loomc_allocator_command_t;

// `params` points to the size in bytes, a size_t, or is NULL for FREE.
typedef struct {
  void *self;
  loomc_status_t (*ctl)(void *self, loomc_allocator_command_t command, const void *params,
                        void **inout_pointer);
} loomc_allocator_t;

loomc_allocator_t loomc_allocator_system(void);
void loomc_allocator_free(loomc_allocator_t allocator, void *pointer);

typedef struct loomc_byte_sequence_t loomc_byte_sequence_t;

loomc_status_t loomc_byte_sequence_create_copy(loomc_byte_span_t contents,
                                               loomc_allocator_t allocator,
                                               loomc_byte_sequence_t **out_sequence);
uint64_t loomc_byte_sequence_length(const loomc_byte_sequence_t *sequence);
// Lends the bytes for as long as the sequence lives. Every sequence is in one piece, so this fails
// only for NULL.
bool loomc_byte_sequence_try_get_contiguous_span(const loomc_byte_sequence_t *sequence,
                                                 loomc_byte_span_t *out_span);
// The copy is freed with loomc_allocator_free.
loomc_status_t loomc_byte_sequence_clone(const loomc_byte_sequence_t *sequence,
                                         loomc_allocator_t allocator, loomc_byte_span_t *out_span);
void loomc_byte_sequence_release(loomc_byte_sequence_t *sequence);

//===--- Sources -------------------------------------------------------------------------------===//

typedef struct loomc_source_t loomc_source_t;

// Whatever is stated, the contents decide whether a source is read as text or as bytecode.
typedef enum {
  LOOMC_SOURCE_FORMAT_UNKNOWN = 0,
  LOOMC_SOURCE_FORMAT_TEXT = 1,
  LOOMC_SOURCE_FORMAT_BYTECODE = 2,
} loomc_source_format_t;

// The contents are always copied. For EXTERNAL, `release` is called once that is done.
typedef enum {
  LOOMC_SOURCE_STORAGE_BORROWED = 0,
  LOOMC_SOURCE_STORAGE_COPY = 1,
  LOOMC_SOURCE_STORAGE_EXTERNAL = 2,
} loomc_source_storage_t;

typedef struct {
  LOOMC_STRUCTURE_HEADER;
  loomc_source_format_t format;
  loomc_string_view_t identifier;
  loomc_byte_span_t contents;
  loomc_source_storage_t storage;
  void (*release)(void *user_data, loomc_byte_span_t contents);
  void *release_user_data;
} loomc_source_options_t;

loomc_status_t loomc_source_create(const loomc_source_options_t *options,
                                   loomc_allocator_t allocator, loomc_source_t **out_source);
loomc_string_view_t loomc_source_identifier(const loomc_source_t *source);
// Valid until the source is released.
loomc_byte_span_t loomc_source_contents(const loomc_source_t *source);
void loomc_source_release(loomc_source_t *source);

//===--- Results -------------------------------------------------------------------------------===//

// What a result points to is valid until the result is released.
typedef struct loomc_result_t loomc_result_t;

typedef enum {
  LOOMC_DIAGNOSTIC_SEVERITY_NOTE = 0,
  LOOMC_DIAGNOSTIC_SEVERITY_WARNING = 1,
  LOOMC_DIAGNOSTIC_SEVERITY_ERROR = 2,
} loomc_diagnostic_severity_t;

// `source` is NULL if there is no place. Lines and columns count from 1, and bytes from 0.
typedef struct {
  const loomc_source_t *source;
  size_t start, end;
  uint32_t start_line, start_column, end_line, end_column;
} loomc_source_range_t;

typedef struct {
  loomc_string_view_t label;
  loomc_source_range_t range;
} loomc_diagnostic_related_location_t;

typedef struct {
  loomc_string_view_t name, value;
} loomc_diagnostic_parameter_t;

typedef struct {
  loomc_diagnostic_severity_t severity;
  loomc_string_view_t code, message, formatted_text;
  loomc_source_range_t range;
  const loomc_diagnostic_related_location_t *related_locations;
  size_t related_location_count, related_location_omitted_count;
  const loomc_diagnostic_parameter_t *parameters;
  size_t parameter_count;
} loomc_diagnostic_t;

typedef enum {
  LOOMC_ARTIFACT_KIND_EXECUTABLE = 0,
  LOOMC_ARTIFACT_KIND_TEXT = 1,
  LOOMC_ARTIFACT_KIND_REPORT = 2,
  LOOMC_ARTIFACT_KIND_MODULE = 3,
  LOOMC_ARTIFACT_KIND_LAUNCH_CONFIG = 4,
} loomc_artifact_kind_t;

#define LOOMC_ARTIFACT_FORMAT_AMDGPU_HSACO "amdgpu-hsaco"
#define LOOMC_ARTIFACT_FORMAT_ARTIFACT_MANIFEST_JSON "loom-artifact-manifest-json"
#define LOOMC_ARTIFACT_FORMAT_COMPILE_REPORT_JSON "loom-compile-report-json"
#define LOOMC_ARTIFACT_FORMAT_COMPILE_REPORT_TEXT "loom-compile-report-text"
#define LOOMC_ARTIFACT_FORMAT_JSON "json"
#define LOOMC_ARTIFACT_FORMAT_LOOM_BYTECODE "loombc"
#define LOOMC_ARTIFACT_FORMAT_LOOM_TEXT "loom-text"

typedef struct {
  loomc_artifact_kind_t kind;
  loomc_string_view_t format, identifier;
  loomc_byte_sequence_t *contents;
} loomc_artifact_t;

bool loomc_result_succeeded(const loomc_result_t *result);
size_t loomc_result_diagnostic_count(const loomc_result_t *result);
// NULL past the end.
const loomc_diagnostic_t *loomc_result_diagnostic_at(const loomc_result_t *result, size_t index);
size_t loomc_result_artifact_count(const loomc_result_t *result);
const loomc_artifact_t *loomc_result_artifact_at(const loomc_result_t *result, size_t index);
void loomc_result_release(loomc_result_t *result);

//===--- Targets -------------------------------------------------------------------------------===//

typedef struct loomc_target_environment_t loomc_target_environment_t;
typedef struct loomc_target_profile_t loomc_target_profile_t;

// Code is always compiled to run with a feature on or off.
typedef enum {
  LOOMC_AMDGPU_TARGET_FEATURE_ANY = 0,
  LOOMC_AMDGPU_TARGET_FEATURE_UNSUPPORTED = 1,
  LOOMC_AMDGPU_TARGET_FEATURE_OFF = 2,
  LOOMC_AMDGPU_TARGET_FEATURE_ON = 3,
} loomc_amdgpu_target_feature_state_t;

typedef struct {
  loomc_string_view_t target; // Such as "gfx1151".
  struct {
    loomc_amdgpu_target_feature_state_t sramecc, xnack;
  } amdhsa_features;
} loomc_amdgpu_target_identity_t;

typedef struct {
  LOOMC_STRUCTURE_HEADER;
  loomc_string_view_t identifier;
  loomc_amdgpu_target_identity_t identity;
} loomc_amdgpu_profile_options_t;

typedef enum {
  LOOMC_AMDGPU_PROCESSOR_MODE_DEFAULT = 0,
  LOOMC_AMDGPU_PROCESSOR_MODE_CU = 1,
  LOOMC_AMDGPU_PROCESSOR_MODE_WGP = 2,
} loomc_amdgpu_processor_mode_t;

// Chained to the profile's options.
typedef struct {
  LOOMC_STRUCTURE_HEADER;
  loomc_amdgpu_processor_mode_t processor_mode;
} loomc_amdgpu_profile_execution_options_t;

loomc_status_t loomc_target_environment_create_amdgpu(loomc_allocator_t allocator,
                                                      loomc_target_environment_t **out_environment);
void loomc_target_environment_release(loomc_target_environment_t *environment);
loomc_status_t loomc_target_profile_create_amdgpu(loomc_target_environment_t *environment,
                                                  const loomc_amdgpu_profile_options_t *options,
                                                  loomc_allocator_t allocator,
                                                  loomc_target_profile_t **out_profile);
void loomc_target_profile_release(loomc_target_profile_t *profile);

typedef struct {
  loomc_string_view_t function_symbol; // The @ is optional.
  loomc_target_profile_t *target_profile;
} loomc_target_specialization_t;

typedef struct {
  loomc_string_view_t target_symbol;
  loomc_target_profile_t *target_profile;
} loomc_target_binding_t;

// Chained to the options of a link or of loomc_compile_module. A module is for one target, so the
// rows must name each of its roots, and give them all the same one.
typedef struct {
  LOOMC_STRUCTURE_HEADER;
  const loomc_target_specialization_t *specializations;
  size_t specialization_count;
  const loomc_target_binding_t *target_bindings;
  size_t target_binding_count; // Must be 0.
} loomc_target_specialization_options_t;

//===--- Set-up --------------------------------------------------------------------------------===//
// The library keeps its own workers and contexts, so these handles hold next to nothing. The calls
// that take one also take NULL. As many compiles run at once as threads ask for.

typedef struct loomc_context_t loomc_context_t;
typedef struct loomc_workspace_t loomc_workspace_t;
typedef struct loomc_linker_t loomc_linker_t;
typedef struct loomc_compiler_t loomc_compiler_t;
typedef struct loomc_pass_program_t loomc_pass_program_t;

// Upstream's options for these size its pools and name its objects. They may be NULL, and are not
// read.
typedef struct loomc_workspace_options_t loomc_workspace_options_t;
typedef struct loomc_linker_options_t loomc_linker_options_t;
typedef struct loomc_compiler_options_t loomc_compiler_options_t;
typedef struct loomc_link_index_builder_options_t loomc_link_index_builder_options_t;

// A diagnostic has its source's text in either case.
typedef enum {
  LOOMC_SOURCE_RETENTION_EXACT = 0,
  LOOMC_SOURCE_RETENTION_METADATA_ONLY = 1,
} loomc_source_retention_t;

// It may be NULL. If its size leaves out `source_retention`, as that of hrx-rs 0.7 and 0.8 does, then
// all that comes of loomc_link_index_builder_create has the layouts of that time: a diagnostic has
// no `formatted_text` and no parameters, and the options of a report have no `format`.
typedef struct loomc_context_options_t {
  LOOMC_STRUCTURE_HEADER;
  loomc_source_retention_t source_retention;
} loomc_context_options_t;

// Chained to the context's options.
typedef struct {
  LOOMC_STRUCTURE_HEADER;
  loomc_target_environment_t *target_environment;
} loomc_context_target_options_t;

loomc_status_t loomc_context_create(const loomc_context_options_t *options,
                                    loomc_allocator_t allocator, loomc_context_t **out_context);
void loomc_context_release(loomc_context_t *context);
loomc_status_t loomc_workspace_create(const loomc_workspace_options_t *options,
                                      loomc_allocator_t allocator,
                                      loomc_workspace_t **out_workspace);
// Frees the library's idle workers and its cached artifacts.
void loomc_workspace_trim(loomc_workspace_t *workspace);
void loomc_workspace_release(loomc_workspace_t *workspace);
loomc_status_t loomc_linker_create(loomc_context_t *context, const loomc_linker_options_t *options,
                                   loomc_allocator_t allocator, loomc_linker_t **out_linker);
void loomc_linker_release(loomc_linker_t *linker);
loomc_status_t loomc_compiler_create(loomc_context_t *context,
                                     const loomc_compiler_options_t *options,
                                     loomc_allocator_t allocator, loomc_compiler_t **out_compiler);
void loomc_compiler_release(loomc_compiler_t *compiler);

enum { LOOMC_TARGET_PIPELINE_KIND_PREPARED_LOW = 0 };
enum { LOOMC_TARGET_CONTROL_FLOW_LOWERING_CFG = 0 };

// There is one pipeline, which ends in code.
typedef struct {
  LOOMC_STRUCTURE_HEADER;
  loomc_string_view_t identifier;
  uint32_t kind; // Must be PREPARED_LOW.
  uint32_t control_flow_lowering, source_to_low_max_errors; // These tune upstream's back end only.
} loomc_target_pipeline_options_t;

enum {
  LOOMC_SANITIZER_CHECK_ACCESS = 1,
  LOOMC_SANITIZER_CHECK_VALUE = 2,
  LOOMC_SANITIZER_CHECK_OPERATION = 4,
  LOOMC_SANITIZER_CHECK_RACE = 8,
};

typedef uint64_t loomc_sanitizer_checks_t;

#define LOOMC_SANITIZER_CHECKS_ASAN_LIKE ((loomc_sanitizer_checks_t)LOOMC_SANITIZER_CHECK_ACCESS)
#define LOOMC_SANITIZER_CHECKS_TSAN_LIKE ((loomc_sanitizer_checks_t)LOOMC_SANITIZER_CHECK_RACE)
#define LOOMC_SANITIZER_CHECKS_UBSAN_LIKE                                                          \
  ((loomc_sanitizer_checks_t)(LOOMC_SANITIZER_CHECK_VALUE | LOOMC_SANITIZER_CHECK_OPERATION))

typedef enum {
  LOOMC_SANITIZER_REPORTING_MODE_DEFAULT = 0,
  LOOMC_SANITIZER_REPORTING_MODE_TRAP = 1,
  LOOMC_SANITIZER_REPORTING_MODE_REPORT_ONLY = 2,
} loomc_sanitizer_reporting_mode_t;

// Chained to the pipeline's options. Instrumented kernels take the further arguments that
// docs/sanitizers.md describes, and do not run under upstream's sanitizer runtime. The hosts of
// loomc_compile_module expect that runtime, so only loomc_compile_artifact takes such a pipeline.
typedef struct {
  LOOMC_STRUCTURE_HEADER;
  loomc_sanitizer_checks_t checks; // Bits of LOOMC_SANITIZER_CHECK_*.
  uint32_t flags;                  // Must be 0.
  loomc_sanitizer_reporting_mode_t reporting_mode;
} loomc_sanitizer_options_t;

loomc_status_t loomc_pass_program_create_from_target_pipeline(
    loomc_context_t *context, const loomc_target_pipeline_options_t *options,
    loomc_allocator_t allocator, loomc_pass_program_t **out_program, loomc_result_t **out_result);
void loomc_pass_program_release(loomc_pass_program_t *program);

//===--- Linking -------------------------------------------------------------------------------===//

typedef struct loomc_link_index_builder_t loomc_link_index_builder_t;
typedef struct loomc_link_index_t loomc_link_index_t;
typedef struct loomc_module_t loomc_module_t;

typedef enum {
  LOOMC_LINK_PROVIDER_ROLE_INPUT = 0,
  LOOMC_LINK_PROVIDER_ROLE_LIBRARY = 1,
} loomc_link_provider_role_t;

typedef struct {
  loomc_string_view_t provider_name; // Names a source that has no identifier.
  loomc_link_provider_role_t role;
} loomc_link_index_source_options_t;

typedef struct {
  size_t ordinal;
} loomc_link_index_source_slot_t;

loomc_status_t loomc_link_index_builder_allocate(loomc_context_t *context,
                                                 const loomc_link_index_builder_options_t *options,
                                                 loomc_allocator_t allocator,
                                                 loomc_link_index_builder_t **out_builder);
// `options` and `out_slot` may be NULL.
loomc_status_t loomc_link_index_builder_add_source(loomc_link_index_builder_t *builder,
                                                   loomc_source_t *source,
                                                   const loomc_link_index_source_options_t *options,
                                                   loomc_link_index_source_slot_t *out_slot);
// Parses and verifies the sources. If the result is a failure, there is no index.
loomc_status_t loomc_link_index_builder_finish(loomc_link_index_builder_t *builder,
                                               loomc_link_index_t **out_index,
                                               loomc_result_t **out_result);
void loomc_link_index_builder_free(loomc_link_index_builder_t *builder);
void loomc_link_index_release(loomc_link_index_t *index);

// Upstream's earlier names for `allocate` and `free`.
loomc_status_t loomc_link_index_builder_create(loomc_context_t *context,
                                               const loomc_link_index_builder_options_t *options,
                                               loomc_allocator_t allocator,
                                               loomc_link_index_builder_t **out_builder);
void loomc_link_index_builder_release(loomc_link_index_builder_t *builder);

typedef struct {
  loomc_string_view_t key, value;
} loomc_config_binding_t;

enum { LOOMC_CONFIG_POLICY_FLAG_REQUIRE_RESOLVED = 1 };

// With REQUIRE_RESOLVED, a link fails on a value that is not bound. A link of named roots leaves that
// to the compile or the serialization. Whatever the flags, a compile fails on a value that it needs.
typedef struct {
  const loomc_config_binding_t *bindings;
  size_t binding_count;
  loomc_string_view_t json_object;
  uint32_t flags;
} loomc_config_options_t;

typedef enum {
  LOOMC_LINK_MODE_MERGE = 0,
  LOOMC_LINK_MODE_LINK = 1,
} loomc_link_mode_t;

enum {
  LOOMC_LINK_FLAG_INCLUDE_INPUT_EXPORTS = 1,
  LOOMC_LINK_FLAG_ALLOW_UNRESOLVED_SYMBOLS = 2,
  LOOMC_LINK_FLAG_STRIP_TEST_SYMBOLS = 4,
};

typedef struct {
  const loomc_module_t *module;
  loomc_string_view_t provider_name;
  loomc_link_provider_role_t role;
} loomc_link_module_provider_t;

// Its size may leave out the module providers. A chained loomc_target_specialization_options_t
// drops the template providers that cannot win on its target.
typedef struct {
  LOOMC_STRUCTURE_HEADER;
  loomc_link_index_t *link_index; // It may be NULL if there are module providers.
  loomc_string_view_t module_name;
  loomc_link_mode_t mode; // MERGE leaves the libraries out.
  const loomc_string_view_t *root_symbols;
  size_t root_symbol_count;
  uint32_t flags;
  loomc_config_options_t config;
  const size_t *root_provider_ordinals; // Providers whose exports are roots.
  size_t root_provider_count;
  const loomc_link_module_provider_t *module_providers; // Their ordinals follow the index's.
  size_t module_provider_count;
} loomc_link_options_t;

// It may be chained to the link options. Upstream lacks it.
typedef struct {
  LOOMC_STRUCTURE_HEADER;
  loomc_target_profile_t *target_profile; // Drops the template providers that cannot win on it.
  bool include_input_tests;               // Makes roots of the inputs' checks and benchmarks.
} loomc_link_extra_options_t;

// With ALLOW_UNRESOLVED_SYMBOLS and only named roots, the link is put off: the compile or the
// serialization reports its errors.
loomc_status_t loomc_link_module(loomc_linker_t *linker, loomc_workspace_t *workspace,
                                 const loomc_link_options_t *options, loomc_module_t **out_module,
                                 loomc_result_t **out_result);
void loomc_module_release(loomc_module_t *module);

// Tells of a link without making a module. Upstream lacks it. The result is that of the link, and
// unless a provider is invalid it has one REPORT, a JSON object in which a `provider` is an ordinal:
//   symbols        `name`, `provider`, and whether it is `global`, `public`, `import`, `export`,
//                  `declaration`, `config` and `test`
//   dependencies   each `symbol` that the inputs declare, with its `provider` or an `error`, or neither
//   plan           `name`, `symbol`, `reason` and the row that is its `cause`; only if the link succeeds
//   config_schema  as `loom-link --print-config-schema` prints it; only if the link succeeds
loomc_status_t loomc_link_describe(const loomc_link_options_t *options, loomc_result_t **out_result);

typedef struct {
  LOOMC_STRUCTURE_HEADER;
  loomc_source_format_t format; // TEXT if UNKNOWN.
  loomc_string_view_t identifier;
  uint32_t text_presentation; // There is one form of text, so it is not read.
} loomc_module_serialize_options_t;

loomc_status_t loomc_module_serialize_to_source(const loomc_module_t *module,
                                                const loomc_module_serialize_options_t *options,
                                                loomc_allocator_t allocator,
                                                loomc_source_t **out_source);

//===--- Compiling -----------------------------------------------------------------------------===//

enum {
  LOOMC_EMIT_ARTIFACT_FLAG_PRIMARY = 1,
  LOOMC_EMIT_ARTIFACT_FLAG_TARGET_LISTING = 2, // TEXT, whose identifier ends in ".listing".
};

typedef struct {
  LOOMC_STRUCTURE_HEADER;
  loomc_string_view_t artifact_format; // "amdgpu-hsaco" if empty.
  loomc_string_view_t identifier;
  uint32_t artifact_flags; // PRIMARY if 0.
} loomc_emit_options_t;

typedef enum {
  LOOMC_ARTIFACT_MANIFEST_MODE_NONE = 0,
  LOOMC_ARTIFACT_MANIFEST_MODE_SUMMARY = 1,
  LOOMC_ARTIFACT_MANIFEST_MODE_DETAILS = 2,
  LOOMC_ARTIFACT_MANIFEST_MODE_ANALYSIS = 3,
} loomc_artifact_manifest_mode_t;

// Chained to the emit options. It adds a REPORT of the format "loom-artifact-manifest-json".
typedef struct {
  LOOMC_STRUCTURE_HEADER;
  loomc_artifact_manifest_mode_t mode;
  loomc_string_view_t identifier;
} loomc_artifact_manifest_options_t;

typedef enum {
  LOOMC_COMPILE_REPORT_MODE_NONE = 0,
  LOOMC_COMPILE_REPORT_MODE_SUMMARY = 1,
  LOOMC_COMPILE_REPORT_MODE_DETAILS = 2,
} loomc_compile_report_mode_t;

typedef enum {
  LOOMC_COMPILE_REPORT_FORMAT_JSON = 0,
  LOOMC_COMPILE_REPORT_FORMAT_TEXT = 1,
} loomc_compile_report_format_t;

// Chained to the emit options. It adds a REPORT of the format "loom-compile-report-json" or
// "loom-compile-report-text", to a failed result too.
typedef struct {
  LOOMC_STRUCTURE_HEADER;
  loomc_compile_report_mode_t mode;
  loomc_compile_report_format_t format;
  loomc_string_view_t identifier;
} loomc_compile_report_options_t;

// A mode is "none", "summary" or "details", and for a manifest also "analysis".
#define LOOMC_EMIT_OPTION_KEY_IDENTIFIER "emit.identifier"
#define LOOMC_EMIT_OPTION_KEY_ARTIFACT_MANIFEST_MODE "emit.artifact_manifest.mode"
#define LOOMC_EMIT_OPTION_KEY_ARTIFACT_MANIFEST_IDENTIFIER "emit.artifact_manifest.identifier"
#define LOOMC_EMIT_OPTION_KEY_COMPILE_REPORT_MODE "emit.compile_report.mode"
#define LOOMC_EMIT_OPTION_KEY_COMPILE_REPORT_IDENTIFIER "emit.compile_report.identifier"

typedef struct {
  loomc_string_view_t key, value;
} loomc_option_entry_t;

// Chained to the emit options. What comes later, in the entries and in the chain, wins.
typedef struct {
  LOOMC_STRUCTURE_HEADER;
  const loomc_option_entry_t *entries;
  size_t entry_count;
} loomc_option_dict_t;

enum {
  LOOMC_AMDGPU_RUNTIME_GLOBAL_NONE = 0,
  LOOMC_AMDGPU_RUNTIME_GLOBAL_FEEDBACK_CONFIG = 1,
  LOOMC_AMDGPU_RUNTIME_GLOBAL_ASAN_CONFIG = 2,
};

typedef uint32_t loomc_amdgpu_runtime_global_flags_t;

// Chained to the emit options.
typedef struct {
  LOOMC_STRUCTURE_HEADER;
  loomc_amdgpu_runtime_global_flags_t runtime_globals; // Must be NONE.
} loomc_amdgpu_emit_options_t;

typedef enum {
  LOOMC_PASS_TRACE_FORMAT_TEXT = 0,
  LOOMC_PASS_TRACE_FORMAT_JSONL = 1,
} loomc_pass_trace_format_t;

enum { LOOMC_PASS_TRACE_FLAG_BEFORE_ALL = 1, LOOMC_PASS_TRACE_FLAG_AFTER_ALL = 2 };

// `write` is called on the thread that compiles. A status from it ends the compile, which returns
// that status.
typedef struct {
  loomc_status_t (*write)(void *user_data, loomc_string_view_t fragment);
  void *user_data;
} loomc_pass_trace_sink_t;

// Chained to the compile's options.
typedef struct {
  LOOMC_STRUCTURE_HEADER;
  loomc_pass_trace_format_t format;
  uint32_t flags;
  loomc_string_view_t tool_name, input_identifier; // The rows have the library's own.
  const loomc_string_view_t *before_filters;
  size_t before_filter_count;
  const loomc_string_view_t *after_filters;
  size_t after_filter_count;
  loomc_pass_trace_sink_t sink;
  struct {
    void *open, *close, *user_data; // Must be NULL.
  } artifact_sink;
} loomc_pass_trace_options_t;

// loomc_compile_artifact takes only LAUNCH_CONFIG.
enum {
  LOOMC_COMPILE_ARTIFACT_FLAG_MODULE_TEXT = 1,     // The linked MODULE, before it is specialized.
  LOOMC_COMPILE_ARTIFACT_FLAG_MODULE_BYTECODE = 2, // The same as bytecode.
  LOOMC_COMPILE_ARTIFACT_FLAG_REPORT_JSON = 4,     // A REPORT of the format "json", on the call.
  LOOMC_COMPILE_ARTIFACT_FLAG_LAUNCH_CONFIG = 8,
};

typedef struct {
  LOOMC_STRUCTURE_HEADER;
  const loomc_string_view_t *roots; // If there are none: those of the link, or else all kernels.
  size_t root_count;
  const loomc_string_view_t *excluded_roots;
  size_t excluded_root_count; // Must be 0.
  loomc_target_profile_t *target_profile;
  const loomc_config_options_t *config; // Adds to that of the link. It may be NULL.
  const loomc_emit_options_t *emit_options; // It may be NULL.
  uint32_t artifact_flags;
} loomc_compile_artifact_options_t;

// The module is not changed, and can be compiled again.
loomc_status_t loomc_compile_artifact(loomc_compiler_t *compiler, loomc_workspace_t *workspace,
                                      const loomc_pass_program_t *program, loomc_module_t *module,
                                      const loomc_compile_artifact_options_t *options,
                                      loomc_allocator_t allocator, loomc_result_t **out_result);

// A loomc_target_specialization_options_t must be chained to it.
typedef struct {
  LOOMC_STRUCTURE_HEADER;
  loomc_string_view_t module_name; // Names the artifacts.
  uint32_t artifact_flags;
  uint32_t config_flags;               // As those of loomc_config_options_t.
  const loomc_module_t *config_module; // Must be NULL: the link binds the configuration.
} loomc_compile_options_t;

// The first of two steps that do what loomc_compile_artifact does. It gives the diagnostics, and the
// module keeps its target for the second. Hosts look for the LAUNCH_CONFIG under the format
// "loombc", so it has that name, though only loomc_launch_config_program_load reads it.
loomc_status_t loomc_compile_module(loomc_compiler_t *compiler, loomc_workspace_t *workspace,
                                    const loomc_pass_program_t *program, loomc_module_t *module,
                                    const loomc_compile_options_t *options,
                                    loomc_allocator_t allocator, loomc_result_t **out_result);
// The second step. The module's last loomc_compile_module must have succeeded. `options` may be NULL.
loomc_status_t loomc_emit_module(loomc_target_environment_t *environment,
                                 loomc_workspace_t *workspace, loomc_module_t *module,
                                 const loomc_emit_options_t *options, loomc_allocator_t allocator,
                                 loomc_result_t **out_result);

//===--- Launch programs -----------------------------------------------------------------------===//

typedef struct loomc_launch_config_program_t loomc_launch_config_program_t;

typedef struct {
  uint64_t value;
} loomc_launch_config_function_t;

static inline loomc_launch_config_function_t loomc_launch_config_function_invalid(void) {
  loomc_launch_config_function_t function = {UINT64_MAX};
  return function;
}

typedef struct {
  uint32_t x, y, z;
} loomc_dimension3_t;

typedef struct {
  LOOMC_STRUCTURE_HEADER;
  loomc_dimension3_t workgroup_count, workgroup_size, workgroup_cluster_size;
  uint32_t subgroup_size;
  uint64_t workgroup_storage_bytes;
} loomc_launch_config_t;

// Takes a LAUNCH_CONFIG artifact that this library made.
loomc_status_t loomc_launch_config_program_load(const loomc_artifact_t *artifact,
                                                loomc_allocator_t allocator,
                                                loomc_launch_config_program_t **out_program);
loomc_status_t loomc_launch_config_program_lookup_function(
    const loomc_launch_config_program_t *program, loomc_string_view_t export_name,
    loomc_launch_config_function_t *out_function);
// `workload` has the raw bits of each workload argument.
loomc_status_t loomc_launch_config_program_invoke(loomc_launch_config_program_t *program,
                                                  loomc_launch_config_function_t function,
                                                  const uint64_t *workload, size_t workload_count,
                                                  loomc_launch_config_t *out_config);
void loomc_launch_config_program_release(loomc_launch_config_program_t *program);

//===--- XDNA: these return UNIMPLEMENTED -----------------------------------------------------===//

loomc_status_t loomc_target_environment_create_xdna(loomc_allocator_t allocator,
                                                    loomc_target_environment_t **out_environment);
loomc_status_t loomc_target_profile_create_xdna(loomc_target_environment_t *environment,
                                                loomc_string_view_t device_key,
                                                loomc_allocator_t allocator,
                                                loomc_target_profile_t **out_profile);

//===--- C and C++ ----------------------------------------------------------------------------===//

typedef enum { LOOMC_CXX_DATA_MODEL_LP64 = 0 } loomc_cxx_data_model_t;
typedef enum { LOOMC_CXX_FP_MODEL_PRECISE = 0, LOOMC_CXX_FP_MODEL_FAST = 1 } loomc_cxx_fp_model_t;
enum loomc_cxx_import_flag_bits_e { LOOMC_CXX_IMPORT_FLAG_NO_BUILTIN_INCLUDES = 1 };

// Hands over the header at a path, or leaves NULL. It is asked for each path that the unit may
// include, on the calling thread. Without it there are only the built-in headers.
typedef struct loomc_cxx_source_provider_t {
  loomc_status_t (*fn)(void *user_data, loomc_string_view_t path, loomc_source_t **out_source);
  void *user_data;
} loomc_cxx_source_provider_t;

// Gives the name by which diagnostics call the file at a path.
typedef struct loomc_cxx_source_path_mapper_t {
  loomc_status_t (*fn)(void *user_data, loomc_string_view_t path, loomc_string_view_t *out_name);
  void *user_data;
} loomc_cxx_source_path_mapper_t;

typedef struct loomc_cxx_define_t {
  loomc_string_view_t name;
  loomc_string_view_t value;
} loomc_cxx_define_t;

// It holds nothing, and changes no import.
typedef struct loomc_cxx_preamble_t loomc_cxx_preamble_t;

// Zeros, or NULL for the whole, mean C++26 with precise floats and every visible definition.
typedef struct loomc_cxx_import_options_t {
  LOOMC_STRUCTURE_HEADER;
  loomc_string_view_t standard; // "c23" or "c++26"
  loomc_string_view_t triple;   // empty, or x86-64 Linux
  loomc_cxx_data_model_t data_model;
  loomc_cxx_fp_model_t fp_model;
  uint32_t flags;
  loomc_cxx_source_provider_t source_provider;
  loomc_cxx_source_path_mapper_t source_path_mapper;
  const loomc_string_view_t *include_paths;
  size_t include_path_count;
  const loomc_string_view_t *system_include_paths;
  size_t system_include_path_count;
  const loomc_cxx_define_t *defines;
  size_t define_count;
  const loomc_string_view_t *roots;
  size_t root_count;
  const loomc_cxx_preamble_t *preamble;
} loomc_cxx_import_options_t;

loomc_status_t loomc_module_import_cxx(loomc_context_t *context, loomc_workspace_t *workspace,
                                       const loomc_source_t *source,
                                       const loomc_cxx_import_options_t *options,
                                       loomc_allocator_t allocator, loomc_module_t **out_module,
                                       loomc_result_t **out_result);
loomc_status_t loomc_cxx_preamble_create(loomc_context_t *context, const loomc_source_t *source,
                                         const loomc_cxx_import_options_t *options,
                                         loomc_allocator_t allocator,
                                         loomc_cxx_preamble_t **out_preamble,
                                         loomc_result_t **out_result);
void loomc_cxx_preamble_release(loomc_cxx_preamble_t *preamble);

#ifdef __cplusplus
}
#endif

#endif // LOOMC_H
