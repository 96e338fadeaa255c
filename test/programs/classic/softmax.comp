#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(local_size_x = 256) in;
shared float peaks[32], sums[32];

void main() {
  Floats x = Floats(BINDING(0)), y = Floats(BINDING(1));
  uint count = scalars[0], start = gl_WorkGroupID.x * count, item = gl_LocalInvocationID.x;
  float peak = uintBitsToFloat(0xff800000u), sum = 0;
  for (uint i = item; i < count; i += 256) peak = max(peak, x.at[start + i]);
  REDUCE(peak, peaks, subgroupMax, max);
  for (uint i = item; i < count; i += 256) sum += exp(x.at[start + i] - peak);
  REDUCE(sum, sums, subgroupAdd, add);
  float scale = 1 / sum;
  for (uint i = item; i < count; i += 256) y.at[start + i] = exp(x.at[start + i] - peak) * scale;
}
