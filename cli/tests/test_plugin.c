/* A user's plugin in plain C, with the misbehaviour that a harness has to survive. */
#include <quantcheck/kernel.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "test_fc.h"

static void* volatile eaten;

static const char* select_fc(const qc_kernel* self, const qc_problem* p) {
  if (strcmp(self->name, "test/takes-nothing") == 0 || !is_plain_fc(p)) return NULL;
  if (strcmp(self->name, "test/select-aborts") == 0 && p->weights->shape[0] == 5) abort();
  return "fc";
}

static int32_t run_fc(const qc_kernel* self, const qc_problem* p, void* state) {
  static int calls = 0;
  (void)state;
  const char* behaviour = self->name + strlen("test/");
  const qc_tensor* x = p->inputs[0];
  const qc_tensor* w = p->weights;
  const int64_t outputs = w->shape[0];
  const int64_t depth = w->shape[1];
  const int64_t rows = rows_of(p);

  if (strcmp(behaviour, "refuses") == 0 && rows > 0) return QC_UNSUPPORTED;
  if (getenv("TEST_PLUGIN_REFUSES") != NULL && rows > 0) return QC_UNSUPPORTED;
  if (getenv("TEST_PLUGIN_ERRS") != NULL) return QC_ERROR;
  if (strcmp(behaviour, "deadlocks") == 0 && ++calls > 80) pause();
  if (strcmp(behaviour, "reads-past-scale") == 0 && ((const volatile float*)x->scale)[1] == 0)
    return QC_ERROR;
  if (strcmp(behaviour, "chatty") == 0 &&
      (puts("noise") < 0 || fflush(stdout) != 0 || getchar() != EOF))
    return QC_ERROR;
  if (strcmp(behaviour, "exits") == 0 && outputs % 4 == 3) exit(0);
  if (strcmp(behaviour, "hangs") == 0 && outputs > 6) pause();
  /* NOLINTNEXTLINE(bugprone-infinite-loop): the supervisor ends it. */
  while (strcmp(behaviour, "eats-memory") == 0 && outputs > 1)
    eaten = memset(malloc(1 << 26), 1, 1 << 26);
  if (strcmp(behaviour, "wears-out") == 0 && ++calls > 300) abort();
  const int64_t summed = (strcmp(behaviour, "drops-tail") == 0 || *behaviour == '<') && depth > 4
                             ? depth / 4 * 4
                             : depth;
  multiply_rows(p, 0, rows, summed);
  return QC_OK;
}

const qc_kernel* qc_get_kernel(size_t index) {
  static const char* const names[] = {
      "test/right",     "test/drops-tail", "test/chatty",           "test/exits",
      "test/hangs",     "test/refuses",    "test/takes-nothing",    "test/select-aborts",
      "test/wears-out", "test/deadlocks",  "test/reads-past-scale", "test/eats-memory",
      "test/<b>&\"'",   "test/absent",     "test/short-struct"};
  static qc_kernel kernels[sizeof names / sizeof *names];
  if (index >= sizeof names / sizeof *names) return NULL;
  qc_kernel* kernel = &kernels[index];
  *kernel = (qc_kernel){.struct_size = sizeof *kernel,
                        .name = names[index],
                        .rounding = QC_ROUND_F32_HALF_EVEN,
                        .select = select_fc,
                        .run = run_fc};
  if (index >= 13) kernel->unavailable = "no such device";
  /* This kernel's struct ends before the optional text, and the bytes after it must not be read. */
  if (index == 14) kernel->struct_size = offsetof(qc_kernel, version);
  if (getenv("TEST_PLUGIN_BAD_STRUCT") != NULL) kernel->struct_size = 0;
  return kernel;
}
