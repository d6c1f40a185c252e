#include "trace.h"

#include <string.h>

enum { MAX_REGIONS = 64, HASHED_EDGES = 1 << 14, SITES = 1 << 10 };

typedef struct {
  uint8_t* counters;
  size_t size;
} Counters;

static Counters regions[MAX_REGIONS];
static size_t region_count;
static uint8_t hashed_edges[HASHED_EDGES];
static bool has_hashed_edges;
static struct wire_comparison comparisons[SITES];
static bool is_comparing;
/* Addresses are taken relative to this, so that a site is the same wherever the plugin is
 * loaded. */
static uintptr_t base;

static uint32_t site_of(const void* address) {
  return (uint32_t)(((uintptr_t)address - base) * UINT64_C(0x9E3779B97F4A7C15) >> 32);
}

static uint64_t distance(int64_t a, int64_t b) {
  return a > b ? (uint64_t)a - (uint64_t)b : (uint64_t)b - (uint64_t)a;
}

/* Keeps the nearest miss at each site, and the orders that the site has seen. A kernel's threads
 * may race here, which at worst loses a hint. */
static inline void compare(const void* address, int64_t seen, int64_t wanted, int bytes,
                           bool is_constant) {
  if (!is_comparing) return;
  const uint32_t site = site_of(address);
  struct wire_comparison* kept = &comparisons[site % SITES];
  const uint8_t orders = kept->orders | (seen < wanted   ? WIRE_LESS
                                         : seen > wanted ? WIRE_GREATER
                                                         : WIRE_EQUAL);
  /* A distance of 0 wraps around, so any miss replaces a match. */
  if (kept->orders == 0 || distance(seen, wanted) - 1 < distance(kept->seen, kept->wanted) - 1)
    *kept = (struct wire_comparison){seen, wanted, site, (uint16_t)bytes, is_constant, 0};
  kept->orders = orders;
}

void __sanitizer_cov_8bit_counters_init(uint8_t* start, const uint8_t* end) {
  if (region_count > 0 && regions[region_count - 1].counters == start) return;
  if (region_count == 0) base = (uintptr_t)start;
  if (region_count < MAX_REGIONS)
    regions[region_count++] = (Counters){start, (size_t)(end - start)};
}

/* A flag is a counter that stops at 1. */
void __sanitizer_cov_bool_flag_init(uint8_t* start, const uint8_t* end) {
  __sanitizer_cov_8bit_counters_init(start, end);
}

/* trace-pc and trace-pc-guard have no counters of their own. */
static inline void count_edge(uint32_t edge) {
  if (!has_hashed_edges) {
    has_hashed_edges = true;
    if (region_count < MAX_REGIONS)
      regions[region_count++] = (Counters){hashed_edges, HASHED_EDGES};
  }
  uint8_t* hits = &hashed_edges[edge % HASHED_EDGES];
  if (*hits < UINT8_MAX) ++*hits;
}

void __sanitizer_cov_trace_pc(void) { count_edge(site_of(__builtin_return_address(0))); }

/* Numbers a module's edges from 1, after those of earlier modules. It may be called again. */
void __sanitizer_cov_trace_pc_guard_init(uint32_t* start, const uint32_t* end) {
  static uint32_t guards;
  if (start == end || *start != 0) return;
  if (guards == 0 && region_count == 0) base = (uintptr_t)start;
  for (uint32_t* guard = start; guard < end; ++guard) *guard = ++guards;
}

void __sanitizer_cov_trace_pc_guard(const uint32_t* guard) { count_edge(*guard); }

#define COMPARISON_HOOKS(bytes, type)                                      \
  void __sanitizer_cov_trace_cmp##bytes(type a, type b) {                  \
    compare(__builtin_return_address(0), a, b, bytes, false);              \
  }                                                                        \
  void __sanitizer_cov_trace_const_cmp##bytes(type constant, type value) { \
    compare(__builtin_return_address(0), value, constant, bytes, true);    \
  }
COMPARISON_HOOKS(1, uint8_t)
COMPARISON_HOOKS(2, uint16_t)
COMPARISON_HOOKS(4, int32_t)
COMPARISON_HOOKS(8, int64_t)

/* `cases` holds the number of cases, their width in bits, and then their values. */
void __sanitizer_cov_trace_switch(int64_t value, const int64_t* cases) {
  for (int64_t i = 0; i < cases[0] && i < 32; ++i) {
    compare((const char*)__builtin_return_address(0) + i, value, cases[2 + i],
            (int)(cases[1] + 7) / 8, true);
  }
}

/* These hooks must exist, but tell the fuzzer nothing. */
_Thread_local uintptr_t __sancov_lowest_stack;
void __sanitizer_cov_pcs_init(void) {}
void __sanitizer_cov_trace_pc_indir(void) {}
void __sanitizer_cov_trace_div4(void) {}
void __sanitizer_cov_trace_div8(void) {}
void __sanitizer_cov_trace_gep(void) {}
void __sanitizer_cov_trace_cmpf(void) {}
void __sanitizer_cov_trace_cmpd(void) {}

static int32_t put_edges(Message* reply) {
  int32_t count = 0;
  size_t first = 0;
  for (const Counters* region = regions; region < regions + region_count; ++region) {
    for (size_t i = 0; i < region->size; ++i) {
      uint64_t block = 1;
      if (i % 8 == 0 && i + 8 <= region->size) memcpy(&block, region->counters + i, sizeof block);
      if (block == 0) i += 7;
      if (region->counters[i] == 0) continue;
      const struct wire_edge edge = {(uint32_t)(first + i), region->counters[i]};
      message_put(reply, &edge, sizeof edge);
      region->counters[i] = 0;
      ++count;
    }
    first += region->size;
  }
  return count;
}

static int32_t put_comparisons(Message* reply) {
  int32_t count = 0;
  for (struct wire_comparison* kept = comparisons; kept < comparisons + SITES; ++kept) {
    if (kept->orders == 0) continue;
    message_put(reply, kept, sizeof *kept);
    kept->orders = 0;
    ++count;
  }
  return count;
}

static void put_counted(Message* reply, int32_t (*put)(Message*)) {
  message_put_word(reply, 0);
  const size_t place = reply->size - sizeof(int32_t);
  const int32_t count = put(reply);
  memcpy(reply->room.start + place, &count, sizeof count);
}

void trace_put(Message* reply) {
  is_comparing = true;
  message_put_word(reply, region_count > 0);
  put_counted(reply, put_edges);
  put_counted(reply, put_comparisons);
}
