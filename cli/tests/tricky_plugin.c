/* Kernels whose verdict takes more than one call. Those named right/ have no bug. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "test_fc.h"

typedef int32_t Behaviour(const qc_problem* p);

static int32_t plain(const qc_problem* p) {
  multiply_rows(p, 0, rows_of(p), p->weights->shape[1]);
  return QC_OK;
}

static int32_t spoilt(const qc_problem* p) {
  plain(p);
  if (rows_of(p) > 0) *(uint8_t*)p->output->data ^= 0x80;
  return QC_OK;
}

static int32_t slow_start(const qc_problem* p) {
  if (access("warm", F_OK) != 0 && fclose(fopen("warm", "w")) == 0) sleep(6);
  return plain(p);
}

static int32_t large_arena(const qc_problem* p) {
  static volatile char* arena;
  if (arena == NULL) arena = malloc((size_t)3 << 30);
  if (arena == NULL) return QC_UNSUPPORTED;
  arena[0] = 1;
  return plain(p);
}

static int32_t shrinking_pool(const qc_problem* p) {
  static int32_t size;
  const int32_t before = size;
  size = p->threads;
  if (size < before) abort();
  return plain(p);
}

static int32_t stale_cache(const qc_problem* p) {
  static int has_seen_five;
  has_seen_five |= p->weights->shape[0] == 5;
  return has_seen_five && p->weights->shape[0] == 3 ? spoilt(p) : plain(p);
}

static int32_t late_deadlock(const qc_problem* p) {
  static int calls;
  if (++calls == 400) pause();
  return plain(p);
}

static void* die_soon(void* unused) {
  (void)unused;
  abort();
}

/* One of this kernel's threads crashes on the 200th call, possibly after the call has returned. */
static int32_t late_thread(const qc_problem* p) {
  static int calls;
  pthread_t other;
  const int32_t status = plain(p);
  if (++calls == 200 && pthread_create(&other, NULL, die_soon, NULL) != 0) return QC_ERROR;
  return status;
}

static int32_t leak(const qc_problem* p) {
  static int handles = 64;
  return handles-- > 0 ? plain(p) : QC_UNSUPPORTED;
}

static int32_t by_chance(const qc_problem* p) {
  uint8_t dice = 1;
  return getrandom(&dice, 1, 0) == 1 && dice < 8 ? spoilt(p) : plain(p);
}

static int32_t aligned_load(const qc_problem* p) {
  void* volatile block = malloc(p->weights->shape[1]);
  const uintptr_t address = (uintptr_t)block;
  free(block);
  if (address % 32 != 0) abort();
  return plain(p);
}

static int32_t slow_and_wrong(const qc_problem* p) {
  usleep(100000);
  return spoilt(p);
}

static int32_t hung_with_a_child(const qc_problem* p) {
  (void)p;
  const pid_t child = fork();
  FILE* list = child > 0 ? fopen("children", "a") : NULL;
  if (list != NULL && (fprintf(list, "%d\n", child) < 0 || fclose(list) != 0)) return QC_ERROR;
  for (;;) pause();
}

/* The environment variable TAIL says how this kernel fails. */
static int32_t tail(const qc_problem* p) {
  const char* mode = getenv("TAIL");
  if (p->weights->shape[1] % 8 != 3 || rows_of(p) == 0) return plain(p);
  if (mode == NULL) return spoilt(p);
  if (strcmp(mode, "crash") == 0) abort();
  static int refusals;
  if (strcmp(mode, "refuse-or-crash") == 0 && ++refusals % 5 == 0) abort();
  if (strstr(mode, "refuse") == mode) return QC_UNSUPPORTED;
  if (strcmp(mode, "overrun") == 0)
    ((volatile uint8_t*)p->output->data)[rows_of(p) * p->weights->shape[0]] = 0;
  if (strcmp(mode, "over-read") == 0)
    (void)((const volatile uint8_t*)p->inputs[0]->data)[rows_of(p) * p->weights->shape[1]];
  return plain(p);
}

static char* volatile shared;

/* This function is not inlined, so that both threads crash at one place. */
__attribute__((noinline)) static void multiply_half(const qc_problem* p, int64_t half) {
  static char scratch;
  shared = &scratch;
  multiply_rows(p, rows_of(p) * half / 2, rows_of(p) * (half + 1) / 2, p->weights->shape[1]);
  *shared = 1;
  shared = NULL;
}

static void* second_half(void* problem) {
  usleep(200);
  multiply_half(problem, 1);
  return NULL;
}

static int32_t race(const qc_problem* p) {
  pthread_t other;
  if (p->threads == 1 || pthread_create(&other, NULL, second_half, (void*)p) != 0) return plain(p);
  multiply_half(p, 0);
  pthread_join(other, NULL);
  return QC_OK;
}

static void* with_signals_blocked(void* problem) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, NULL);
  plain(problem);
  return NULL;
}

static int32_t deaf_thread(const qc_problem* p) {
  pthread_t other;
  if (pthread_create(&other, NULL, with_signals_blocked, (void*)p) != 0) return QC_UNSUPPORTED;
  pthread_join(other, NULL);
  return QC_OK;
}

typedef struct {
  const char* name;
  Behaviour* behaviour;
} Entry;

static const char* select_fc(const qc_kernel* self, const qc_problem* p) {
  static char long_name[100000];
  static int calls;
  if (strcmp(self->name, "wrong/select") == 0 && !is_plain_fc(p) && ++calls == 50) abort();
  if (!is_plain_fc(p)) return NULL;
  return getenv("LONG_PATH") != NULL ? memset(long_name, 'x', sizeof long_name - 1) : "fc";
}

static int32_t run(const qc_kernel* self, const qc_problem* p, void* state) {
  (void)state;
  return ((const Entry*)self->context)->behaviour(p);
}

const qc_kernel* qc_get_kernel(size_t index) {
  static Entry entries[] = {{"right/plain", plain},
                            {"right/slow-start", slow_start},
                            {"right/large-arena", large_arena},
                            {"right/deaf-thread", deaf_thread},
                            {"wrong/pool", shrinking_pool},
                            {"wrong/cache", stale_cache},
                            {"wrong/deadlock", late_deadlock},
                            {"wrong/leak", leak},
                            {"wrong/late-thread", late_thread},
                            {"wrong/select", plain},
                            {"wrong/chance", by_chance},
                            {"wrong/aligned-load", aligned_load},
                            {"wrong/slow", slow_and_wrong},
                            {"wrong/child", hung_with_a_child},
                            {"wrong/tail", tail},
                            {"wrong/race", race}};
  static qc_kernel kernels[sizeof entries / sizeof *entries];
  if (index >= sizeof entries / sizeof *entries) return NULL;
  kernels[index] = (qc_kernel){.struct_size = sizeof(qc_kernel),
                               .name = entries[index].name,
                               .context = &entries[index],
                               .select = select_fc,
                               .run = run};
  return &kernels[index];
}
