// A Vulkan host that shares no code with the runtime, and knows only upstream's ABI.
//
//   host
//     prints those of the useful extensions that the device has.
//   host MODULE ENTRY SUBGROUP
//     compiles an entry, and prints the driver's statistics. It needs no hardware.
//   host MODULE ENTRY SUBGROUP X Y Z RUNS SCALARS BUFFER...
//     launches it once and saves the buffers, and then prints the least seconds of RUNS more launches.
//
// SUBGROUP is the size that the entry needs, or 0. SCALARS and each BUFFER are files of bytes.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vulkan.h>

#define TYPE(name) .sType = VK_STRUCTURE_TYPE_##name
#define CHECK(call) require((call) == VK_SUCCESS, #call)
#define FUNCTION(name) ((PFN_##name)vkGetDeviceProcAddr(device, #name))

enum { ROOT_BYTES = 32, MOST_BYTES = 128, MOST = 512 };

static VkPhysicalDevice adapter;
static VkDevice device;
static int has_statistics;

static void require(int holds, const char *what) {
  if (holds) return;
  fprintf(stderr, "failed: %s\n", what);
  exit(1);
}

static void *read_file(const char *path, size_t *size) {
  FILE *file = fopen(path, "rb");
  require(file && !fseek(file, 0, SEEK_END), path);
  *size = ftell(file);
  rewind(file);
  void *bytes = malloc(*size + 1);
  require(fread(bytes, 1, *size, file) == *size && !fclose(file), path);
  return bytes;
}

// Opens the first device with all that it offers to compute shaders.
static void open_device(int lists) {
  VkInstance instance;
  VkApplicationInfo application = {TYPE(APPLICATION_INFO), .apiVersion = VK_API_VERSION_1_3};
  VkInstanceCreateInfo wanted = {TYPE(INSTANCE_CREATE_INFO), .pApplicationInfo = &application};
  CHECK(vkCreateInstance(&wanted, NULL, &instance));
  uint32_t count = 1;
  require(vkEnumeratePhysicalDevices(instance, &count, &adapter) >= 0 && count, "a device");

  // Each has a structure that is only flags. Old headers lack some of them.
  static const struct { const char *name; uint32_t type; } useful[] = {
      {"VK_KHR_pipeline_executable_properties", 1000269000},
      {"VK_EXT_shader_atomic_float", 1000260000},
      {"VK_KHR_workgroup_memory_explicit_layout", 1000336000},
      {"VK_KHR_shader_maximal_reconvergence", 1000434000},
      {"VK_KHR_cooperative_matrix", 1000506000},
      {"VK_KHR_shader_fma", 1000579000},
  };
  static struct { VkBaseOutStructure head; VkBool32 flags[16]; } extras[8];
  static VkExtensionProperties offered[MOST];
  const char *names[8];
  uint32_t enabled = 0;
  count = MOST;
  CHECK(vkEnumerateDeviceExtensionProperties(adapter, NULL, &count, offered));
  void *chain = NULL;
  for (size_t i = 0; i < sizeof useful / sizeof *useful; i++)
    for (uint32_t j = 0; j < count; j++)
      if (!strcmp(useful[i].name, offered[j].extensionName)) {
        has_statistics |= i == 0;
        extras[i].head = (VkBaseOutStructure){useful[i].type, chain};
        chain = &extras[i];
        names[enabled++] = useful[i].name;
        if (lists) puts(useful[i].name);
      }
  VkPhysicalDeviceVulkan13Features v13 = {TYPE(PHYSICAL_DEVICE_VULKAN_1_3_FEATURES), chain};
  VkPhysicalDeviceVulkan12Features v12 = {TYPE(PHYSICAL_DEVICE_VULKAN_1_2_FEATURES), &v13};
  VkPhysicalDeviceVulkan11Features v11 = {TYPE(PHYSICAL_DEVICE_VULKAN_1_1_FEATURES), &v12};
  VkPhysicalDeviceFeatures2 features = {TYPE(PHYSICAL_DEVICE_FEATURES_2), &v11};
  vkGetPhysicalDeviceFeatures2(adapter, &features);
  features.features.robustBufferAccess = VK_FALSE;
  float priority = 1;
  VkDeviceQueueCreateInfo queue = {TYPE(DEVICE_QUEUE_CREATE_INFO), .queueCount = 1,
                                   .pQueuePriorities = &priority};
  VkDeviceCreateInfo info = {TYPE(DEVICE_CREATE_INFO), &features, .queueCreateInfoCount = 1,
                             .pQueueCreateInfos = &queue, .enabledExtensionCount = enabled,
                             .ppEnabledExtensionNames = names};
  CHECK(vkCreateDevice(adapter, &info, NULL, &device));
}

