/* Kernels for guards_test.cpp. Most are the FC of test_fc.h with one added behaviour, right or
 * wrong. -DHELPER builds the back end that right/deepbind opens. -DSUMMED and -DROUND make other
 * builds. */
#include <stdlib.h>

#ifdef HELPER
void* grow_and_free(void* block) {
  free(realloc(block, 200));
  return malloc(100);
}
#else
#include <dlfcn.h>
#include <pthread.h>
#include <quantcheck/helpers.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef ROUND
#define rintf ROUND
#endif
#include "test_fc.h"

#ifndef SUMMED
#define SUMMED(depth) (depth)
#endif

/* The compiler must not know what becomes of a block, or it would drop the bug. */
static void* volatile kept;

static int64_t depth_of(const qc_problem* p) { return p->weights->shape[1]; }
static size_t size_of_weights(const qc_problem* p) {
  return (size_t)(p->weights->shape[0] * depth_of(p));
}

static void plain(const qc_problem* p) { multiply_rows(p, 0, rows_of(p), SUMMED(depth_of(p))); }

static void with_weights(const qc_problem* p, void* data) {
  qc_tensor weights = *p->weights;
  qc_problem other = *p;
  weights.data = data;
  other.weights = &weights;
  plain(&other);
}

/* NOLINTBEGIN(clang-analyzer-*): these are the bugs. */

/* Adds `factor` times a float that it has never set. */
static void add_uninitialized(const qc_problem* p, float factor) {
  plain(p);
  kept = malloc(sizeof(float));
  uint8_t* y = p->output->data;
  if (rows_of(p) > 0) *y = (uint8_t)fminf(fmaxf((float)*y + factor * *(float*)kept, 0), 255);
  free(kept);
}

static void uninit_bias(const qc_problem* p) { add_uninitialized(p, 1); }
static void uninit_pad(const qc_problem* p) { add_uninitialized(p, 0); }

/* These two are right while the flag holds anything but zero. */
static void unset_flag(const qc_problem* p) {
  kept = malloc(sizeof(int));
  multiply_rows(p, 0, rows_of(p), *(int*)kept != 0 ? depth_of(p) : 0);
  free(kept);
}

static void freed_flag(const qc_problem* p) {
  kept = malloc(sizeof(int));
  *(volatile int*)kept = 1;
  free(kept);
  multiply_rows(p, 0, rows_of(p), *(int*)kept != 0 ? depth_of(p) : 0);
}

static void sums_half(const qc_problem* p) { multiply_rows(p, 0, rows_of(p), depth_of(p) / 2); }

static void write_after_free(const qc_problem* p) {
  kept = malloc(24);                /* allocates */
  free(kept);                       /* frees */
  ((volatile uint8_t*)kept)[5] = 0; /* writes */
  plain(p);
}

static void read_after_free(const qc_problem* p) {
  kept = memcpy(malloc(size_of_weights(p)), p->weights->data, size_of_weights(p));
  free(kept);
  with_weights(p, kept);
}

static void overrun(const qc_problem* p) {
  kept = malloc(3);                 /* allocates three */
  ((volatile uint8_t*)kept)[3] = 0; /* overruns */
  free(kept);
  plain(p);
}

static void overrun_of_nothing(const qc_problem* p) {
  void* volatile none = NULL;
  kept = realloc(none, 0);
  *(volatile uint8_t*)kept = 0;
  plain(p);
}

static void leaks(const qc_problem* p) {
  kept = malloc(1000); /* leaks */
  plain(p);
}

/* This kernel keeps a block for each shape, which is no leak. */
static void caches(const qc_problem* p) {
  static void* blocks[4096];
  void** block = &blocks[size_of_weights(p) % 4096];
  if (*block == NULL) *block = malloc(1000);
  plain(p);
}
/* NOLINTEND(clang-analyzer-*) */

static void flip_twice(void* data) {
  for (int flips = 0; flips < 2; ++flips) *(volatile uint8_t*)data ^= 0x80;
}

static void borrows_input(const qc_problem* p) {
  if (rows_of(p) > 0) flip_twice(p->inputs[0]->data);
  plain(p);
}

static void borrows_weights(const qc_problem* p) {
  flip_twice(p->weights->data);
  plain(p);
}

static void* the_weights;

static int32_t pack_globally(const qc_kernel* self, const qc_problem* p, void** state) {
  (void)self, (void)state;
  free(the_weights);
  the_weights = memcpy(malloc(size_of_weights(p)), p->weights->data, size_of_weights(p));
  return QC_OK;
}

static void global_weights(const qc_problem* p) { with_weights(p, the_weights); }

/* Any operator's release() takes the table from those that are still alive. */
static volatile int has_table;

