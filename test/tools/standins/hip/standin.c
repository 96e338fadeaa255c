// A stand-in for libamdhip64: the calls that the `hip` device makes, each checked against HIP's
// documented contract. A breach ends the process. Launches go to the emulator through launch.py.
//
// A device address is no host address, so a client that reads one, or that passes a host pointer to
// a kernel, faults. Memory and code objects are files in $STANDIN_FOLDER, whose `log` lists the calls.
//
//   STANDIN_ARCH    the architecture of the one device; without it there is no device
//   STANDIN_LAUNCH  the shell command that runs launch.py
//   STANDIN_ABORTS  if it is set, a fault of a kernel aborts the process

#include "../standin.h"

#include <elf.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { Success = 0, NoDevice = 100, NotFound = 500, IllegalAddress = 700 };
enum { HostToDevice = 1, DeviceToHost = 2, NonBlocking = 1 };
enum { BufferPointer = 1, BufferSize = 2, End = 3 };
enum { KernelFaulted = 4, Capacity = 4096, PropertiesSize = 1472, ArchitectureAt = 1160 };
enum { SharedBytesAt = 296, MaxThreadsAt = 324, MaxGridAt = 336 };

// Allocation N, from 1, has the addresses from N << SLOT_BITS. launch.py knows this too.
#define SLOT_BITS 48

// After a fault every call fails, as on a GPU.
#define ENTER()                                                                                    \
  do {                                                                                             \
    REQUIRE(selected);                                                                             \
    note(__func__);                                                                                \
    if (faulted) return IllegalAddress;                                                            \
  } while (0)

typedef struct {
  const char *image;
  size_t size;
  char kernel[256];
} Module;

static int initialized, selected, faulted;
static size_t sizes[Capacity], allocation_count, module_count;
static Module modules[Capacity];

// The file of a live allocation that holds all `size` bytes, at the first of them.
static FILE *open_memory(const void *address, size_t size) {
  size_t number = (uintptr_t)address >> SLOT_BITS;
  size_t offset = (uintptr_t)address - (number << SLOT_BITS);
  REQUIRE(number < Capacity && sizes[number] && offset + size <= sizes[number]);
  FILE *file = open_file("memory", number, "r+b");
  fseek(file, offset, SEEK_SET);
  return file;
}

static int is_loaded(const Module *module) {
  return module > modules && module <= modules + module_count && module->image;
}

const char *hipGetErrorString(int error) {
  return error == IllegalAddress ? "an illegal memory access was encountered" : "an error";
}

int hipInit(unsigned flags) {
  REQUIRE(flags == 0);
  initialized = 1;
  return Success;
}

int hipGetDeviceCount(int *count) {
  REQUIRE(initialized && count);
  *count = getenv("STANDIN_ARCH") != NULL;
  return *count ? Success : NoDevice;
}

int hipSetDevice(int device) {
  REQUIRE(initialized && getenv("STANDIN_ARCH") && device == 0);
  selected = 1;
  return Success;
}

int hipGetDevicePropertiesR0600(char *properties, int device) {
  ENTER();
  REQUIRE(properties && device == 0);
  memset(properties, 0x55, PropertiesSize);
  strcpy(properties, "Stand-in");
  *(size_t *)(properties + SharedBytesAt) = 64 << 10;
  memcpy(properties + MaxThreadsAt, (int[]){1024, 1024, 1024}, 12);
  memcpy(properties + MaxGridAt, (int[]){INT32_MAX, 65536, 65536}, 12);
  strcpy(properties + ArchitectureAt, getenv("STANDIN_ARCH"));
  return Success;
}

int hipMalloc(void **address, size_t size) {
  ENTER();
  REQUIRE(address && size && allocation_count + 1 < Capacity);
  sizes[++allocation_count] = size;
  // New memory is not zero.
  void *garbage = memset(malloc(size), 0xA5, size);
  save("memory", allocation_count, garbage, size);
  free(garbage);
  *address = (void *)(allocation_count << SLOT_BITS);
  return Success;
}

