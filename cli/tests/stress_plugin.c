/* Kernels for long campaigns, known findings and conditions. Those named right/ have no bug.
 * Environment variables stand for changes to a kernel's source. */
#include <fenv.h>
#include <pthread.h>
#include <quantcheck/helpers.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

typedef int32_t Behaviour(const qc_problem* p, int64_t number);
typedef const char* Select(const qc_kernel* self, const qc_problem* p);

static int says(const char* variable, const char* word) {
  const char* value = getenv(variable);
  return value != NULL && strstr(value, word) != NULL;
}

static int64_t rows_of(const qc_problem* p) { return qc_rows(p->inputs[0]); }
static int64_t depth_of(const qc_problem* p) { return p->weights->shape[1]; }
static int64_t channels_of(const qc_problem* p) { return p->weights->shape[0]; }

static int32_t plain(const qc_problem* p, int64_t unused) {
  (void)unused;
  const int64_t depth = depth_of(p);
  const int64_t channels = channels_of(p);
  for (int64_t i = 0; i < rows_of(p) * channels; ++i) {
    const int64_t channel = i % channels;
    const uint8_t* x = (const uint8_t*)p->inputs[0]->data + i / channels * depth;
    const int8_t* w = (const int8_t*)p->weights->data + channel * depth;
    const int32_t input_zero = p->inputs[0]->zero_point[0];
    const int32_t weight_zero = qc_weight_zero_point(p, channel);
    int64_t sum = p->bias != NULL ? ((const int32_t*)p->bias->data)[channel] : 0;
    for (int64_t k = 0; k < depth; ++k) sum += (int64_t)(x[k] - input_zero) * (w[k] - weight_zero);
    const double value = (double)sum * qc_multiplier(p, channel);
    if (p->output->dtype == QC_F32) {
      ((float*)p->output->data)[i] = (float)value;
    } else {
      ((uint8_t*)p->output->data)[i] =
          (uint8_t)fmin(fmax(rint(value) + p->output->zero_point[0], p->output_min), p->output_max);
    }
  }
  return QC_OK;
}

static int32_t spoilt_if(const qc_problem* p, int is_wrong) {
  plain(p, 0);
  if (is_wrong && rows_of(p) > 0) *(uint8_t*)p->output->data ^= 0x40;
  return QC_OK;
}

static void* do_nothing(void* unused) { return unused; }

/* This kernel gives up as an OpenMP runtime does when it cannot start a thread. */
static int32_t needs_threads(const qc_problem* p, int64_t unused) {
  enum { THREADS = 64 };
  pthread_t threads[THREADS];
  for (int i = 0; i < THREADS; ++i) {
    if (pthread_create(&threads[i], NULL, do_nothing, NULL) != 0) exit(1);
  }
  for (int i = 0; i < THREADS; ++i) pthread_join(threads[i], NULL);
  return plain(p, unused);
}

static int32_t needs_memory(const qc_problem* p, int64_t mebibytes) {
  void* volatile arena = malloc((size_t)mebibytes << 20);
  if (arena == NULL) return QC_ERROR;
  free(arena);
  return plain(p, 0);
}

/* Returns true only the first time that it sees this marker in the working directory. */
static int is_first_time(const char* marker) {
  FILE* file = fopen(marker, "wx");
  return file != NULL && fclose(file) == 0;
}

static int32_t killed_once(const qc_problem* p, int64_t unused) {
  if (is_first_time("killed")) raise(SIGKILL);
  return plain(p, unused);
}

static int32_t kills_its_worker(const qc_problem* p, int64_t unused) {
  kill(getppid(), SIGKILL);
  pause();
  return plain(p, unused);
}

/* FIX=all fixes this bug. FIX=part fixes only the case that the bug shrinks to, and LUCKY makes
 * that case pass in a new process. */
static int32_t tail(const qc_problem* p, int64_t rest) {
  static int calls;
  const int is_smallest = depth_of(p) == rest;
  const int is_spared = is_smallest && (says("FIX", "part") || (getenv("LUCKY") && calls < 9));
  ++calls;
  if (getenv("SLOW") != NULL) usleep(300);
  return spoilt_if(p, depth_of(p) % 8 == rest && !says("FIX", "all") && !is_spared);
}