static VkPipeline compile(char **words, VkPipelineLayout layout) {
  VkShaderModuleCreateInfo code = {TYPE(SHADER_MODULE_CREATE_INFO)};
  code.pCode = read_file(words[0], &code.codeSize);
  VkComputePipelineCreateInfo info = {
      TYPE(COMPUTE_PIPELINE_CREATE_INFO), .layout = layout,
      .flags = has_statistics ? VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR : 0,
      .stage = {TYPE(PIPELINE_SHADER_STAGE_CREATE_INFO), .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .pName = words[1]}};
  CHECK(vkCreateShaderModule(device, &code, NULL, &info.stage.module));
  VkPipelineShaderStageRequiredSubgroupSizeCreateInfo size = {
      TYPE(PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO), NULL, atoi(words[2])};
  if (size.requiredSubgroupSize) {
    info.stage.pNext = &size;
    info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
  }
  VkPipeline pipeline;
  CHECK(vkCreateComputePipelines(device, VK_NULL_HANDLE, 1, &info, NULL, &pipeline));
  return pipeline;
}

static void print_statistics(VkPipeline pipeline) {
  require(has_statistics, "a driver that has statistics");
  VkPipelineExecutableInfoKHR info = {TYPE(PIPELINE_EXECUTABLE_INFO_KHR), .pipeline = pipeline};
  static VkPipelineExecutableStatisticKHR all[MOST];
  uint32_t count = MOST;
  for (uint32_t i = 0; i < count; i++)
    all[i].sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_STATISTIC_KHR;
  CHECK(FUNCTION(vkGetPipelineExecutableStatisticsKHR)(device, &info, &count, all));
  for (uint32_t i = 0; i < count; i++)
    printf("%s: %llu\n", all[i].name, (unsigned long long)all[i].value.u64);
}

