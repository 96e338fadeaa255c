// A command line for the Loom compiler that is linked into an hrx-solutions executable.
// Preloaded into that executable, it runs in place of its `main`.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <elf.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <time.h>

#include "peer.h"

#define X(result, name, parameters) static result(*name) parameters;
PEER_FUNCTIONS(X)
#undef X
#define X(name) static void *name;
PEER_ADDRESSES(X)
#undef X

static const char USAGE[] =
    "usage: upstream-loom compile FILE... --root=SYMBOL [--config=KEY=VALUE]... [--target=gfx1151]\n"
    "           [--output=HSACO] [--report=JSON] [--manifest=JSON] [--low=LOOM] [--repeat=N]\n"
    "       upstream-loom link FILE... --root=SYMBOL [--config=KEY=VALUE]... [--target=gfx1151]\n"
    "           [--output=LOOM]\n"
    "       upstream-loom program FILE... --root=SYMBOL [--config=KEY=VALUE]... [--target=gfx1151]\n"
    "           --output=DIRECTORY\n"
    "       upstream-loom format FILE [--output=LOOM]\n"
    "       upstream-loom to-bc FILE --output=LOOMBC\n"
    "       upstream-loom verify FILE\n"
    "       upstream-loom load HSACO...";

typedef struct {
  Source **files;
  size_t file_count;
  Config config;
  const char *root, *target, *output, *report, *manifest, *low;
  int repeat;
} Arguments;

static Allocator heap;
static Jit jit;
static bool warnings_shown;

// Utilities.

static _Noreturn void fail(const char *format, ...) {
  va_list values;
  va_start(values, format);
  vfprintf(stderr, format, values);
  fputc('\n', stderr);
  exit(2);
}

static Span span(const char *text) { return (Span){text, strlen(text)}; }

static char *text(const char *format, ...) {
  va_list values;
  va_start(values, format);
  char *result;
  if (vasprintf(&result, format, values) < 0) fail("out of memory");
  va_end(values);
  return result;
}

static Span read_file(const char *path) {
  FILE *file = fopen(path, "rb");
  if (!file) fail("%s: %m", path);
  char *data = NULL, block[1 << 16];
  size_t size = 0, count;
  FILE *memory = open_memstream(&data, &size);
  while ((count = fread(block, 1, sizeof block, file))) fwrite(block, 1, count, memory);
  if (ferror(file)) fail("%s: %m", path);
  fclose(file);
  fclose(memory);
  return (Span){data, size};
}

// A null path is standard output.
static void write_file(const char *path, Span contents) {
  FILE *file = path ? fopen(path, "wb") : stdout;
  if (!file || fwrite(contents.data, 1, contents.size, file) != contents.size || fflush(file))
    fail("%s: %m", path ? path : "stdout");
  if (path) fclose(file);
}

// CPU milliseconds since the previous call. The compiler runs on one thread and never waits, so
// this is its wall time without what other processes take from it.
static double lap(void) {
  static double previous;
  struct timespec time;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  double now = time.tv_sec * 1e3 + time.tv_nsec / 1e6, elapsed = now - previous;
  previous = now;
  return elapsed;
}

// Finding the compiler.

// LTO renames some local symbols to NAME.llvm.HASH; those match too.
static void *find_symbol(Span executable, const char *name) {
  const Elf64_Ehdr *elf = (const void *)executable.data;
  const Elf64_Shdr *sections = (const void *)(executable.data + elf->e_shoff);
  char *base = (char *)getauxval(AT_ENTRY) - elf->e_entry;
  size_t length = strlen(name);
  for (const Elf64_Shdr *table = sections; table < sections + elf->e_shnum; ++table) {
    if (table->sh_type != SHT_SYMTAB) continue;
    const char *names = executable.data + sections[table->sh_link].sh_offset;
    const Elf64_Sym *symbols = (const void *)(executable.data + table->sh_offset);
    for (size_t i = 0; i < table->sh_size / sizeof *symbols; ++i) {
      const char *candidate = names + symbols[i].st_name;
      if (strncmp(candidate, name, length)) continue;
      if (!candidate[length] || !strncmp(candidate + length, ".llvm.", 6))
        return base + symbols[i].st_value;
    }
  }
  fail("the host executable has no symbol %s", name);
}