static int32_t two_bugs(const qc_problem* p, int64_t unused) {
  (void)unused;
  return spoilt_if(p, (depth_of(p) % 8 == 3 && !says("FIX", "first")) ||
                          (depth_of(p) % 8 == 5 && channels_of(p) > 2 && !says("FIX", "second")));
}

static int32_t two_flaky_bugs(const qc_problem* p, int64_t unused) {
  (void)unused;
  uint8_t dice = 0;
  const int is_unlucky = getrandom(&dice, 1, 0) == 1 && dice < 24;
  return spoilt_if(p, is_unlucky && (depth_of(p) % 4 == 3 || (rows_of(p) > 2 && p->bias != NULL)));
}

/* Each of this kernel's two bugs fails once, at its own depth, and never again. */
static int32_t twice(const qc_problem* p, int64_t unused) {
  (void)unused;
  const char* marker = depth_of(p) % 2 == 0 ? "even" : "odd";
  return spoilt_if(p, rows_of(p) > 0 && is_first_time(marker));
}

/* This kernel fails once. With STALL it then hangs in any new process, as if triage were slow. */
static int32_t once(const qc_problem* p, int64_t unused) {
  (void)unused;
  static int has_failed_here;
  if (getenv("STALL") != NULL && access("failed", F_OK) == 0 && !has_failed_here) pause();
  const int is_wrong = rows_of(p) > 0 && is_first_time("failed");
  has_failed_here |= is_wrong;
  return spoilt_if(p, is_wrong);
}

static int32_t row_tile(const qc_problem* p, int64_t tile) {
  return spoilt_if(p, rows_of(p) % tile != 0);
}

static int32_t channel_tile(const qc_problem* p, int64_t tile) {
  return spoilt_if(p, channels_of(p) % tile == 4);
}

static int32_t by_data(const qc_problem* p, int64_t unused) {
  (void)unused;
  return spoilt_if(p, rows_of(p) > 0 && *(const uint8_t*)p->inputs[0]->data == 255 &&
                          *(const int8_t*)p->weights->data == -128);
}

static int32_t gives_nan(const qc_problem* p, int64_t unused) {
  plain(p, unused);
  if (rows_of(p) > 0 && channels_of(p) % 4 == 3) *(float*)p->output->data = NAN;
  return QC_OK;
}

static int32_t large_only(const qc_problem* p, int64_t bytes) {
  return spoilt_if(p, channels_of(p) * depth_of(p) > bytes);
}

/* ALSO adds a second bug inside the same condition. */
static int32_t over_reads(const qc_problem* p, int64_t unused) {
  if (rows_of(p) == 0 || depth_of(p) % 8 != 3) return plain(p, unused);
  volatile uint8_t* end = (uint8_t*)p->inputs[0]->data + rows_of(p) * depth_of(p);
  if (!says("ALSO", "instead")) (void)*end;
  if (says("ALSO", "writes")) *end = 0;
  if (says("ALSO", "weights"))
    (void)((const volatile int8_t*)p->weights->data)[channels_of(p) * depth_of(p)];
  if (says("ALSO", "aborts")) abort();
  return spoilt_if(p, says("ALSO", "wrong"));
}

static int32_t overruns_scratch(const qc_problem* p, int64_t unused) {
  if (rows_of(p) == 0 || depth_of(p) % 8 != 3) return plain(p, unused);
  volatile uint8_t* volatile scratch = malloc((size_t)depth_of(p));
  scratch[depth_of(p)] = 1;
  free((void*)scratch);
  return spoilt_if(p, says("ALSO", "wrong"));
}

static int32_t hangs(const qc_problem* p, int64_t unused) {
  if (depth_of(p) % 8 == 3) {
    is_first_time("hung");
    pause();
  }
  return plain(p, unused);
}

static int32_t dispatches(const qc_problem* p, int64_t rest) {
  return says("CPU", "old") ? plain(p, 0) : tail(p, rest);
}

