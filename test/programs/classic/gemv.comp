#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(local_size_x = 128) in;
shared float parts[16];

int dot4(uint a, uint b) {
  ivec4 products = ivec4(unpack8(int(a))) * ivec4(unpack8(int(b)));
  return products.x + products.y + products.z + products.w;
}

// 32 invocations take a row, and they are four subgroups of 8.
void main() {
  Words weights = Words(BINDING(0)), x = Words(BINDING(2));
  Halves scales = Halves(BINDING(1));
  uint blocks = scalars[0], item = gl_LocalInvocationID.x, row = gl_WorkGroupID.x * 4 + item / 32;
  float sum = 0;
  for (uint block = item % 32; block < blocks; block += 32) {
    int dot = 0;
    for (uint part = 0; part < 2; part++) {
      uvec4 codes = weights.at[(row * blocks + block) * 2 + part], inputs = x.at[block * 2 + part];
      for (uint i = 0; i < 4; i++) dot += dot4(codes[i], inputs[i]);
    }
    sum = fma(float(dot), float(scales.at[row * blocks + block]), sum);
  }
  sum = subgroupAdd(sum);
  if (subgroupElect()) parts[gl_SubgroupID] = sum;
  barrier();
  uint at = gl_SubgroupID;
  if (item % 32 == 0)
    Floats(BINDING(3)).at[row] = parts[at] + parts[at + 1] + parts[at + 2] + parts[at + 3];
}
