// A stand-in for libcuda: the calls that the `cuda` device makes, each checked against the driver
// API's documented contract. A breach ends the process. `ptxas` judges each module, and launches go
// to the model of PTX through run_launch.py.
//
// A device address is no host address, so a client that reads one, or that passes a host pointer to
// a kernel, faults. Memory and modules are files in $STANDIN_FOLDER, whose `log` lists the calls.
//
//   STANDIN_CAPABILITY  that of the one device, such as 86; without it there is no device
//   STANDIN_PTXAS       the assembler
//   STANDIN_LAUNCH      the shell command that runs run_launch.py

#include "../standin.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { Success = 0, InvalidValue = 1, NoDevice = 100, InvalidPtx = 218, NotFound = 500 };
enum { IllegalAddress = 700, KernelFaulted = 4, Capacity = 4096, Device = 7 };
enum { Major = 75, Minor = 76, ErrorLog = 5, ErrorLogSize = 6, MaxDynamicShared = 8 };
enum { MaxBlockX = 2, MaxGridZ = 7, MaxSharedOptIn = 97, NonBlocking = 1 };

// Allocation N, from 1, has the addresses from N << SLOT_BITS. run_launch.py knows this too.
#define SLOT_BITS 48

// After a fault every call fails, as on a GPU.
#define ENTER()                                                                                    \
  do {                                                                                             \
    REQUIRE(current && retained);                                                                  \
    note(__func__);                                                                                \
    if (faulted) return IllegalAddress;                                                            \
  } while (0)

// A function is its module, which remembers the name and where its parameters are declared.
typedef struct {
  char *text, *parameters, kernel[256];
  unsigned dynamic_limit;
} Module;

static int initialized, retained, faulted;
static _Thread_local int current;
static size_t sizes[Capacity], allocation_count, module_count;
static Module modules[Capacity];

// The file of a live allocation that holds all `size` bytes, at the first of them.
static FILE *open_memory(uint64_t address, size_t size) {
  size_t number = address >> SLOT_BITS, offset = address - (number << SLOT_BITS);
  REQUIRE(number < Capacity && sizes[number] && offset + size <= sizes[number]);
  FILE *file = open_file("memory", number, "r+b");
  fseek(file, offset, SEEK_SET);
  return file;
}

static int is_loaded(const Module *module) {
  return module > modules && module <= modules + module_count && module->text;
}

int cuGetErrorString(int error, const char **text) {
  *text = error == IllegalAddress ? "an illegal memory access was encountered"
          : error == InvalidPtx   ? "a PTX JIT compilation failed"
                                  : "an error";
  return Success;
}

int cuInit(unsigned flags) {
  REQUIRE(flags == 0);
  initialized = getenv("STANDIN_CAPABILITY") != NULL;
  return initialized ? Success : NoDevice;
}

int cuDeviceGetCount(int *count) {
  REQUIRE(initialized && count);
  *count = 1;
  return Success;
}

// A device is a handle, and not its ordinal.
int cuDeviceGet(int *device, int ordinal) {
  REQUIRE(initialized && device && ordinal == 0);
  *device = Device;
  return Success;
}

int cuDeviceGetName(char *name, int length, int device) {
  REQUIRE(name && length > 0 && device == Device);
  snprintf(name, length, "Stand-in");
  return Success;
}

static int most_shared_bytes(void) {
  int capability = atoi(getenv("STANDIN_CAPABILITY"));
  return (capability == 90 ? 227 : capability == 80 || capability == 87 ? 163 : 99) << 10;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
  REQUIRE(value && device == Device);
  int capability = atoi(getenv("STANDIN_CAPABILITY"));
  const int limits[] = {1024, 1024, 64, INT32_MAX, 65535, 65535};
  if (attribute >= MaxBlockX && attribute <= MaxGridZ) *value = limits[attribute - MaxBlockX];
  else if (attribute == MaxSharedOptIn) *value = most_shared_bytes();
  else if (attribute == Major) *value = capability / 10;
  else if (attribute == Minor) *value = capability % 10;
  else return InvalidValue;
  return Success;
}

int cuDevicePrimaryCtxRetain(void **context, int device) {
  REQUIRE(context && device == Device);
  note(__func__);
  ++retained;
  *context = &retained;
  return Success;
}

int cuDevicePrimaryCtxRelease_v2(int device) {
  REQUIRE(device == Device && retained--);
  note(__func__);
  return Success;
}

int cuCtxSetCurrent(void *context) {
  REQUIRE(context == &retained && retained);
  current = 1;
  return Success;
}

int cuMemAlloc_v2(uint64_t *address, size_t size) {
  ENTER();
  REQUIRE(address && size && allocation_count + 1 < Capacity);
  sizes[++allocation_count] = size;
  // New memory is not zero.
  void *garbage = memset(malloc(size), 0xA5, size);
  save("memory", allocation_count, garbage, size);
  free(garbage);
  *address = allocation_count << SLOT_BITS;
  return Success;
}

int cuMemFree_v2(uint64_t address) {
  ENTER();
  size_t number = address >> SLOT_BITS;
  REQUIRE(address == number << SLOT_BITS && number < Capacity && sizes[number]);
  sizes[number] = 0;
  save("memory", number, "", 0);
  return Success;
}

