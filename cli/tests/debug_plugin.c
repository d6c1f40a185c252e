/* Kernels with bugs whose place a finding must name. A test finds each line by the comment that
 * ends it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "test_fc.h"

static volatile int spins = 1;

static const char* select_fc(const qc_kernel* self, const qc_problem* p) {
  (void)self;
  return is_plain_fc(p) ? "fc" : NULL;
}

static inline void store_tail(volatile uint8_t* end) { *end = 0; /* overruns */ }

/* Runs the instruction ud2 in a page that belongs to no file. */
static void run_generated_code(void) {
  void* page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANON, -1, 0);
  void (*code)(void) = NULL;
  memcpy(page, "\x0F\x0B", 2);
  memcpy((void*)&code, (const void*)&page, sizeof page);
  code();
}

static int32_t run_fc(const qc_kernel* self, const qc_problem* p, void* state) { /* errs */
  (void)state;
  const char* behaviour = self->name + strlen("debug/");
  const int64_t outputs = p->weights->shape[0];
  const int64_t rows = rows_of(p);
  uint8_t* y = p->output->data;
  if (strcmp(behaviour, "prints") == 0) printf("rows: %d\n", (int)rows);
  multiply_rows(p, 0, rows, p->weights->shape[1]);
  if (rows == 0 || outputs % 4 != 3 || getenv("DEBUG_PLUGIN_IS_FIXED") != NULL) return QC_OK;
  if (strcmp(behaviour, "overruns") == 0) store_tail(y + rows * outputs);
  if (strcmp(behaviour, "underruns") == 0) ((volatile uint8_t*)y)[-1] = 0; /* underruns */
  if (strcmp(behaviour, "changes-weights") == 0)
    ++*(volatile int8_t*)p->weights->data; /* changes-weights */
  if (strcmp(behaviour, "overruns-scratch") == 0) {
    volatile uint8_t* scratch = malloc((size_t)outputs);
    for (int64_t i = 0; i < outputs; ++i) scratch[i] = 1;
    scratch[outputs] = 1; /* overruns-scratch */
    free((void*)scratch);
  }
  if (strcmp(behaviour, "aborts") == 0) {
    printf("about to give up");
    abort(); /* aborts */
  }
  if (strcmp(behaviour, "exits") == 0) exit(0); /* exits */
  if (strcmp(behaviour, "hangs") == 0) {
    while (spins) continue; /* hangs */
  }
  if (strcmp(behaviour, "jit") == 0) run_generated_code();
  return strcmp(behaviour, "errs") == 0 ? QC_ERROR : QC_OK;
}

const qc_kernel* qc_get_kernel(size_t index) {
  static const char* const names[] = {
      "debug/overruns", "debug/underruns", "debug/changes-weights", "debug/overruns-scratch",
      "debug/aborts",   "debug/exits",     "debug/hangs",           "debug/errs",
      "debug/jit",      "debug/prints"};
  static qc_kernel kernels[sizeof names / sizeof *names];
  if (index >= sizeof names / sizeof *names) return NULL;
  kernels[index] = (qc_kernel){.struct_size = sizeof *kernels,
                               .name = names[index],
                               .select = select_fc,
                               .run = run_fc,
                               .version = "1.4.2"};
  return &kernels[index];
}
