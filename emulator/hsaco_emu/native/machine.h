// The state of the lane machine. machine.py describes its steps and mirrors these structures.
#pragma once
#include "constants.h" // Generated from machine.py.
#include "numerics.h"

typedef struct {
  u8 *data;
  u64 size;
} Region;

typedef struct {
  union {
    u32 s[128];
    u64 pairs[64];
  };
  u64 pc, scc, size, m0, ieee_mode, clamps_nan;
  // CDNA's register indexing mode: what is added to a register number, by `Indexed`.
  u64 indexing[3];
  Region lds;
  // The scratch memory of lane 0. The other lanes follow it.
  Region scratch;
  u32 v[512][64];
} Wave;

typedef struct {
  // The steps of the instruction at each word of the code object, and how often it ran.
  const i64 **program;
  u64 *visits;
  u64 code_address, code_words, budget;
  const Region *regions;
  u64 region_count;
  // The access that failed: `fault_region` is an index into `regions`, or a `Space`.
  i64 fault_region, fault_offset, fault_size, fault_is_store;
  // Null unless the launch is traced: see trace.py. `patterns` has a hash of the lanes' addresses,
  // less the first lane's, for the last access of the instruction at each word.
  u32 *trace;
  u64 *patterns;
  u64 trace_length;
} Machine;

// One value for each lane.
typedef u64 Row[64];

#define SGPR(number) w->s[(u64)(number) & 127]
#define VGPR(number) w->v[(u64)(number) & 511]
#define EXEC w->pairs[63]
#define VCC_PAIR w->pairs[53]
#define ALL_LANES (~0ull >> (64 - w->size))
#define clamp_unit(x) clamped(x, w->clamps_nan)
#define EACH_LANE(lane, lanes) \
  for (u64 left = (lanes), lane; left && (lane = __builtin_ctzll(left), true); left &= left - 1)

typedef struct {
  u64 D0, VCC;
} Result;

// Translated pseudocode. `rows` are S0, S1, S2, D0 and VCC; `k` holds the instruction's constants.
typedef void Routine(Wave *w, const i64 *k, Row *rows, u64 lanes);

#define LANE_FUNCTION(name) \
  INLINE Result name(Wave *w, const i64 *k, wide laneId_, wide S0_, wide S1_, wide S2_, wide D0_, wide VCC_)
#define ROUTINE(name, lane_function)                                                             \
  void name(Wave *w, const i64 *k, Row *rows, u64 lanes) {                                       \
    EACH_LANE(i, lanes) {                                                                        \
      Result r = lane_function(w, k, i, rows[0][i], rows[1][i], rows[2][i], rows[3][i], rows[4][i]); \
      rows[3][i] = r.D0, rows[4][i] = r.VCC;                                                     \
    }                                                                                            \
  }

// memory.c
enum Status locate(Machine *m, Wave *w, const i64 *arguments, u64 *row, u64 lanes);
enum Status locate_in_buffer(Machine *m, Wave *w, const i64 *arguments, u64 *row, u64 lanes, Row sink);
enum Status load_scalar(Machine *m, Wave *w, const i64 *arguments, u64 address);

// trace.c
void trace_access(Machine *m, const Wave *w, i64 space, i64 size, bool is_store, const u64 *row, u64 lanes);

// matrix.c
enum Status multiply(Wave *w, const i64 *arguments);