static void* die_soon(void* unused) {
  usleep(2000);
  abort();
  return unused;
}

static int32_t dies_between_calls(const qc_problem* p, int64_t call) {
  static int calls;
  pthread_t other;
  if (++calls == call && pthread_create(&other, NULL, die_soon, NULL) != 0) return QC_ERROR;
  return plain(p, 0);
}

static int32_t leaves_rounding_mode(const qc_problem* p, int64_t unused) {
  plain(p, unused);
  fesetround(FE_UPWARD);
  return QC_OK;
}

/* Names a path after each shape, as a JIT compiler names its code. */
static const char* path_by_shape(const qc_kernel* self, const qc_problem* p) {
  (void)self;
  static char name[80];
  snprintf(name, sizeof name, "gemm_m%d_n%d_k%d", (int)rows_of(p), (int)channels_of(p),
           (int)depth_of(p));
  return name;
}

static const char* path_by_cpu(const qc_kernel* self, const qc_problem* p) {
  (void)self, (void)p;
  return says("CPU", "old") ? "scalar" : "avx2";
}

static const char* may_hang(const qc_kernel* self, const qc_problem* p) {
  (void)self, (void)p;
  if (says("ALSO", "select") && is_first_time("selected")) pause();
  return "fc";
}

typedef struct {
  const char* name;
  Behaviour* behaviour;
  int64_t number;
  Select* select;
} Entry;

static int32_t run(const qc_kernel* self, const qc_problem* p, void* state) {
  (void)state;
  const Entry* entry = self->context;
  return entry->behaviour(p, entry->number);
}

#define FC_TO(type)                                                                       \
  "op == fully_connected and input_type == u8 and weight_type == s8 and bias != f32 and " \
  "output_type == " type

const qc_kernel* qc_get_kernel(size_t index) {
  static Entry entries[] = {{"right/plain", plain},
                            {"right/path-by-shape", plain, 0, path_by_shape},
                            {"right/needs-threads", needs_threads},
                            {"right/needs-memory", needs_memory, 1500},
                            {"right/killed-once", killed_once},
                            {"lost/worker", kills_its_worker},
                            {"wrong/asks-too-much", needs_memory, 1 << 30},
                            {"tail/a", tail, 3},
                            {"tail/b", tail, 3},
                            {"tail/c", tail, 3},
                            {"tail/d", tail, 5},
                            {"wrong/two-bugs", two_bugs},
                            {"wrong/two-flaky-bugs", two_flaky_bugs},
                            {"wrong/twice", twice},
                            {"wrong/once", once},
                            {"rows/3", row_tile, 3},
                            {"rows/5", row_tile, 5},
                            {"rows/6", row_tile, 6},
                            {"rows/7", row_tile, 7},
                            {"rows/14", row_tile, 14},
                            {"channels/7", channel_tile, 7},
                            {"channels/13", channel_tile, 13},
                            {"channels/24", channel_tile, 24},
                            {"channels/32", channel_tile, 32},
                            {"wrong/by-data", by_data},
                            {"wrong/nan", gives_nan},
                            {"wrong/large-only", large_only, 1 << 20},
                            {"wrong/over-reads", over_reads},
                            {"wrong/overruns-scratch", overruns_scratch},
                            {"wrong/hangs", hangs, 0, may_hang},
                            {"wrong/dispatches", dispatches, 3, path_by_cpu},
                            {"wrong/dies-between-calls", dies_between_calls, 60},
                            {"wrong/rounding-mode", leaves_rounding_mode}};
  static qc_kernel kernels[sizeof entries / sizeof *entries];
  if (index >= sizeof entries / sizeof *entries) return NULL;
  kernels[index] =
      (qc_kernel){.struct_size = sizeof(qc_kernel),
                  .name = entries[index].name,
                  .version = "1.0",
                  .context = &entries[index],
                  .select = entries[index].select,
                  .run = run,
                  .domain = entries[index].behaviour == gives_nan ? FC_TO("f32") : FC_TO("u8")};
  return &kernels[index];
}