static void bind_symbols(void) {
  Span executable = read_file((const char *)getauxval(AT_EXECFN));
#define X(name) name = find_symbol(executable, #name);
  PEER_ADDRESSES(X)
#undef X
#define X(result, name, parameters) name = find_symbol(executable, #name);
  PEER_FUNCTIONS(X)
#undef X
  free((void *)executable.data);
  heap.control = iree_allocator_libc_ctl;
}

// Errors. Whatever upstream rejects ends the process with status 1.

static void check(Status status) {
  if (!status) return;
  iree_status_fprint(stderr, status);
  exit(1);
}

static void check_result(Status status, const Result *result) {
  static const char *const SEVERITIES[] = {"note", "warning", "error"};
  bool failed = status || result->failed;
  for (size_t i = 0; result && i < result->diagnostic_count && (failed || !warnings_shown); ++i) {
    const Diagnostic *d = &result->diagnostics[i];
    Span file = d->source ? d->source->name : span("<unknown>");
    fprintf(stderr, "%.*s:%u:%u: %s [%.*s]: %.*s\n", (int)file.size, file.data, d->line, d->column,
            SEVERITIES[d->severity], (int)d->code.size, d->code.data, (int)d->message.size,
            d->message.data);
  }
  if (result && result->failed && result->diagnostic_count) exit(1);
  check(status);
  if (failed) exit(1);
}

// The compiler's stages.

static void open_jit(const char *target) {
  check(loomc_target_environment_create_from_provider_set(loom_amdgpu_compiler_provider_set, heap,
                                                          &jit.environment));
  check(jit_compiler_initialize(NULL, heap, &jit));
  check(loomc_target_profile_select(jit.environment, span(text("amdgpu:%s", target)), heap,
                                    &jit.profile));
}

static Source *load_source(const char *path) {
  SourceOptions options = {.format = FORMAT_DETECT, .name = span(path), .contents = read_file(path)};
  Source *source;
  check(loomc_source_create(&options, heap, &source));
  return source;
}

static void *parse(Source *source, bool verify) {
  void *module = NULL;
  Result *result = NULL;
  Status status = loomc_module_deserialize_from_source(jit.context, jit.workspace, source,
                                                       NULL, heap, &module, &result);
  if (verify && !status && !result->failed)
    status = loomc_module_verify(module, jit.environment, result);
  check_result(status, result);
  loomc_result_release(result);
  return module;
}

static Span print(void *module, uint32_t format) {
  Source *source;
  check(loomc_module_serialize_to_source(module, &(PrintOptions){.format = format}, heap, &source));
  return source->contents;
}

// The files parsed and indexed. `result` goes on to collect the linker's diagnostics.
typedef struct { Index *index; Result *result; } Library;

static Library index_files(const Arguments *arguments) {
  void *builder;
  check(loomc_link_index_builder_create(jit.context, NULL, heap, &builder));
  for (size_t i = 0; i < arguments->file_count; ++i) {
    Source *file = arguments->files[i];
    size_t slot;
    SlotOptions options = {file->name, ROLE_INPUT};
    check(loomc_link_index_builder_reserve_source_slot(builder, &options, &slot));
    check(loomc_link_index_builder_fill_source_slot(builder, slot, file));
  }
  Library library = {0};
  Status status = loomc_link_index_builder_finish(builder, &library.index, &library.result);
  check_result(status, library.result);
  loomc_link_index_builder_release(builder);
  return library;
}

