/* Built against the kernel.h of 98a26f0. It takes whatever it is asked. */
#include <quantcheck/kernel.h>

static const char* take_any(const qc_kernel* self, const qc_problem* problem) {
  (void)self, (void)problem;
  return "any";
}

static int32_t refuse(const qc_kernel* self, const qc_problem* problem, void* state) {
  (void)self, (void)problem, (void)state;
  return QC_UNSUPPORTED;
}

const qc_kernel* qc_get_kernel(size_t index) {
  /* What follows the struct must not be read as its newer fields. */
  static struct {
    qc_kernel kernel;
    unsigned char after[256];
  } old = {{.struct_size = sizeof(qc_kernel), .name = "old/any", .select = take_any, .run = refuse},
           {0}};
  for (size_t i = 0; i < sizeof old.after; ++i) old.after[i] = 0xFF;
  return index == 0 ? &old.kernel : NULL;
}
