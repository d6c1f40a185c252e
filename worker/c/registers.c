#include "registers.h"

#include <stddef.h>

#include "shadow.h"

/* A Mode is a group of bits in the floating-point control registers. The exception flags are in no
 * mode, since a kernel may change them. */
typedef struct {
  uint64_t mask;
  const char* name;
} Mode;

/* call_with_registers() loads three arguments and the function from the start of `words`, and the
 * callee-saved registers from the words that follow. After the call, it writes those registers
 * back. The last word receives any CPU state in which C code cannot run, and the assembly resets
 * that state at once. */
enum { FIRST_REGISTER = 4 };

#if defined(__x86_64__)
static const char* const names[] = {"rbx", "rbp", "r12", "r13", "r14", "r15"};
static const Mode modes[] = {{0x8000, "flush-to-zero in MXCSR"},
                             {0x0040, "denormals-are-zero in MXCSR"},
                             {0x6000, "the rounding mode in MXCSR"},
                             {0x1F80, "the exception masks in MXCSR"},
                             {UINT64_C(0x0F3F) << 32, "the x87 control word"}};

static uint64_t get_modes(void) {
  uint32_t sse = 0;
  uint16_t x87 = 0;
  __asm__ volatile("stmxcsr %0\n fnstcw %1" : "=m"(sse), "=m"(x87));
  return (uint64_t)x87 << 32 | sse;
}

static void set_modes(uint64_t value) {
  const uint32_t sse = (uint32_t)value;
  const uint16_t x87 = (uint16_t)(value >> 32);
  __asm__ volatile("ldmxcsr %0\n fldcw %1" : : "m"(sse), "m"(x87));
}

static uintptr_t initial_state(void) { return 0; }

static const char* find_bad_state(uintptr_t flags) {
  enum { DIRECTION_FLAG = 0x400, FXSAVE_BYTES = 512, X87_TAGS = 4 };
  _Alignas(16) unsigned char saved[FXSAVE_BYTES];
  __asm__ volatile("fxsave %0" : "=m"(saved));
  /* An MMX instruction marks every x87 register as full, and so breaks all later x87 code. */
  if (saved[X87_TAGS] != 0) __asm__ volatile("emms");
  if ((flags & DIRECTION_FLAG) != 0) return "the direction flag set";
  if (saved[X87_TAGS] == 0xFF) return "MMX state on, with no emms";
  return saved[X87_TAGS] != 0 ? "a value on the x87 stack" : NULL;
}

__attribute__((visibility("hidden"))) int32_t call_with_registers(uintptr_t* words);
__asm__(
    ".pushsection .text\n .globl call_with_registers\n .hidden call_with_registers\n"
    ".type call_with_registers, @function\n call_with_registers: .cfi_startproc\n"
    ".irp r, rbx, rbp, r12, r13, r14, r15, rdi\n"
    "  push %\\r\n .cfi_adjust_cfa_offset 8\n .cfi_rel_offset %\\r, 0\n"
    ".endr\n"
    ".irp r, rbx, rbp, r12, r13, r14, r15\n mov 32(%rdi), %\\r\n add $8, %rdi\n .endr\n"
    "mov (%rsp), %rax\n mov (%rax), %rdi\n mov 8(%rax), %rsi\n mov 16(%rax), %rdx\n"
    "call *24(%rax)\n"
    "mov (%rsp), %rdi\n"
    ".irp r, rbx, rbp, r12, r13, r14, r15\n mov %\\r, 32(%rdi)\n add $8, %rdi\n .endr\n"
    "pushfq\n .cfi_adjust_cfa_offset 8\n popq 32(%rdi)\n .cfi_adjust_cfa_offset -8\n cld\n"
    ".irp r, rdi, r15, r14, r13, r12, rbp, rbx\n"
    "  pop %\\r\n .cfi_adjust_cfa_offset -8\n .cfi_restore %\\r\n"
    ".endr\n"
    "ret\n .cfi_endproc\n .size call_with_registers, . - call_with_registers\n .popsection");

