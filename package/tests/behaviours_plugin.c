/* Kernels with one behaviour each, for any target. Each is a right FC with one input and one
 * output. */
#include <assert.h>
#include <quantcheck/helpers.h>
#include <stdio.h>
#include <stdlib.h>

/* These are volatile, or the compiler would drop the accesses. */
static volatile char* volatile block;
static volatile int zero;

static void read_at(const void* data, ptrdiff_t offset) {
  (void)((const volatile char*)data)[offset];
}

static void change_float_mode(uint32_t x86_bits, uint32_t arm_bits) {
#if defined(__x86_64__)
  (void)arm_bits;
  __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() ^ x86_bits);
#elif defined(__aarch64__)
  uint64_t mode = x86_bits;
  __asm__ volatile("mrs %0, fpcr\n eor %0, %0, %1\n msr fpcr, %0"
                   : "=&r"(mode)
                   : "r"((uint64_t)arm_bits));
#else
  uint32_t mode = x86_bits;
  __asm__ volatile("vmrs %0, fpscr\n eor %0, %0, %1\n vmsr fpscr, %0"
                   : "=&r"(mode)
                   : "r"(arm_bits));
#endif
}

static int overflow_stack(const volatile char* outer) {
  const volatile char inner[64] = {outer[0]};
  return zero == 0 ? overflow_stack(inner) + inner[0] : 0;
}

static void has_none(const qc_problem* p) { (void)p; }
static void reads_past_input(const qc_problem* p) { read_at(p->inputs[0]->data, 1); }
static void reads_far_past_input(const qc_problem* p) { read_at(p->inputs[0]->data, 50000); }
static void reads_before_weights(const qc_problem* p) { read_at(p->weights->data, -1); }
static void reads_past_scales(const qc_problem* p) { read_at(p->weights->scale, 4); }
static void writes_past_output(const qc_problem* p) { ((volatile char*)p->output->data)[4] = 0; }
static void reads_null_bias(const qc_problem* p) { read_at(p->bias, 8); }
static void flushes_to_zero(const qc_problem* p) { (void)p, change_float_mode(0x8000, 1 << 24); }
static void rounds_upward(const qc_problem* p) { (void)p, change_float_mode(0x4000, 1 << 22); }
static void raises_inexact(const qc_problem* p) { (void)p, zero = (int)((float)(zero + 1) / 3); }
static void asserts(const qc_problem* p) { assert(p == NULL); }
static void traps(const qc_problem* p) { (void)p, __builtin_trap(); }
static void recurses(const qc_problem* p) { overflow_stack(p->inputs[0]->data); }

static void restores_its_mode(const qc_problem* p) {
  flushes_to_zero(p);
  flushes_to_zero(p);
}

static void reads_past_block(const qc_problem* p) {
  (void)p;
  block = malloc(64);
  (void)block[64];
}

static void writes_before_block(const qc_problem* p) {
  (void)p;
  block = malloc(64);
  block[-1] = 0;
}

static void writes_after_free(const qc_problem* p) {
  (void)p;
  block = malloc(64);
  free((void*)block);
  block[9] = 0; /* NOLINT(clang-analyzer-unix.Malloc) */
}

static void adds_uninitialized(const qc_problem* p) {
  block = malloc(sizeof(float));
  if (!(*(volatile float*)block * 0 == 0))
    ++*(int32_t*)p->output->data; /* NOLINT(clang-analyzer-*) */
  free((void*)block);
}

/* This function's frame is larger than the stack, and it touches only the far end. */
static void jumps_the_guard(const qc_problem* p) {
  volatile char scratch[36000];
  scratch[0] = *(const char*)p->inputs[0]->data;
  (void)scratch[0];
}

static void uses_its_heap(const qc_problem* p) {
  (void)p;
  block = realloc(calloc(3, 7), 100);
  block[99] = block[20];
  free((void*)block);
  block = aligned_alloc(64, 128);
  block[127] = 0;
  printf("aligned: %d\n", (uintptr_t)block % 64 == 0);
  free((void*)block);
}

