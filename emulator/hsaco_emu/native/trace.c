// Adds an access to the trace, in the form that trace.py describes.
#include "machine.h"

INLINE void put(Machine *m, u64 value) {
  m->trace[m->trace_length++] = value;
  m->trace[m->trace_length++] = value >> 32;
}

void trace_access(Machine *m, const Wave *w, i64 space, i64 size, bool is_store, const u64 *row, u64 lanes) {
  if (!lanes) return;
  u64 first = row[__builtin_ctzll(lanes)], hash = lanes;
  if (space == SPACE_FLAT)
    space = first >> 32 == SHARED_APERTURE    ? SPACE_LDS
            : first >> 32 == PRIVATE_APERTURE ? SPACE_SCRATCH
                                              : SPACE_GLOBAL;
  u64 kept = space == SPACE_GLOBAL ? ~0ull : 0xffffffff;
  EACH_LANE(i, lanes) hash = (hash ^ hash >> 29 ^ (row[i] - first)) * 0x9e3779b97f4a7c15 + 1;
  u64 *pattern = &m->patterns[(w->pc - m->code_address) / 4];
  bool is_new = *pattern != hash;
  *pattern = hash;
  m->trace[m->trace_length++] = TRACED_ACCESS | is_new << 16 | -space << 12 | is_store << 8 | size;
  put(m, first & kept);
  if (!is_new) return;
  put(m, lanes);
  EACH_LANE(i, lanes) put(m, (row[i] & kept) - (first & kept));
}