static int32_t make_table(const qc_kernel* self, const qc_problem* p, void** state) {
  (void)self, (void)p, (void)state;
  has_table = 1;
  return QC_OK;
}

static void drop_table(const qc_kernel* self, void* state) {
  (void)self, (void)state;
  has_table = 0;
}

static void needs_table(const qc_problem* p) {
  if (!has_table) abort();
  plain(p);
}

/* Each operator has a state of its own. run() points `its_state` to that of the running one. */
typedef struct {
  int calls;
  const void* first_input;
} State;
static State* its_state;

static int32_t make_state(const qc_kernel* self, const qc_problem* p, void** state) {
  (void)self;
  State* made = *state = malloc(sizeof *made);
  *made = (State){.first_input = p->inputs[0]->data};
  return QC_OK;
}

static void free_state(const qc_kernel* self, void* state) {
  (void)self;
  free(state);
}

static void wears_out(const qc_problem* p) {
  plain(p);
  if (its_state->calls++ > 0 && rows_of(p) > 0) *(uint8_t*)p->output->data ^= 0x40;
}

/* These are concats of vectors that need no requantization. */
static void join(const qc_problem* p, const void* first_input, int stops_at_empty) {
  uint8_t* y = p->output->data;
  for (int32_t i = 0; i < p->input_count; ++i) {
    const size_t size = (size_t)p->inputs[i]->shape[0];
    if (size == 0 && stops_at_empty) break;
    if (size > 0) memcpy(y, i == 0 ? first_input : p->inputs[i]->data, size);
    y += size;
  }
}

static void joins_all(const qc_problem* p) { join(p, p->inputs[0]->data, 0); }
static void keeps_input(const qc_problem* p) { join(p, its_state->first_input, 0); }
static void stops_at_empty(const qc_problem* p) { join(p, p->inputs[0]->data, 1); }

/* This kernel is wrong at one depth only. A case of twice that depth meets the bug in its companion
 * operators. */
static void wrong_at_three(const qc_problem* p) {
  plain(p);
  if (depth_of(p) == 3 && rows_of(p) > 0) *(uint8_t*)p->output->data ^= 0x40;
}

static void in_some_cases(const qc_problem* p) {
  if (depth_of(p) % 4 == 3) abort();
  plain(p);
}

static void undefined(const qc_problem* p) {
  volatile int32_t big = INT32_MAX;
  big = big + 1; /* overflows */
  plain(p);
}

static int counter;

static void* count(void* unused) {
  ++counter; /* races */
  return unused;
}

static void with_thread(const qc_problem* p, int is_racing) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, count, NULL) != 0) exit(1);
  if (is_racing) count(NULL);
  pthread_join(thread, NULL);
  plain(p);
}

static void data_race(const qc_problem* p) { with_thread(p, 1); }
static void joins(const qc_problem* p) { with_thread(p, 0); }

static void deepbind(const qc_problem* p) {
  void* (*grow_and_free)(void*) = NULL;
  void* symbol = dlsym(dlopen("./helper.so", RTLD_NOW | RTLD_DEEPBIND), "grow_and_free");
  memcpy((void*)&grow_and_free, (const void*)&symbol, sizeof symbol);
  free(grow_and_free(malloc(100)));
  plain(p);
}