static void hangs(const qc_problem* p) {
  while (p != NULL && zero == 0) continue;
}

static void aborts_on_tenth_call(const qc_problem* p) {
  static int calls;
  if (p != NULL && ++calls == 10) abort();
}

static const struct {
  const char* name;
  void (*behaviour)(const qc_problem*);
  uint32_t flags;
  int32_t slack;
} behaviours[] = {{"right/plain", has_none},
                  {"right/uses-its-heap", uses_its_heap},
                  {"right/restores-its-mode", restores_its_mode},
                  {"right/raises-inexact", raises_inexact},
                  {"right/documents-its-mode", flushes_to_zero, QC_SETS_FLOAT_MODES},
                  {"right/declares-input", reads_past_input, 0, 1},
                  {"right/declares-weights", reads_before_weights, 0, 1},
                  {"right/declares-scales", reads_past_scales, 0, 1},
                  {"wrong/reads-past-input", reads_past_input},
                  {"wrong/reads-far-past-input", reads_far_past_input},
                  {"wrong/reads-before-weights", reads_before_weights},
                  {"wrong/reads-past-scales", reads_past_scales},
                  {"wrong/writes-past-output", writes_past_output, 0, 1},
                  {"wrong/reads-null-bias", reads_null_bias},
                  {"wrong/reads-past-block", reads_past_block},
                  {"wrong/writes-before-block", writes_before_block},
                  {"wrong/writes-after-free", writes_after_free},
                  {"wrong/adds-uninitialized", adds_uninitialized},
                  {"wrong/jumps-the-guard", jumps_the_guard},
                  {"wrong/flushes-to-zero", flushes_to_zero},
                  {"wrong/rounds-upward", rounds_upward},
                  {"wrong/clobbers", has_none},
                  {"wrong/asserts", asserts},
                  {"wrong/traps", traps},
                  {"wrong/recurses", recurses},
                  {"wrong/hangs", hangs},
                  {"later/aborts", aborts_on_tenth_call}};
static qc_kernel kernels[sizeof behaviours / sizeof *behaviours];

static int32_t run(const qc_kernel* self, const qc_problem* p, void* state) {
  (void)state;
  const int32_t x = *(const uint8_t*)p->inputs[0]->data - p->inputs[0]->zero_point[0];
  const int32_t w = *(const int8_t*)p->weights->data - qc_weight_zero_point(p, 0);
  *(int32_t*)p->output->data = x * w;
  behaviours[self - kernels].behaviour(p);
  return QC_OK;
}

/* This acts like assembly that has forgotten to save a register. */
static void release_and_clobber(const qc_kernel* self, void* state) {
  (void)self, (void)state;
#if defined(__x86_64__)
  __asm__ volatile("xor %r13d, %r13d");
#elif defined(__aarch64__)
  __asm__ volatile("movi d9, 0");
#else
  __asm__ volatile("vmov d9, r0, r0");
#endif
}

const qc_kernel* qc_get_kernel(size_t index) {
  if (index >= sizeof kernels / sizeof *kernels) return NULL;
  const int32_t slack = behaviours[index].slack;
  kernels[index] = (qc_kernel){
      .struct_size = sizeof(qc_kernel),
      .name = behaviours[index].name,
      .flags = behaviours[index].flags,
      .run = run,
      .release = strcmp(behaviours[index].name, "wrong/clobbers") == 0 ? release_and_clobber : NULL,
      .domain =
          "op == fully_connected and rows == 1 and depth == 1 and output_channels == 1 and "
          "input_type == u8 and weight_type == s8 and output_type == s32 and bias == none and "
          "clamp == none",
      .overread = {.inputs = slack, .scales = slack, .output = slack},
      .underread = {.weights = slack}};
  return &kernels[index];
}