#elif defined(__aarch64__)
#include <sys/auxv.h>

static const char* const names[] = {"x19", "x20", "x21", "x22", "x23", "x24", "x25",
                                    "x26", "x27", "x28", "d8",  "d9",  "d10", "d11",
                                    "d12", "d13", "d14", "d15", "x29"};
static const Mode modes[] = {{0x01080000, "flush-to-zero in FPCR"},
                             {0x00C00000, "the rounding mode in FPCR"},
                             {UINT64_MAX, "a mode in FPCR"}};

static uint64_t get_modes(void) {
  uint64_t value = 0;
  __asm__ volatile("mrs %0, fpcr" : "=r"(value));
  return value;
}

static void set_modes(uint64_t value) { __asm__ volatile("msr fpcr, %0" : : "r"(value)); }

/* This is not 0 if the CPU has SME, without which reading SVCR is illegal. */
static uintptr_t initial_state(void) { return getauxval(AT_HWCAP2) & 1UL << 23; }

static const char* find_bad_state(uintptr_t svcr) {
  if ((svcr & 1) != 0) return "SME's streaming mode on";
  return (svcr & 2) != 0 ? "SME's ZA storage on" : NULL;
}

/* The frame keeps each of the caller's registers at the offset that it has in `words`. */
#define MOVE_REGISTERS(move, base)                                        \
  ".irp n, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28\n" move " x\\n, [" base \
  ", 8 * \\n - 120]\n"                                                    \
  ".endr\n .irp n, 8, 9, 10, 11, 12, 13, 14, 15\n" move " d\\n, [" base   \
  ", 8 * \\n + 48]\n .endr\n"

__attribute__((visibility("hidden"))) int32_t call_with_registers(uintptr_t* words);
/* clang-format off */
__asm__(
    ".pushsection .text\n .balign 4\n .globl call_with_registers\n .hidden call_with_registers\n"
    ".type call_with_registers, %function\n call_with_registers: .cfi_startproc\n"
    "stp x29, x30, [sp, -176]!\n .cfi_def_cfa_offset 176\n"
    ".cfi_offset x29, -176\n .cfi_offset x30, -168\n mov x29, sp\n str x0, [sp, 16]\n"
    MOVE_REGISTERS("str", "sp") MOVE_REGISTERS("ldr", "x0")
    "ldp x2, x3, [x0, 16]\n ldp x0, x1, [x0]\n blr x3\n ldr x1, [sp, 16]\n"
    MOVE_REGISTERS("str", "x1")
    /* x29 has to hold a real frame for unwinders, so its word gets only how far it has moved. */
    "ldp x2, x3, [x1, 176]\n mov x4, sp\n sub x4, x29, x4\n add x2, x2, x4\n"
    /* These are `mrs x3, svcr` and `smstop`, which an older assembler does not know. */
    "cbz x3, 1f\n mrs x3, s3_3_c4_c2_2\n cbz x3, 1f\n .inst 0xd503467f\n"
    "1: stp x2, x3, [x1, 176]\n"
    MOVE_REGISTERS("ldr", "sp")
    "ldp x29, x30, [sp], 176\n ret\n"
    ".cfi_endproc\n .size call_with_registers, . - call_with_registers\n .popsection");
/* clang-format on */

#elif defined(__arm__) && (defined(__thumb2__) || !defined(__thumb__))
#if defined(__ARM_FP) || defined(__ARM_FEATURE_MVE)
#define WITH_FPU(text) text
#define WITH_FPU_NAMES                                                                          \
  "d8", "d8", "d9", "d9", "d10", "d10", "d11", "d11", "d12", "d12", "d13", "d13", "d14", "d14", \
      "d15", "d15"
#else
#define WITH_FPU(text) ""
#define WITH_FPU_NAMES
#endif
static const char* const names[] = {"r4", "r5",  "r6",  "r7",          "r8",
                                    "r9", "r10", "r11", WITH_FPU_NAMES};
