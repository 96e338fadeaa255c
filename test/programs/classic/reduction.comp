#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(local_size_x = 256) in;
shared float parts[32];

void main() {
  Quads x = Quads(BINDING(0));
  uint quads = scalars[0] / 4, row = gl_WorkGroupID.x, item = gl_LocalInvocationID.x;
  vec4 sums = vec4(0);
  for (uint i = item; i < quads; i += 256) sums += x.at[row * quads + i];
  float sum = sums.x + sums.y + sums.z + sums.w;
  REDUCE(sum, parts, subgroupAdd, add);
  if (item == 0) Floats(BINDING(1)).at[row] = sum;
}
