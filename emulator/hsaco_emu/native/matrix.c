// D = A * B + C across a wave. The layouts are tables that matrix.py makes.
#include "machine.h"

// Where an element is: its lane, and its first bit counted over consecutive registers.
typedef struct {
  i64 lane, bit;
} Slot;

// `slots` lists the rows of A, the columns of B, and the rows of C and D.
typedef struct {
  i64 first_register, format, width;
  const Slot *slots;
} Matrix;

typedef struct {
  i64 side, depth, needs_all_lanes, repeated_registers, clamps, has_constant, constant;
  Matrix a, b, c, d;
} Product;

INLINE double decode(const Matrix *matrix, u32 bits) {
  int spare = 32 - matrix->width;
  switch (matrix->format) {
  case FORMAT_F32: return from_f32(bits);
  case FORMAT_F16: return from_f16(bits);
  case FORMAT_BF16: return from_bf16(bits);
  case FORMAT_FP8: return from_fp8(bits);
  case FORMAT_BF8: return from_bf8(bits);
  case FORMAT_SIGNED: return (int32_t)(bits << spare) >> spare;
  default: return bits << spare >> spare;
  }
}

INLINE u32 encode(const Product *product, double total) {
  switch (product->d.format) {
  case FORMAT_F32: return to_f32(total);
  case FORMAT_F16: return to_f16(total);
  case FORMAT_BF16: return to_bf16(total);
  default: return product->clamps ? to_integer(total, INT32_MIN, INT32_MAX) : (i64)total;
  }
}

INLINE double element(Wave *w, const Matrix *matrix, i64 index) {
  Slot at = matrix->slots[index];
  return decode(matrix, VGPR(matrix->first_register + (at.bit >> 5))[at.lane] >> (at.bit & 31));
}

static bool repeats(Wave *w, const Matrix *matrix, i64 registers) {
  for (i64 i = 0; i < registers; ++i) {
    const u32 *lanes = VGPR(matrix->first_register + i);
    if (memcmp(lanes, lanes + 16, (w->size - 16) * sizeof *lanes)) return false;
  }
  return true;
}

enum Status multiply(Wave *w, const i64 *arguments) {
  const Product *p = (const Product *)arguments;
  i64 side = p->side, depth = p->depth;
  if (p->needs_all_lanes && ~EXEC & ALL_LANES) return STATUS_PARTIAL_WAVE;
  if (!repeats(w, &p->a, p->repeated_registers) || !repeats(w, &p->b, p->repeated_registers))
    return STATUS_NOT_REPEATED;

  double a[side][depth], b[depth][side], d[side][side];
  for (i64 line = 0; line < side; ++line)
    for (i64 k = 0; k < depth; ++k) {
      a[line][k] = element(w, &p->a, line * depth + k);
      b[k][line] = element(w, &p->b, line * depth + k);
    }
  for (i64 row = 0; row < side; ++row) {
    for (i64 i = 0; i < side; ++i)
      d[row][i] = p->has_constant ? decode(&p->c, p->constant) : element(w, &p->c, row * side + i);
    for (i64 k = 0; k < depth; ++k)
      for (i64 i = 0; i < side; ++i) d[row][i] += a[row][k] * b[k][i];
  }
  u32 field = mask(p->d.width);
  for (i64 row = 0; row < side; ++row)
    for (i64 i = 0; i < side; ++i) {
      Slot at = p->d.slots[row * side + i];
      u32 *word = &VGPR(p->d.first_register + (at.bit >> 5))[at.lane], shift = at.bit & 31;
      *word = (*word & ~(field << shift)) | encode(p, d[row][i]) << shift;
    }
  return STATUS_RUNNING;
}