static const Mode modes[] = {{0x01080000, "flush-to-zero in FPSCR"},
                             {0x00C00000, "the rounding mode in FPSCR"},
                             {0x06379F00, "a mode in FPSCR"}};

static uint64_t get_modes(void) {
  uint32_t value = 0;
  __asm__ volatile(WITH_FPU("vmrs %0, fpscr") : "+r"(value));
  return value;
}

static void set_modes(uint64_t value) {
  __asm__ volatile(WITH_FPU("vmsr fpscr, %0") : : "r"((uint32_t)value));
}

static uintptr_t initial_state(void) { return 0; }

static const char* find_bad_state(uintptr_t unused) {
  (void)unused;
  return NULL;
}

/* clang-format off */
__attribute__((naked, noinline)) static int32_t call_with_registers(
    __attribute__((unused)) uintptr_t* words) {
  __asm__(
      "push {r4-r11, lr}\n" WITH_FPU("vpush {d8-d15}\n") "push {r0}\n"
      "add ip, r0, #16\n ldm ip!, {r4-r11}\n" WITH_FPU("vldm ip, {d8-d15}\n")
      "ldm r0, {r0-r3}\n blx r3\n"
      "pop {ip}\n add ip, ip, #16\n stm ip!, {r4-r11}\n" WITH_FPU("vstm ip, {d8-d15}\n")
      WITH_FPU("vpop {d8-d15}\n") "pop {r4-r11, pc}");
}
/* clang-format on */

#else
#define PLAIN_CALL
#endif

#ifdef PLAIN_CALL
bool registers_are_checked(void) { return false; }

int32_t registers_call(uintptr_t function, const void* first, const void* second, const void* third,
                       bool may_set_modes, Clobber* clobber) {
  (void)may_set_modes;
  clobber->name = NULL;
  return ((int32_t (*)(const void*, const void*, const void*))function)(first, second, third);
}
#else
enum { REGISTERS = sizeof names / sizeof *names, STATE = FIRST_REGISTER + REGISTERS };

/* No function would compute these patterns, or could follow them as pointers. */
static uintptr_t pattern_of(size_t index) {
  return (uintptr_t)(UINT64_C(0xC5A1D3B7F19E6B25) + index * UINT64_C(0x0101010100010101));
}

bool registers_are_checked(void) { return true; }

int32_t registers_call(uintptr_t function, const void* first, const void* second, const void* third,
                       bool may_set_modes, Clobber* clobber) {
  uintptr_t words[STATE + 1] = {(uintptr_t)first, (uintptr_t)second, (uintptr_t)third, function};
  for (size_t i = 0; i < REGISTERS; ++i) words[FIRST_REGISTER + i] = pattern_of(i);
  words[STATE] = initial_state();
  const uint64_t before = get_modes();
  shadow_mark_arguments(3);
  const int32_t status = call_with_registers(words);
  const uint64_t changed = may_set_modes ? 0 : get_modes() ^ before;
  *clobber = (Clobber){NULL, WIRE_SAVED_REGISTER};
  for (size_t i = sizeof modes / sizeof *modes; i-- > 0;) {
    if ((changed & modes[i].mask) != 0) *clobber = (Clobber){modes[i].name, WIRE_FLOAT_MODE};
  }
  if (clobber->name != NULL) set_modes(before);
  for (size_t i = REGISTERS; i-- > 0;) {
    if (words[FIRST_REGISTER + i] != pattern_of(i))
      *clobber = (Clobber){names[i], WIRE_SAVED_REGISTER};
  }
  /* A bad state takes precedence in the report, since entering streaming mode also clears d8 to
   * d15. */
  const char* bad_state = find_bad_state(words[STATE]);
  if (bad_state != NULL) *clobber = (Clobber){bad_state, WIRE_CPU_STATE};
  return status;
}
#endif