// What the root reaches, with config bound and templates chosen for the target.
static Linked link_root(Library library, const Arguments *arguments) {
  Span root = span(arguments->root);
  SpecializationOptions target = {{TYPE_SPECIALIZATION}, &(Specialization){root, jit.profile}, 1};
  LinkState state = {
      .context = jit.context,
      .workspace = jit.workspace,
      .index = library.index,
      .extra_ordinal = SIZE_MAX,
      .config = &arguments->config,
      .specialization = &target,
      .result = library.result,
      .allocator = heap,
  };
  LinkEnvironment environment = {
      .core = jit.context->core,
      .block_pool = jit.workspace->block_pool,
      .low_vtable = kLowReprEnvironmentVtable,
      .low_registry = jit.context->environment + ENVIRONMENT_LOW_REGISTRY,
      .on_diagnostic = loomc_link_materialization_diagnostic_sink,
      .on_module = loomc_link_materialization_prepare_module,
      .state = &state,
      .allocator = heap,
  };
  LinkPlan plan = {.from_roots = true, .root_count = 1, .roots = &root, .allow_unresolved = true};
  Linked linked = {0};
  Status status =
      loom_link_index_materialize(library.index->symbols, &plan, &environment, root, &linked);
  check_result(status, library.result);
  return linked;
}

// Only bytecode leads from the linker's module to a public one, as in upstream's own JIT.
static void *publish(Linked linked) {
  Source *bytecode;
  check(loomc_module_serialize_internal_bytecode_to_source(jit.context, linked.module,
                                                           span("linked"), NULL, heap, &bytecode));
  loom_link_index_materialization_deinitialize(&linked);
  return parse(bytecode, false);
}

static void lower(void *module, Span root) {
  SpecializationOptions target = {{TYPE_SPECIALIZATION}, &(Specialization){root, jit.profile}, 1};
  CompileOptions options = {.h.next = &target, .require_config = true};
  Result *result = NULL;
  Status status = loomc_compile_module(jit.compiler, jit.workspace, jit.pipeline,
                                       module, &options, heap, &result);
  check_result(status, result);
  loomc_result_release(result);
}

static Result *emit(void *module, bool with_reports) {
  ManifestOptions manifest = {{TYPE_MANIFEST}, MODE_DETAILS};
  ReportOptions report = {{TYPE_REPORT, .next = &manifest}, MODE_DETAILS};
  EmitOptions options = {
      .h.next = with_reports ? &report : NULL, .format = span("amdgpu-hsaco"), .artifacts = 1};
  Result *result = NULL;
  Status status =
      loomc_emit_module(jit.environment, jit.workspace, module, &options, heap, &result);
  check_result(status, result);
  return result;
}

// Does nothing if the path is null.
static void save_artifact(const Result *result, const char *format, const char *path) {
  if (!path) return;
  for (size_t i = 0; i < result->artifact_count; ++i) {
    const Artifact *artifact = &result->artifacts[i];
    if (artifact->format.size != strlen(format)) continue;
    if (memcmp(artifact->format.data, format, artifact->format.size)) continue;
    Span bytes;
    check(loomc_byte_sequence_clone(artifact->contents, heap, &bytes));
    write_file(path, bytes);
    return;
  }
  fail("upstream produced no %s", format);
}

// Commands.

enum { PARSE, LINK, LOWER, EMIT, WARM, STAGE_COUNT };
static const char *const STAGE_NAMES[] = {"parse_ms", "link_ms", "lower_ms", "emit_ms", "warm_ms"};

// One compilation from text. Only the run that saves files pays for reports.
static void compile_once(const Arguments *arguments, bool save, double ms[STAGE_COUNT]) {
  lap();
  Library library = index_files(arguments);
  ms[PARSE] = lap();
  Linked linked = link_root(library, arguments);
  ms[LINK] = lap();
  void *module = publish(linked);
  lap();
  lower(module, span(arguments->root));
  ms[LOWER] = lap();
  if (save && arguments->low) write_file(arguments->low, print(module, FORMAT_TEXT));
  Result *result = emit(module, save && (arguments->report || arguments->manifest));
  ms[EMIT] = lap();
  ms[WARM] = ms[LINK] + ms[LOWER] + ms[EMIT];
  if (save) {
    save_artifact(result, "amdgpu-hsaco", arguments->output);
    save_artifact(result, "loom-compile-report-json", arguments->report);
    save_artifact(result, "loom-artifact-manifest-json", arguments->manifest);
  }
  loomc_result_release(result);
  loomc_module_release(module);
  loomc_result_release(library.result);
  loomc_link_index_release(library.index);
}

