#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#extension GL_EXT_control_flow_attributes : require

layout(local_size_x = 128) in;
// Each word has two halves.
shared uint left[64][20], right[64][20];

// A device with subgroups of 8 has no product of 16 by 16, so an invocation has 16 rows of 2 columns.
void main() {
  Words a = Words(BINDING(0)), b = Words(BINDING(1));
  Floats c = Floats(BINDING(2));
  uint n = scalars[0], k = scalars[1], item = gl_LocalInvocationID.x;
  uvec2 corner = gl_WorkGroupID.xy * 64;
  uint line = item / 2, part = item % 2 * 8;
  uint row = item / 64 * 32 + item / 16 % 2, column = item / 32 % 2 * 32 + item % 16;
  float sums[16][2];
  [[unroll]] for (uint i = 0; i < 32; i++) sums[i / 2][i % 2] = 0;
  for (uint at = 0; at < k; at += 32) {
    [[unroll]] for (uint quad = 0; quad < 2; quad++) {
      uvec4 x = a.at[((corner.y + line) * k + at) / 8 + part / 4 + quad];
      uvec4 y = b.at[((corner.x + line) * k + at) / 8 + part / 4 + quad];
      [[unroll]] for (uint i = 0; i < 4; i++) {
        left[line][part + quad * 4 + i] = x[i];
        right[line][part + quad * 4 + i] = y[i];
      }
    }
    barrier();
    for (uint word = 0; word < 16; word++) {
      vec2 y[2] = {unpackHalf2x16(right[column][word]), unpackHalf2x16(right[column + 16][word])};
      [[unroll]] for (uint i = 0; i < 16; i++) {
        vec2 x = unpackHalf2x16(left[row + 2 * i][word]);
        [[unroll]] for (uint j = 0; j < 2; j++)
          sums[i][j] = fma(x.y, y[j].y, fma(x.x, y[j].x, sums[i][j]));
      }
    }
    barrier();
  }
  [[unroll]] for (uint i = 0; i < 32; i++)
    c.at[(corner.y + row + i / 2 * 2) * n + corner.x + column + i % 2 * 16] = sums[i / 2][i % 2];
}
