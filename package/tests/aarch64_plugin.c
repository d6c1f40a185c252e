/* Kernels in AArch64 assembly, each a right copy of a concat's only input with one bug after it. */
#include <quantcheck/kernel.h>
#include <string.h>

__attribute__((used, visibility("hidden"))) const char* copy(const qc_problem* p) {
  memcpy(p->output->data, p->inputs[0]->data, (size_t)p->output->shape[0]);
  return (const char*)p->output->data + p->output->shape[0];
}

/* `bug` starts 16 bytes into the kernel, with the end of the output in x0. */
#define KERNEL(label, bug)                                                                         \
  __attribute__((visibility("hidden"))) int32_t label(const qc_kernel*, const qc_problem*, void*); \
  __asm__(".text\n .arch armv8.2-a+sve+lse\n .balign 4\n" #label                                   \
          ":\n"                                                                                    \
          "str x30, [sp, -16]!\n mov x0, x1\n bl copy\n ldr x30, [sp], 16\n" bug                   \
          "\n mov w0, 0\n ret");

KERNEL(right, "nop")
KERNEL(x29, "mov x29, 5")
KERNEL(za, ".inst 0xd503457f /* smstart za */")
KERNEL(streaming, ".inst 0xd503437f /* smstart sm */")
KERNEL(read_ldrsb, "ldrsb x1, [x0]")
KERNEL(read_ldr_q, "ldr q0, [x0]")
KERNEL(read_ldp, "ldp x1, x2, [x0]")
KERNEL(read_ld1, "ld1 {v0.16b}, [x0]")
KERNEL(read_sve, "ldr z0, [x0]")
KERNEL(write_strb, "strb wzr, [x0]")
KERNEL(write_str_q, "str q0, [x0]")
KERNEL(write_stp, "stp q0, q1, [x0]")
KERNEL(write_st1, "st1 {v0.16b}, [x0]")
KERNEL(write_sve, "str z0, [x0]")
KERNEL(write_atomic, "ldaddb w1, w2, [x0]")

static const char* select_copy(const qc_kernel* self, const qc_problem* p) {
  (void)self;
  const qc_tensor* x = p->inputs[0];
  const qc_tensor* y = p->output;
  const int is_copy = p->op == QC_CONCAT && p->input_count == 1 && y->rank == 1 &&
                      y->shape[0] == 1 && y->dtype == QC_U8 && x->scale[0] == 1 &&
                      x->zero_point[0] == 0;
  return is_copy ? "copy" : NULL;
}

#define ENTRY(label) \
  {.struct_size = sizeof(qc_kernel), .name = #label, .run = label, .select = select_copy}

const qc_kernel* qc_get_kernel(size_t index) {
  static const qc_kernel all[] = {ENTRY(right),      ENTRY(x29),         ENTRY(za),
                                  ENTRY(streaming),  ENTRY(read_ldrsb),  ENTRY(read_ldr_q),
                                  ENTRY(read_ldp),   ENTRY(read_ld1),    ENTRY(read_sve),
                                  ENTRY(write_strb), ENTRY(write_str_q), ENTRY(write_stp),
                                  ENTRY(write_st1),  ENTRY(write_sve),   ENTRY(write_atomic)};
  return index < sizeof all / sizeof *all ? &all[index] : NULL;
}
