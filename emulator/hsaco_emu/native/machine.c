// Runs the steps that instructions are translated into. `Op` in machine.py documents each.
#include "machine.h"

// What lives for one instruction.
typedef struct {
  Row rows[ROW_COUNT], sink;
  // The lanes that take part, and how many a row has.
  u64 lanes, count;
} Frame;

static void route(Frame *f, Wave *w, u64 *row, const i64 *a) {
  u64 readable = a[0] ? ALL_LANES : f->lanes, fills_zero = a[1];
  Row from;
  memcpy(from, row, sizeof from);
  EACH_LANE(i, f->lanes) {
    i64 source = a[2 + i];
    bool found = source >= 0 && readable >> source & 1;
    row[i] = found ? from[source] : 0;
    if (source == NOT_WRITTEN || !(found || fills_zero)) f->lanes &= ~(1ull << i);
  }
}

static void permute(const Frame *f, u64 *row, const i64 *a) {
  u64 span = a[1], sends = a[2];
  Row to = {0};
  EACH_LANE(i, f->lanes) {
    u64 peer = i - i % span + f->rows[a[0]][i] / 4 % span;
    if (sends) to[peer] = row[i];
    else if (f->lanes >> peer & 1) to[i] = row[peer];
  }
  memcpy(row, to, sizeof to);
}

INLINE void write_vector(const Frame *f, Wave *w, const u64 *row, const i64 *a) {
  u64 number = a[0] + w->indexing[a[2]], kept = a[3], shift = a[4];
  u32 *low = VGPR(number), *high = VGPR(number + 1);
  EACH_LANE(i, f->lanes) low[i] = (low[i] & kept) | row[i] << shift;
  if (a[1] > 32) EACH_LANE(i, f->lanes) high[i] = row[i] >> 32;
}

static void atomic(Frame *f, Wave *w, u64 *row, const i64 *a) {
  EACH_LANE(i, f->lanes) {
    u64 old = 0;
    memcpy(&old, (void *)row[i], a[0]);
    f->rows[3][i] = old;
    ((Routine *)a[1])(w, a + 2, f->rows, 1ull << i);
    memcpy((void *)row[i], &f->rows[3][i], a[0]);
    row[i] = old;
  }
}

#define FILL(value)                                    \
  for (u64 i = 0, n = f->count; i < n; ++i) row[i] = (value); \
  break

INLINE enum Status step(Machine *m, Wave *w, Frame *f, i64 op, u64 *row, const i64 *restrict a) {
  switch ((enum Op)op) {
  case OP_ONCE: f->count = f->lanes = 1; break;
  case OP_CONSTANT: FILL(a[0]);
  case OP_SCC: FILL(w->scc);
  case OP_SCALAR: {
    u64 value = SGPR(a[0]) | (a[1] > 32 ? (u64)SGPR(a[0] + 1) << 32 : 0);
    FILL(value);
  }
  case OP_VECTOR: {
    const u32 *low = VGPR(a[0] + w->indexing[a[2]]), *high = VGPR(a[0] + w->indexing[a[2]] + 1);
    if (a[1] > 32) { FILL(low[i] | (u64)high[i] << 32); }
    FILL(low[i]);
  }
  case OP_FIELD: {
    u64 field = mask(a[1]), top = a[2] ? 1ull << (a[1] - 1) : 0;
    FILL(((row[i] >> a[0] & field) ^ top) - top);
  }
  case OP_BITS: FILL((row[i] & a[0]) ^ a[1]);
  case OP_HALVES: {
    u64 half = mask(a[0]);
    FILL((row[i] >> a[1] & half) | (row[i] >> a[2] & half) << a[0]);
  }
  case OP_ADD: FILL(row[i] + f->rows[a[0]][i]);
  case OP_OFFSET: FILL(row[i] + a[0]);
  case OP_ROUTE: route(f, w, row, a); break;
  case OP_PERMUTE: permute(f, row, a); break;
  case OP_CALL: ((Routine *)a[0])(w, a + 1, (Row *)row, f->lanes); break;
  case OP_WRITE_VECTOR: write_vector(f, w, row, a); break;
  case OP_GATHER_BITS: {
    u64 bits = 0;
    EACH_LANE(i, f->lanes) bits |= row[i] & 1ull << i;
    row[0] = bits;
    break;
  }
  case OP_WRITE_SCALAR:
    SGPR(a[0]) = row[0];
    if (a[1] > 32) SGPR(a[0] + 1) = row[0] >> 32;
    break;
  case OP_LOCATE: return locate(m, w, a, row, f->lanes);
  case OP_LOCATE_IN_BUFFER: return locate_in_buffer(m, w, a, row, f->lanes, f->sink);
  case OP_LOAD_WORDS:
    for (i64 word = 0; word < a[1]; ++word) {
      u32 *to = VGPR(a[0] + word);
      EACH_LANE(i, f->lanes) memcpy(&to[i], (u8 *)row[i] + 4 * word, 4);
    }
    break;
  case OP_STORE_WORDS:
    EACH_LANE(i, f->lanes)
      for (i64 word = 0; word < a[1]; ++word) memcpy((u8 *)row[i] + 4 * word, &VGPR(a[0] + word)[i], 4);
    break;
  case OP_LOAD_PART:
    EACH_LANE(i, f->lanes) {
      const u8 *bytes = (u8 *)row[i];
      row[i] = bytes[0] | (a[0] > 1 ? bytes[1] << 8 : 0);
    }
    break;
  case OP_STORE_PART:
    EACH_LANE(i, f->lanes)
      for (i64 byte = 0; byte < a[1]; ++byte) ((u8 *)row[i])[byte] = VGPR(a[0])[i] >> (a[2] + 8 * byte);
    break;
  case OP_ATOMIC: atomic(f, w, row, a); break;
  case OP_LOAD_SCALAR: return load_scalar(m, w, a, row[0]);
  case OP_MULTIPLY: return multiply(w, a);
  case OP_SET_INDEXING:
    w->indexing[INDEXED_SOURCE] = (row[0] & 255) * a[0];
    w->indexing[INDEXED_DESTINATION] = (row[0] & 255) * a[1];
    break;
  case OP_STOP: return a[0];
  }
  return STATUS_RUNNING;
}

// Runs a wave until it needs the caller. It stays at the instruction that stopped it, unless that
// is a barrier.
enum Status advance(Machine *m, Wave *w) {
  Frame f = {0};
  for (;;) {
    u64 word = (w->pc - m->code_address) / 4;
    if (word >= m->code_words) return STATUS_LEFT_CODE;
    const i64 *at = m->program[word];
    if (!at) return STATUS_UNTRANSLATED;
    if (!m->budget) return STATUS_OUT_OF_TIME;
    if (m->trace) {
      if (m->trace_length >= TRACE_WORDS) return STATUS_TRACE_FULL;
      m->trace[m->trace_length++] = word;
    }
    --m->budget, ++m->visits[word];

    // An instruction is its size and its number of steps; a step is its op, row and argument count.
    i64 size = at[0], steps = at[1];
    enum Status status = STATUS_RUNNING;
    f.count = w->size, f.lanes = EXEC & ALL_LANES;
    for (at += 2; steps-- && !status; at += 3 + at[2])
      status = step(m, w, &f, at[0], f.rows[at[1]], at + 3);
    if (!status || status == STATUS_BARRIER) w->pc += size;
    if (status) return status;
  }
}
