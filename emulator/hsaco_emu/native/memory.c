// Turns the addresses of a kernel into checked addresses of the host.
#include "machine.h"

// A place in a region. `name` is what `Machine.fault_region` would say.
typedef struct {
  Region region;
  i64 name, offset;
} Place;

INLINE Place global_place(const Machine *m, u64 address) {
  u64 index = (address >> REGION_BITS) - FIRST_REGION;
  if (index >= m->region_count) return (Place){{0, 0}, SPACE_GLOBAL, address};
  return (Place){m->regions[index], index, (i64)(address & mask(REGION_BITS)) - REGION_START};
}

INLINE Place find(const Machine *m, const Wave *w, i64 space, u64 lane, u64 address) {
  if (space == SPACE_FLAT && address >> 32 == SHARED_APERTURE) space = SPACE_LDS;
  if (space == SPACE_FLAT && address >> 32 == PRIVATE_APERTURE) space = SPACE_SCRATCH;
  if (space == SPACE_LDS) return (Place){w->lds, space, (u32)address};
  if (space != SPACE_SCRATCH) return global_place(m, address);
  Region own = {w->scratch.data + lane * w->scratch.size, w->scratch.size};
  return (Place){own, space, (int32_t)address};
}

INLINE bool resolve(Machine *m, Place place, i64 size, bool is_store, u64 *host) {
  if ((u64)place.offset < place.region.size && place.offset + size <= (i64)place.region.size) {
    *host = (u64)(place.region.data + place.offset);
    return true;
  }
  m->fault_region = place.name, m->fault_offset = place.offset;
  m->fault_size = size, m->fault_is_store = is_store;
  return false;
}

enum Status locate(Machine *m, Wave *w, const i64 *arguments, u64 *row, u64 lanes) {
  i64 space = arguments[0], size = arguments[1], is_store = arguments[2];
  if (m->trace) trace_access(m, w, space, size, is_store, row, lanes);
  EACH_LANE(i, lanes)
    if (!resolve(m, find(m, w, space, i, row[i]), size, is_store, &row[i])) return STATUS_STRAY;
  return STATUS_RUNNING;
}

// What lies beyond the extent of a buffer resource reads as zero and is not written.
enum Status locate_in_buffer(Machine *m, Wave *w, const i64 *arguments, u64 *row, u64 lanes, Row sink) {
  i64 resource = arguments[0], size = arguments[1], is_store = arguments[2];
  if (SGPR(resource + 1) >> 16) return STATUS_STRIDED_BUFFER;
  u64 base = SGPR(resource) | (u64)SGPR(resource + 1) << 32;
  if (m->trace) {
    Row addresses;
    u64 inside = 0;
    EACH_LANE(i, lanes) addresses[i] = base + row[i], inside |= (u64)(row[i] + size <= SGPR(resource + 2)) << i;
    trace_access(m, w, SPACE_GLOBAL, size, is_store, addresses, inside);
  }
  EACH_LANE(i, lanes) {
    if (row[i] + size > SGPR(resource + 2))
      sink[i] = 0, row[i] = (u64)&sink[i];
    else if (!resolve(m, global_place(m, base + row[i]), size, is_store, &row[i]))
      return STATUS_STRAY;
  }
  return STATUS_RUNNING;
}

enum Status load_scalar(Machine *m, Wave *w, const i64 *arguments, u64 address) {
  i64 first = arguments[0], size = arguments[1], is_signed = arguments[2];
  Place place = global_place(m, address & -(size < 4 ? size : 4));
  if (m->trace) trace_access(m, w, SPACE_GLOBAL, size, false, &address, 1);
  u64 host;
  if (!resolve(m, place, 1, false, &host)) return STATUS_STRAY;
  // The compiler widens a scalar load past the end of an object and ignores the excess.
  i64 room = place.region.size - place.offset;
  u32 words[16] = {0};
  memcpy(words, (void *)host, size < room ? size : room);
  if (is_signed) words[0] = signext_from_bit(words[0], 8 * size);
  for (i64 i = 0; 4 * i < size; ++i) SGPR(first + i) = words[i];
  return STATUS_RUNNING;
}
