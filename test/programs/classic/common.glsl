// What the GLSL versions share: upstream's ABI, and a reduction over the workgroup.

#extension GL_EXT_buffer_reference : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_KHR_shader_subgroup_arithmetic : require

layout(buffer_reference, buffer_reference_align = 8) readonly buffer Table { uint64_t at[]; };
layout(buffer_reference, buffer_reference_align = 4) buffer Floats { float at[]; };
layout(buffer_reference, buffer_reference_align = 16) buffer Quads { vec4 at[]; };
layout(buffer_reference, buffer_reference_align = 16) readonly buffer Words { uvec4 at[]; };
layout(buffer_reference, buffer_reference_align = 2) readonly buffer Halves { float16_t at[]; };

layout(push_constant) uniform Root {
  Table table;
  uint64_t constants;
  uint first_binding, first_constant, flags, reserved;
  uint scalars[2];
};

#define BINDING(n) table.at[first_binding + n]

// `parts` has a float for each subgroup.
#define REDUCE(value, parts, across, join)                                 \
  value = across(value);                                                   \
  if (subgroupElect()) parts[gl_SubgroupID] = value;                       \
  barrier();                                                               \
  value = parts[gl_SubgroupInvocationID];                                  \
  for (uint i = gl_SubgroupSize; i < gl_NumSubgroups; i += gl_SubgroupSize) \
    value = join(value, parts[i + gl_SubgroupInvocationID]);               \
  value = across(value)

float add(float a, float b) { return a + b; }