static int compare_doubles(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void compile_command(const Arguments *arguments) {
  int count = arguments->repeat;
  double ms[STAGE_COUNT], (*samples)[count] = calloc(STAGE_COUNT, sizeof *samples);
  compile_once(arguments, true, ms);
  warnings_shown = true;
  for (int run = 0; run < count; ++run) {
    compile_once(arguments, false, ms);
    for (int stage = 0; stage < STAGE_COUNT; ++stage) samples[stage][run] = ms[stage];
  }
  printf("{\"runs\": %d", count);
  for (int stage = 0; stage < STAGE_COUNT; ++stage) {
    qsort(samples[stage], count, sizeof(double), compare_doubles);
    printf(", \"%s\": %.3f", STAGE_NAMES[stage], samples[stage][count / 2]);
  }
  printf(", \"warm_min_ms\": %.3f}\n", samples[WARM][0]);
}

typedef struct { Request **list; size_t count; } Requests;

static Status collect_request(void *user, Request *request) {
  Requests *requests = user;
  requests->list = reallocarray(requests->list, requests->count + 1, sizeof request);
  requests->list[requests->count++] = request;
  return NULL;
}

// Writes the text and the code of each kernel variant that a command program launches.
static void program_command(const Arguments *arguments) {
  Library library = index_files(arguments);
  void *symbols = library.index->symbols;
  IndexSymbol *root = loom_link_module_index_lookup_global(symbols, span(arguments->root));
  while (root && (root->flags & SYMBOL_EXPORTED_DEFINITION) != SYMBOL_EXPORTED_DEFINITION)
    root = loom_link_module_index_next_global_duplicate(symbols, root);
  if (!root) fail("no public definition of @%s", arguments->root);

  Requests requests = {0};
  ProgramOptions options = {.index = library.index, .roots = &root->ordinal, .root_count = 1,
                            .config = arguments->config, .on_request = collect_request,
                            .user = &requests};
  Program *program = NULL;
  Result *result = NULL;
  Status status =
      loomc_cmd_program_product_build(jit.workspace, &options, heap, &program, &result);
  check_result(status, result);

  for (size_t i = 0; i < requests.count; ++i) {
    Span name = program->entries[requests.list[i]->slots[0].entry];
    char *stem = text("%s/%03zu-%.*s", arguments->output, i, (int)name.size, name.data);
    void *module = parse(requests.list[i]->source, false);
    write_file(text("%s.loom", stem), print(module, FORMAT_TEXT));
    lower(module, name);
    save_artifact(emit(module, false), "amdgpu-hsaco", text("%s.hsaco", stem));
    loomc_module_release(module);
    puts(stem);
  }
}

// What the driver checks when it loads a code object. The file stands for the loaded image.
static Status check_metadata(Span file, Identity *identity) {
  Record parsed, counts;
  void *exports;
  Status status = iree_hal_amdgpu_code_object_identity_from_elf(file, identity);
  if (!status) status = iree_hal_amdgpu_hsaco_metadata_initialize_from_elf(file, heap, &parsed);
  if (!status) status = iree_hal_amdgpu_executable_metadata_calculate_hsaco_counts(&parsed, &counts);
  if (!status) status = iree_hal_amdgpu_executable_metadata_allocate(&counts, heap, &exports);
  if (!status) status = iree_hal_amdgpu_executable_metadata_populate_from_hsaco(&parsed, file, exports);
  return status;
}

// What its PM4 dispatcher checks in each kernel descriptor.
static Status check_descriptors(Span file, IsaVersion version) {
  const Elf64_Ehdr *elf = (const void *)file.data;
  const Elf64_Shdr *sections = (const void *)(file.data + elf->e_shoff);
  size_t count = 0;
  for (const Elf64_Shdr *table = sections; table < sections + elf->e_shnum; ++table) {
    if (table->sh_type != SHT_DYNSYM) continue;
    const char *names = file.data + sections[table->sh_link].sh_offset;
    const Elf64_Sym *symbols = (const void *)(file.data + table->sh_offset);
    for (const Elf64_Sym *it = symbols; it < symbols + table->sh_size / sizeof *it; ++it) {
      const char *ending = strrchr(names + it->st_name, '.');
      if (!ending || strcmp(ending, ".kd")) continue;
      const Elf64_Shdr *home = &sections[it->st_shndx];
      const char *descriptor = file.data + home->sh_offset + (it->st_value - home->sh_addr);
      Status status = iree_hal_amdgpu_pm4_dispatch_launch_state_initialize(
          version, descriptor, it->st_value, (uint16_t[]){1, 1, 1}, 0, &(Record){0});
      if (status) return status;
      ++count;
    }
  }
  if (!count) fail("the code object has no kernel descriptor");
  return NULL;
}

// Prints a line for each file: `accepted`, or who refuses it and why.
static void load_command(const Arguments *arguments) {
  for (size_t i = 0; i < arguments->file_count; ++i) {
    Span file = arguments->files[i]->contents;
    Identity identity;
    Status loader = check_metadata(file, &identity);
    Status status = loader ? loader : check_descriptors(file, identity.version);
    fputs(loader ? "loader: " : status ? "pm4: " : "accepted\n", stdout);
    if (status) iree_status_fprint(stdout, status);
  }
}

// The text after `prefix`, or null.
static const char *after(const char *argument, const char *prefix) {
  return strncmp(argument, prefix, strlen(prefix)) ? NULL : argument + strlen(prefix);
}

static Arguments parse_arguments(int count, char **words) {
  Binding *bindings = calloc(count, sizeof *bindings);
  Arguments result = {.files = calloc(count, sizeof *result.files), .config.bindings = bindings,
                      .target = "gfx1151", .repeat = 1};
  for (int i = 0; i < count; ++i) {
    const char *word = words[i], *value, *equals;
    if ((value = after(word, "--root="))) result.root = value + (*value == '@');
    else if ((value = after(word, "--target="))) result.target = value;
    else if ((value = after(word, "--output="))) result.output = value;
    else if ((value = after(word, "--report="))) result.report = value;
    else if ((value = after(word, "--manifest="))) result.manifest = value;
    else if ((value = after(word, "--low="))) result.low = value;
    else if ((value = after(word, "--repeat=")) && atoi(value) > 0) result.repeat = atoi(value);
    else if ((value = after(word, "--config=")) && (equals = strchr(value, '=')))
      bindings[result.config.count++] = (Binding){{value, equals - value}, span(equals + 1)};
    else if (after(word, "-")) fail("bad option %s\n%s", word, USAGE);
    else result.files[result.file_count++] = load_source(word);
  }
  return result;
}

static int driver_main(int argc, char **argv, char **environment) {
  if (argc < 3) fail("%s", USAGE);
  bind_symbols();
  const char *command = argv[1];
  Arguments arguments = parse_arguments(argc - 2, argv + 2);
  if (strcmp(command, "load")) open_jit(arguments.target);

  bool rooted = arguments.root && arguments.file_count, single = arguments.file_count == 1;
  if (!strcmp(command, "compile") && rooted) {
    compile_command(&arguments);
  } else if (!strcmp(command, "link") && rooted) {
    void *module = publish(link_root(index_files(&arguments), &arguments));
    write_file(arguments.output, print(module, FORMAT_TEXT));
  } else if (!strcmp(command, "program") && rooted && arguments.output) {
    program_command(&arguments);
  } else if (!strcmp(command, "format") && single) {
    write_file(arguments.output, print(parse(arguments.files[0], false), FORMAT_TEXT));
  } else if (!strcmp(command, "to-bc") && single && arguments.output) {
    write_file(arguments.output, print(parse(arguments.files[0], false), FORMAT_BYTECODE));
  } else if (!strcmp(command, "load") && arguments.file_count) {
    load_command(&arguments);
  } else if (!strcmp(command, "verify") && single) {
    parse(arguments.files[0], true);
  } else {
    fail("%s", USAGE);
  }
  return 0;
}

// The executable's entry point hands its `main` to this function, which starts ours instead.
typedef int Main(int, char **, char **);
int __libc_start_main(Main *host_main, int argc, char **argv, void *init, void *fini,
                      void *loader_fini, void *stack) {
  __typeof__(__libc_start_main) *start = dlsym(RTLD_NEXT, "__libc_start_main");
  return start(driver_main, argc, argv, init, fini, loader_fini, stack);
}
