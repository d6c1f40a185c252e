/* This is the example of docs/formats.md. It tests one of ggml's dot products. */
#include <quantcheck/encodings.h>

void ggml_cpu_init(void);
void ggml_vec_dot_q4_K_q8_K(int, float*, size_t, const void*, size_t, const void*, size_t, int);

static int32_t run(const qc_kernel* self, const qc_problem* problem, void* state) {
  (void)self, (void)state;
  ggml_cpu_init();
  return qc_run_ggml_dot(problem, ggml_vec_dot_q4_K_q8_K);
}

const qc_kernel* qc_get_kernel(size_t index) {
  static const qc_kernel kernel = {.struct_size = sizeof kernel,
                                   .name = "mine/q4_K",
                                   .run = run,
                                   .domain = "op == fully_connected",
                                   .formats = {.encodings = "q4_K"}};
  return index == 0 ? &kernel : NULL;
}