/* Like a JIT, this kernel takes pages from the system until there are none, and then gives up. */
static void maps_all_memory(const qc_problem* p) {
  (void)p;
  while (mmap(NULL, 1 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED) continue;
  abort();
}

/* This kernel is slow in its first call, as if it compiled itself, and notes each such start in a
 * file. */
static void starts_slowly(const qc_problem* p) {
  static int has_started;
  FILE* starts = has_started++ ? NULL : fopen("starts", "a");
  if (starts != NULL) {
    fputc('x', starts);
    fclose(starts);
    usleep(350 * 1000);
  }
  if (depth_of(p) % 4 == 3) (void)((volatile int8_t*)p->weights->data)[size_of_weights(p)];
  plain(p);
}

#ifdef __x86_64__
static void no_emms(const qc_problem* p) {
  plain(p);
  __asm__ volatile("pxor %mm0, %mm0");
}

static void with_emms(const qc_problem* p) {
  no_emms(p);
  __asm__ volatile("emms");
}

static void x87_value(const qc_problem* p) {
  plain(p);
  __asm__ volatile("fld1");
}

static void direction_flag(const qc_problem* p) {
  plain(p);
  __asm__ volatile("std");
}

/* This label has no type and no size, as in much assembly. Its load instruction is 2 bytes in. */
__attribute__((visibility("hidden"))) void bare_label(const void* address);
__asm__(
    ".pushsection .text.bare, \"ax\"\n bare_label: nop\n nop\n movb (%rdi), %al\n ret\n "
    ".popsection");

static void overrun_in_assembly(const qc_problem* p) {
  bare_label((const char*)p->weights->data + size_of_weights(p));
  plain(p);
}
#endif

static const char* select_typo(const qc_kernel* self, const qc_problem* p) {
  (void)self;
  return depth_of(p) / 8 == 0 ? "x8" : NULL;
}

static const char* select_none(const qc_kernel* self, const qc_problem* p) {
  (void)self, (void)p;
  return NULL;
}

#define PLAIN                                                                                   \
  "op == fully_connected and bias == none and granularity == tensor and weight_type == s8 and " \
  "output_type == u8 and "

#define COPY                                                                                  \
  "op == concat and rank == 1 and input_type == u8 and output_type == u8 and contiguous and " \
  "clamp == none and not scales_differ and not zero_points_differ"
#define WITH_STATE .prepare = make_state, .release = free_state

static const struct {
  void (*behaviour)(const qc_problem*);
  qc_kernel fields;
} behaviours[] = {
    {plain, {.name = "right/plain"}},
    {caches, {.name = "right/caches"}},
    {joins, {.name = "right/joins"}},
    {deepbind, {.name = "right/deepbind"}},
    {global_weights,
     {.name = "right/one-at-a-time", .flags = QC_ONE_OPERATOR_AT_A_TIME, .prepare = pack_globally}},
    {plain, {.name = "right/tiny-by-domain", .domain = PLAIN "input_type == u8 and depth < 8"}},
    {joins_all, {.name = "right/concat", .domain = COPY, WITH_STATE}},
    {keeps_input,
     {.name = "wrong/keeps-input", .flags = QC_ONE_OPERATOR_AT_A_TIME, .domain = COPY, WITH_STATE}},
    {stops_at_empty, {.name = "wrong/stops-at-empty", .domain = COPY}},
    {wears_out, {.name = "wrong/wears-out", WITH_STATE}},
    {uninit_bias, {.name = "wrong/uninit-bias"}},
    {uninit_pad, {.name = "wrong/uninit-pad"}},
    {unset_flag, {.name = "wrong/unset-flag"}},
    {freed_flag, {.name = "wrong/freed-flag"}},
    {sums_half, {.name = "wrong/sums-half"}},
    {write_after_free, {.name = "wrong/write-after-free"}},
    {read_after_free, {.name = "wrong/read-after-free"}},
    {overrun, {.name = "wrong/overrun"}},
    {overrun_of_nothing, {.name = "wrong/overrun-of-nothing"}},
    {leaks, {.name = "wrong/leaks"}},
    {borrows_input, {.name = "wrong/borrows-input"}},
    {borrows_weights, {.name = "wrong/borrows-weights"}},
    {global_weights, {.name = "wrong/global-weights", .prepare = pack_globally}},
    {needs_table, {.name = "wrong/drops-table", .prepare = make_table, .release = drop_table}},
    {wrong_at_three, {.name = "wrong/at-three", .prepare = make_table}},
    {in_some_cases, {.name = "wrong/in-some-cases"}},
    {undefined, {.name = "wrong/undefined"}},
    {data_race, {.name = "wrong/data-race"}},
    {starts_slowly, {.name = "wrong/starts-slowly"}},
    {maps_all_memory, {.name = "odd/maps-all-memory"}},
    {plain, {.name = "odd/select-typo", .select = select_typo}},
    {plain, {.name = "odd/refuses"}},
    {plain, {.name = "odd/selects-none", .select = select_none}},
    {plain, {.name = "odd/undeclared-type", .domain = PLAIN "input_type == f32"}},
    {plain,
     {.name = "odd/half-declared", .domain = PLAIN "(input_type == u8 or input_type == f16)"}},
#ifdef __x86_64__
    {with_emms, {.name = "right/emms"}},
    {no_emms, {.name = "wrong/no-emms"}},
    {x87_value, {.name = "wrong/x87-value"}},
    {direction_flag, {.name = "wrong/direction-flag"}},
    {overrun_in_assembly, {.name = "wrong/in-assembly"}},
#endif
};
static qc_kernel kernels[sizeof behaviours / sizeof *behaviours];

static int32_t run(const qc_kernel* self, const qc_problem* p, void* state) {
  its_state = state;
  if (strcmp(self->name, "odd/refuses") == 0 && depth_of(p) > 16) return QC_UNSUPPORTED;
  behaviours[self - kernels].behaviour(p);
  return QC_OK;
}

const qc_kernel* qc_get_kernel(size_t index) {
  if (index >= sizeof kernels / sizeof *kernels) return NULL;
  qc_kernel* kernel = &kernels[index];
  *kernel = behaviours[index].fields;
  kernel->struct_size = sizeof *kernel;
  kernel->run = run;
  if (kernel->domain == NULL) kernel->domain = PLAIN "input_type == u8";
  return kernel;
}
#endif
