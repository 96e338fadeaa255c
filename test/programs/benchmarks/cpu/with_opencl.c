// Five kernels beside the same ones in OpenCL C, whose source is the argument. The problems are large
// enough that enqueueing one costs little.
#define CL_TARGET_OPENCL_VERSION 120
#include "kernels.h"
#include <CL/cl.h>

enum { ELEMENTS = 1 << 20, ROW = 4096, SIDE = 512, BLOCKS = 128, GEMV_ROWS = 1024 };

enum { ROUNDS = 15 };

#include "timing.h"

static _Alignas(4096) float x[ELEMENTS], w[ELEMENTS];
static _Alignas(4096) int8_t codes[GEMV_ROWS * BLOCKS * 32];

static cl_context context;
static cl_command_queue queue;
static cl_program program;
static cl_kernel kernel;
static size_t global_size[2], local_size[2];

static void check_status(cl_int status) { check(status ? "an OpenCL call failed" : NULL); }

static void set_up(const char *file) {
  static char source[1 << 16];
  FILE *stream = fopen(file, "r");
  check(stream && fread(source, 1, sizeof source - 1, stream) ? NULL : "cannot read the source");
  cl_platform_id platform;
  cl_device_id device;
  check_status(clGetPlatformIDs(1, &platform, NULL));
  check_status(clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, NULL));
  context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  queue = clCreateCommandQueue(context, device, 0, NULL);
  program = clCreateProgramWithSource(context, 1, (const char *[]){source}, NULL, NULL);
  check_status(clBuildProgram(program, 1, &device, "", NULL, NULL));
  char name[256];
  check_status(clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name, name, NULL));
  printf("OpenCL device: %s\n\n", name);
}

// The kernel that `opencl` runs, with its sizes in invocations.
static void choose(const char *name, size_t x, size_t y, size_t local_x, size_t local_y) {
  kernel = clCreateKernel(program, name, NULL);
  global_size[0] = x, global_size[1] = y, local_size[0] = local_x, local_size[1] = local_y;
}

static void pass_word(int index, const void *word) {
  check_status(clSetKernelArg(kernel, index, 4, word));
}

// A CPU device works on the array in place. All arrays have the same size.
static void pass_array(int index, void *array) {
  cl_mem buffer = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, sizeof x, array, NULL);
  check_status(clSetKernelArg(kernel, index, sizeof buffer, &buffer));
}

static void opencl(void) {
  check_status(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, global_size, local_size, 0, NULL, NULL));
  check_status(clFinish(queue));
}

static void axpy(void) { check(axpy_launch(ELEMENTS - 5, ELEMENTS - 5, 0.5f, x, ours)); }
static void row_sums(void) { check(row_sums_launch(ELEMENTS / 256, ELEMENTS / 256, x, ours)); }
static void softmax(void) { check(softmax_launch(ELEMENTS / ROW, ROW, x, ours)); }
static void matmul(void) { check(tiled_matmul_launch(SIDE, SIDE, x, w, ours)); }
static void gemv(void) { check(quantized_gemv_launch(GEMV_ROWS, BLOCKS, codes, w, x, ours)); }

int main(int count, char **arguments) {
  set_up(count == 2 ? arguments[1] : "");
  for (int i = 0; i < ELEMENTS; ++i)
    x[i] = noise(), w[i] = noise() / 128;
  for (size_t i = 0; i < sizeof codes; ++i)
    codes[i] = 127 * noise();
  puts("| Kernel | Loom, µs | OpenCL, µs | Ratio |\n|---|--:|--:|--:|");

  choose("axpy", ELEMENTS, 1, 256, 1);
  pass_word(0, &(int){ELEMENTS - 5}), pass_word(1, &(float){0.5f});
  pass_array(2, x), pass_array(3, theirs);
  double product = compare("Elementwise", axpy, opencl, 20);

  choose("row_sums", ELEMENTS, 1, 256, 1);
  pass_array(0, x), pass_array(1, theirs);
  product *= compare("Barrier reduction", row_sums, opencl, 3);

  choose("softmax", ELEMENTS / ROW * 256, 1, 256, 1);
  pass_word(0, &(int){ROW}), pass_array(1, x), pass_array(2, theirs);
  product *= compare("Softmax", softmax, opencl, 1);

  choose("tiled_matmul", SIDE, SIDE, 16, 16);
  pass_word(0, &(int){SIDE}), pass_array(1, x), pass_array(2, w), pass_array(3, theirs);
  product *= compare("Tiled matmul", matmul, opencl, 1);

  choose("quantized_gemv", GEMV_ROWS * 32, 1, 32, 1);
  pass_word(0, &(int){BLOCKS}), pass_array(1, codes), pass_array(2, w), pass_array(3, x);
  pass_array(4, theirs);
  product *= compare("Quantized GEMV", gemv, opencl, 3);
  printf("| Geometric mean | | | %.2f |\n", pow(product, 1.0 / 5));
}