// Gives the address on the device of a copy of `bytes`, and in `mapped` that on the host.
static uint64_t upload(const void *bytes, size_t size, void **mapped) {
  VkBuffer buffer;
  VkBufferCreateInfo info = {TYPE(BUFFER_CREATE_INFO), .size = size,
                             .usage = VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT};
  CHECK(vkCreateBuffer(device, &info, NULL, &buffer));
  VkMemoryRequirements needs;
  vkGetBufferMemoryRequirements(device, buffer, &needs);
  VkPhysicalDeviceMemoryProperties kinds;
  vkGetPhysicalDeviceMemoryProperties(adapter, &kinds);
  VkMemoryAllocateFlagsInfo flags = {TYPE(MEMORY_ALLOCATE_FLAGS_INFO),
                                     .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  VkMemoryAllocateInfo wanted = {TYPE(MEMORY_ALLOCATE_INFO), &flags, needs.size, 0};
  while (!(kinds.memoryTypes[wanted.memoryTypeIndex].propertyFlags &
           VK_MEMORY_PROPERTY_HOST_COHERENT_BIT))
    wanted.memoryTypeIndex++;
  VkDeviceMemory memory;
  CHECK(vkAllocateMemory(device, &wanted, NULL, &memory));
  CHECK(vkBindBufferMemory(device, buffer, memory, 0));
  CHECK(vkMapMemory(device, memory, 0, VK_WHOLE_SIZE, 0, mapped));
  memcpy(*mapped, bytes, size);
  VkBufferDeviceAddressInfo place = {TYPE(BUFFER_DEVICE_ADDRESS_INFO), .buffer = buffer};
  return vkGetBufferDeviceAddress(device, &place);
}

static void launch(VkPipeline pipeline, VkPipelineLayout layout, char **words, int buffers) {
  // The kernel's buffers start at the second entry, so that `binding_base` counts.
  uint64_t table[MOST] = {0};
  void *mapped[MOST], *unused;
  size_t sizes[MOST], length;
  for (int i = 0; i < buffers; i++) {
    void *bytes = read_file(words[5 + i], &sizes[i]);
    table[1 + i] = upload(bytes, sizes[i], &mapped[i]);
  }
  uint64_t constants[MOST_BYTES / 8] = {upload(table, sizeof table, &unused), 0, 1};
  void *scalars = read_file(words[4], &length);
  require(length <= MOST_BYTES - ROOT_BYTES, "scalars that fit");
  memcpy((char *)constants + ROOT_BYTES, scalars, length);

  VkCommandPoolCreateInfo plain = {TYPE(COMMAND_POOL_CREATE_INFO)};
  VkCommandBufferAllocateInfo one = {TYPE(COMMAND_BUFFER_ALLOCATE_INFO), .commandBufferCount = 1};
  CHECK(vkCreateCommandPool(device, &plain, NULL, &one.commandPool));
  VkCommandBuffer commands;
  CHECK(vkAllocateCommandBuffers(device, &one, &commands));
  VkQueryPool clock;
  VkQueryPoolCreateInfo two = {TYPE(QUERY_POOL_CREATE_INFO), .queryType = VK_QUERY_TYPE_TIMESTAMP,
                               .queryCount = 2};
  CHECK(vkCreateQueryPool(device, &two, NULL, &clock));
  CHECK(vkBeginCommandBuffer(commands, &(VkCommandBufferBeginInfo){TYPE(COMMAND_BUFFER_BEGIN_INFO)}));
  vkCmdResetQueryPool(commands, clock, 0, 2);
  vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
  vkCmdPushConstants(commands, layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, MOST_BYTES, constants);
  vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, clock, 0);
  vkCmdDispatch(commands, atoi(words[0]), atoi(words[1]), atoi(words[2]));
  vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, clock, 1);
  CHECK(vkEndCommandBuffer(commands));

  VkQueue queue;
  vkGetDeviceQueue(device, 0, 0, &queue);
  VkSubmitInfo submission = {TYPE(SUBMIT_INFO), .commandBufferCount = 1, .pCommandBuffers = &commands};
  uint64_t least = UINT64_MAX, ticks[2];
  for (int run = 0; run <= atoi(words[3]); run++) {
    CHECK(vkQueueSubmit(queue, 1, &submission, VK_NULL_HANDLE));
    CHECK(vkQueueWaitIdle(queue));
    CHECK(vkGetQueryPoolResults(device, clock, 0, 2, sizeof ticks, ticks, 8,
                                VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT));
    if (ticks[1] - ticks[0] < least) least = ticks[1] - ticks[0];
    for (int i = 0; run == 0 && i < buffers; i++) {
      FILE *file = fopen(words[5 + i], "wb");
      require(file && fwrite(mapped[i], 1, sizes[i], file) == sizes[i] && !fclose(file), "saving");
    }
  }
  VkPhysicalDeviceProperties properties;
  vkGetPhysicalDeviceProperties(adapter, &properties);
  printf("%.9f\n", least * 1e-9 * properties.limits.timestampPeriod);
}

int main(int count, char **words) {
  require(count == 1 || count == 4 || (count >= 9 && count < MOST), "the usage at the top of host.c");
  open_device(count == 1);
  if (count == 1) return 0;
  VkPushConstantRange range = {VK_SHADER_STAGE_COMPUTE_BIT, 0, MOST_BYTES};
  VkPipelineLayoutCreateInfo info = {TYPE(PIPELINE_LAYOUT_CREATE_INFO), .pushConstantRangeCount = 1,
                                     .pPushConstantRanges = &range};
  VkPipelineLayout layout;
  CHECK(vkCreatePipelineLayout(device, &info, NULL, &layout));
  VkPipeline pipeline = compile(words + 1, layout);
  if (count == 4) print_statistics(pipeline);
  else launch(pipeline, layout, words + 4, count - 9);
}
