/* A plugin as it is built for fuzzing, with bugs that random cases alone do not find. */
#include <quantcheck/kernel.h>
#include <stdlib.h>
#include <string.h>

static const char* select_fc(const qc_kernel* self, const qc_problem* p) {
  (void)self;
  const int plain = p->op == QC_FULLY_CONNECTED && p->bias == NULL && p->inputs[0]->rank == 2 &&
                    p->inputs[0]->dtype == QC_U8 && p->weights->dtype == QC_S8 &&
                    p->weights->qparam_count == 1 && p->output->dtype == QC_S32 &&
                    p->output->qparam_count == 0 && p->output_min == INT32_MIN &&
                    p->output_max == INT32_MAX;
  return plain ? "fc" : NULL;
}

/* Six bytes must match, which happens in one random case of 2^48. */
static int meets_chain(const uint8_t* x, const int8_t* w, int64_t depth) {
  static volatile int links;
  if (depth < 7 || x[0] != 0x51) return 0;
  ++links;
  if (w[2] != -77) return 0;
  ++links;
  if (x[5] != 0xC3) return 0;
  ++links;
  if (w[depth - 1] != 42) return 0;
  ++links;
  uint16_t word = 0;
  memcpy(&word, x + 2, sizeof word);
  return word == 0xBE17;
}

static int32_t run_fc(const qc_kernel* self, const qc_problem* p, void* state) {
  (void)state;
  const char* bug = self->context;
  const uint8_t* x = p->inputs[0]->data;
  const int8_t* w = p->weights->data;
  const int64_t rows = p->inputs[0]->shape[0];
  const int64_t outputs = p->weights->shape[0];
  const int64_t depth = p->weights->shape[1];
  /* The spare byte hides an overrun of the kernel's own heap from all but ASan. */
  uint8_t* copy = malloc(depth + (*bug == 'h' && depth % 8 == 5 ? 0 : 1));
  if (copy == NULL) return QC_ERROR;
  for (int64_t row = 0; row < rows; ++row) {
    memcpy(copy, x + row * depth, depth);
    ((volatile uint8_t*)copy)[depth] = 0;
    for (int64_t c = 0; c < outputs; ++c) {
      int32_t sum = *bug == 'c' && row == 0 && c == 0 && meets_chain(x, w, depth);
      for (int64_t k = 0; k < depth; ++k)
        sum += (copy[k] - p->inputs[0]->zero_point[0]) *
               (w[c * depth + k] - p->weights->zero_point[0]);
      ((int32_t*)p->output->data)[row * outputs + c] = sum;
    }
  }
  free(copy);
  return QC_OK;
}

const qc_kernel* qc_get_kernel(size_t index) {
  static const char* const names[] = {"fuzz/right", "fuzz/chain", "fuzz/heap-overrun"};
  static qc_kernel kernels[sizeof names / sizeof *names];
  if (index >= sizeof names / sizeof *names) return NULL;
  kernels[index] = (qc_kernel){.struct_size = sizeof(qc_kernel),
                               .name = names[index],
                               .context = strchr(names[index], '/') + 1,
                               .select = select_fc,
                               .run = run_fc};
  return &kernels[index];
}
