#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(local_size_x = 256) in;

void main() {
  Quads x = Quads(BINDING(0)), y = Quads(BINDING(1));
  uint i = gl_GlobalInvocationID.x;
  if (i < scalars[0] / 4) y.at[i] = fma(vec4(uintBitsToFloat(scalars[1])), x.at[i], y.at[i]);
}
