#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(local_size_x = 32, local_size_y = 8) in;
shared float tile[32][33];

void main() {
  Floats x = Floats(BINDING(0)), y = Floats(BINDING(1));
  uint rows = scalars[0], columns = scalars[1];
  uint lane = gl_LocalInvocationID.x, band = gl_LocalInvocationID.y;
  uvec2 corner = gl_WorkGroupID.xy * 32;
  for (uint step = 0; step < 32; step += 8)
    tile[band + step][lane] = x.at[(corner.y + band + step) * columns + corner.x + lane];
  barrier();
  for (uint step = 0; step < 32; step += 8)
    y.at[(corner.x + band + step) * rows + corner.y + lane] = tile[lane][band + step];
}