int cuMemcpyHtoD_v2(uint64_t target, const void *source, size_t size) {
  ENTER();
  queue_on(NULL);
  FILE *file = open_memory(target, size);
  REQUIRE(fwrite(source, 1, size, file) == size);
  fclose(file);
  return Success;
}

int cuMemcpyDtoH_v2(void *target, uint64_t source, size_t size) {
  ENTER();
  queue_on(NULL);
  FILE *file = open_memory(source, size);
  REQUIRE(fread(target, 1, size, file) == size);
  fclose(file);
  return Success;
}

// The text ends at a NUL, and the log gets what the assembler says.
int cuModuleLoadDataEx(Module **module, const char *text, unsigned count, int *options,
                       void **values) {
  ENTER();
  REQUIRE(module && module_count + 1 < Capacity);
  REQUIRE(count == 2 && options[0] == ErrorLog && options[1] == ErrorLogSize && values[1]);
  save("code", 0, text, strlen(text));
  FILE *assembler = popen("cd \"$STANDIN_FOLDER\" && "
                          "\"$STANDIN_PTXAS\" -arch=sm_$STANDIN_CAPABILITY code -o cubin 2>&1",
                          "r");
  char *log = values[0];
  log[fread(log, 1, (size_t)values[1] - 1, assembler)] = 0;
  if (pclose(assembler)) return InvalidPtx;
  *module = &modules[++module_count];
  (*module)->text = strdup(text);
  return Success;
}

int cuModuleUnload(Module *module) {
  ENTER();
  REQUIRE(is_loaded(module));
  free(module->text);
  module->text = NULL;
  return Success;
}

int cuModuleGetFunction(Module **function, Module *module, const char *name) {
  ENTER();
  REQUIRE(function && is_loaded(module) && strlen(name) < sizeof module->kernel);
  char heading[300];
  snprintf(heading, sizeof heading, ".entry %s(", name);
  if (!(module->parameters = strstr(module->text, heading))) return NotFound;
  strcpy(module->kernel, name);
  module->dynamic_limit = 48 << 10;
  *function = module;
  return Success;
}

int cuFuncSetAttribute(Module *function, int attribute, int value) {
  ENTER();
  REQUIRE(is_loaded(function) && attribute == MaxDynamicShared && value >= 0);
  if (value > most_shared_bytes()) return InvalidValue;
  function->dynamic_limit = value;
  return Success;
}

// The sizes come from the declarations, as they do in the driver.
static void save_arguments(const Module *function, void **parameters) {
  FILE *file = open_file("arguments", 0, "wb");
  const char *end = strchr(function->parameters, ')');
  for (const char *at = function->parameters; (at = strstr(at + 1, ".param ")) && at < end;) {
    unsigned bits, bytes;
    if (sscanf(at, ".param .align %*u .b8 %*[^[][%u]", &bytes) != 1) {
      REQUIRE(sscanf(at, ".param .%*c%u", &bits) == 1);
      bytes = bits / 8;
    }
    REQUIRE(fwrite(*parameters++, 1, bytes, file) == bytes);
  }
  fclose(file);
}

int cuLaunchKernel(Module *function, unsigned x, unsigned y, unsigned z, unsigned width,
                   unsigned height, unsigned depth, unsigned dynamic_shared, void *stream,
                   void **parameters, void **extra) {
  ENTER();
  REQUIRE(is_loaded(function) && function->kernel[0] && !extra);
  queue_on(stream);
  REQUIRE(x && y && z && width && height && depth && width * height * depth <= 1024);
  if (x > INT32_MAX || y > 65535 || z > 65535 || depth > 64) return InvalidValue;
  if (dynamic_shared > function->dynamic_limit) return InvalidValue;
  save("code", 0, function->text, strlen(function->text));
  save("kernel", 0, function->kernel, strlen(function->kernel));
  save_arguments(function, parameters);
  char command[8192];
  snprintf(command, sizeof command, "%s %u %u %u %u %u %u %u %d.%td", getenv("STANDIN_LAUNCH"),
           x, y, z, width, height, depth, dynamic_shared, getpid(), function - modules);
  device_time += LaunchTime;
  int status = system(command);
  // A launch is asynchronous: only a later call tells of its fault.
  faulted = WEXITSTATUS(status) == KernelFaulted;
  REQUIRE(status == 0 || faulted);
  return Success;
}

int cuStreamCreate(void **stream, unsigned flags) {
  ENTER();
  REQUIRE(stream && flags == NonBlocking);
  *stream = new_stream();
  return Success;
}

int cuCtxSynchronize(void) {
  ENTER();
  finish_streams();
  return Success;
}

int cuEventCreate(float **event, unsigned flags) {
  ENTER();
  REQUIRE(event && flags == 0);
  *event = new_event();
  return Success;
}

int cuEventDestroy_v2(float *event) {
  ENTER();
  free(event);
  return Success;
}

int cuEventRecord(float *event, void *stream) {
  ENTER();
  REQUIRE(event);
  queue_on(stream);
  *event = device_time;
  return Success;
}

int cuEventElapsedTime(float *milliseconds, float *start, float *end) {
  ENTER();
  REQUIRE(milliseconds && *start >= 0 && *end >= *start);
  *milliseconds = *end - *start;
  return Success;
}