int hipFree(void *address) {
  ENTER();
  size_t number = (uintptr_t)address >> SLOT_BITS;
  REQUIRE((uintptr_t)address == number << SLOT_BITS && number < Capacity && sizes[number]);
  sizes[number] = 0;
  save("memory", number, "", 0);
  return Success;
}

int hipMemcpy(void *target, const void *source, size_t size, int kind) {
  ENTER();
  REQUIRE(kind == HostToDevice || kind == DeviceToHost);
  queue_on(NULL);
  FILE *file = open_memory(kind == HostToDevice ? target : source, size);
  size_t copied = kind == HostToDevice ? fwrite(source, 1, size, file) : fread(target, 1, size, file);
  REQUIRE(copied == size);
  fclose(file);
  return Success;
}

int hipModuleLoadData(Module **module, const char *image) {
  ENTER();
  const Elf64_Ehdr *header = (const Elf64_Ehdr *)image;
  REQUIRE(module && !memcmp(image, ELFMAG, SELFMAG) && header->e_machine == EM_AMDGPU);
  REQUIRE(header->e_type == ET_DYN && module_count + 1 < Capacity);
  *module = &modules[++module_count];
  (*module)->image = image;
  // As in HIP, the size comes from the image: its section table is last.
  (*module)->size = header->e_shoff + header->e_shnum * header->e_shentsize;
  return Success;
}

int hipModuleUnload(Module *module) {
  ENTER();
  REQUIRE(is_loaded(module));
  module->image = NULL;
  return Success;
}

// A function is its module, which remembers the name.
int hipModuleGetFunction(Module **function, Module *module, const char *name) {
  ENTER();
  REQUIRE(function && is_loaded(module) && strlen(name) < sizeof module->kernel);
  if (!memmem(module->image, module->size, name, strlen(name) + 1)) return NotFound;
  strcpy(module->kernel, name);
  *function = module;
  return Success;
}

int hipModuleLaunchKernel(Module *function, unsigned x, unsigned y, unsigned z, unsigned width,
                          unsigned height, unsigned depth, unsigned dynamic_lds, void *stream,
                          void **parameters, void **extra) {
  ENTER();
  REQUIRE(is_loaded(function) && function->kernel[0]);
  REQUIRE(x && y && z && width && height && depth && width * height * depth <= 1024);
  REQUIRE((uint64_t)x * width <= UINT32_MAX && !dynamic_lds && !parameters && extra);
  queue_on(stream);
  REQUIRE(extra[0] == (void *)BufferPointer && extra[2] == (void *)BufferSize);
  REQUIRE(extra[4] == (void *)End);
  save("code", 0, function->image, function->size);
  save("kernel", 0, function->kernel, strlen(function->kernel));
  save("arguments", 0, extra[1], *(size_t *)extra[3]);
  char command[8192];
  snprintf(command, sizeof command, "%s %u %u %u %u %u %u", getenv("STANDIN_LAUNCH"), x, y, z,
           width, height, depth);
  device_time += LaunchTime;
  int status = system(command);
  // On a real GPU, HIP ends its process at a fault.
  if (status && getenv("STANDIN_ABORTS")) abort();
  // A launch is asynchronous: only a later call tells of its fault.
  faulted = WEXITSTATUS(status) == KernelFaulted;
  REQUIRE(status == 0 || faulted);
  return Success;
}

int hipStreamCreateWithFlags(void **stream, unsigned flags) {
  ENTER();
  REQUIRE(stream && flags == NonBlocking);
  *stream = new_stream();
  return Success;
}

int hipDeviceSynchronize(void) {
  ENTER();
  finish_streams();
  return Success;
}

int hipEventCreate(float **event) {
  ENTER();
  REQUIRE(event);
  *event = new_event();
  return Success;
}

int hipEventDestroy(float *event) {
  ENTER();
  free(event);
  return Success;
}

int hipEventRecord(float *event, void *stream) {
  ENTER();
  REQUIRE(event);
  queue_on(stream);
  *event = device_time;
  return Success;
}

int hipEventElapsedTime(float *milliseconds, float *start, float *end) {
  ENTER();
  REQUIRE(milliseconds && *start >= 0 && *end >= *start);
  *milliseconds = *end - *start;
  return Success;
}
