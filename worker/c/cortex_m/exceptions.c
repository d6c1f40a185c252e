/* The fault handlers and the clock. The worker and the kernel run on the process stack, so that a
 * handler still has the main stack after they have overflowed theirs. The handlers have CMSIS's
 * names. */
#include "../buffers.h"
#include "core.h"

#define SYST_CSR SYSTEM_REGISTER(0xE000E010)
#define SYST_RVR SYSTEM_REGISTER(0xE000E014)
#define SYST_CVR SYSTEM_REGISTER(0xE000E018)
#define SHCSR SYSTEM_REGISTER(0xE000ED24)
#define CFSR SYSTEM_REGISTER(0xE000ED28)
#define HFSR SYSTEM_REGISTER(0xE000ED2C)
#define MMFAR SYSTEM_REGISTER(0xE000ED34)
#define FPCCR SYSTEM_REGISTER(0xE000EF34)

enum { TICKS_PER_SECOND = 50, SYSTICK = 15 };
enum { FRAME_PC = 6, FRAME_XPSR = 7, FRAME_WORDS = 8 };
/* These are bits of CFSR. The first says that MMFAR holds the address. The others say that a frame
 * could not be pushed, or that the stack is past its limit. */
enum { HAS_ADDRESS = 1 << 7, STACK_FAULTS = 1 << 4 | 1 << 5 | 1 << 12 | 1 << 13 | 1 << 20 };
/* These signal numbers are Linux's. */
enum { ILLEGAL = 4, ABORTED = 6, MISALIGNED = 7, ARITHMETIC = 8, BAD_ADDRESS = 11 };

static const struct {
  uint32_t bits;
  int32_t signal;
  const char* name;
} faults[] = {{STACK_FAULTS, BAD_ADDRESS, "a stack overflow"},
              {1 << 0 | 1 << 8 | 1 << 17, BAD_ADDRESS, "a jump to where there is no code"},
              {0xFF, BAD_ADDRESS, "a MemManage fault"},
              {0xFF00, BAD_ADDRESS, "a BusFault"},
              {1 << 24, MISALIGNED, "an unaligned access"},
              {1 << 25, ARITHMETIC, "a division by zero"},
              {1 << 16 | 1 << 19, ILLEGAL, "an instruction that this processor does not run"}};

static volatile uint32_t ticks;
/* The step that is under way times out at this tick. It is 0 between steps. */
static volatile uint32_t last_tick;
static uint32_t cycles_per_tick;
static uint32_t exception_return;
static uint32_t main_stack;
static uintptr_t stack_start;
static void (*resumed)(void);

void exceptions_start(uint32_t clock_hz) {
  cycles_per_tick = clock_hz / TICKS_PER_SECOND;
  __asm__ volatile("mrs %0, msp" : "=r"(main_stack));
  SHCSR |= 7 << 16; /* This enables MemManage, BusFault and UsageFault. */
  SYST_RVR = cycles_per_tick - 1;
  SYST_CVR = 0;
  SYST_CSR = 7; /* This starts SysTick and its interrupt, on the processor's clock. */
}

int64_t system_now_ns(void) {
  if (cycles_per_tick == 0) return 0;
  const int64_t tick_ns = 1000000000 / TICKS_PER_SECOND;
  for (;;) {
    const uint32_t whole = ticks;
    const uint32_t cycles = cycles_per_tick - SYST_CVR;
    if (whole == ticks) return whole * tick_ns + cycles * tick_ns / cycles_per_tick;
  }
}

void exceptions_set_deadline(int64_t deadline_ms) {
  last_tick = deadline_ms == 0 ? 0 : (uint32_t)(deadline_ms * TICKS_PER_SECOND / 1000) + 2;
}

static uint32_t exception_number(void) {
  uint32_t number = 0;
  __asm__ volatile("mrs %0, ipsr" : "=r"(number));
  return number;
}

/* A handler that does not return leaves its frames on the main stack, so this resets that stack. */
static void resume(void) {
  __asm__ volatile("msr msp, %0\n msr basepri, %1\n cpsie i" : : "r"(main_stack), "r"(0));
  resumed();
}

void exceptions_run_on(const Region* stack, void (*function)(void)) {
  uint32_t* frame = (uint32_t*)(stack->start + stack->capacity) - FRAME_WORDS;
  stack_start = (uintptr_t)stack->start;
  resumed = function;
  if (exception_number() == 0)
    __asm__ volatile("msr psp, %0\n msr control, %1\n isb\n bx %2"
                     :
                     : "r"(frame), "r"(2), "r"(resume));
  frame[FRAME_PC] = (uintptr_t)resume & ~1U;
  frame[FRAME_XPSR] = 1 << 24; /* This is the Thumb bit. */
#if defined(__ARM_FP) || defined(__ARM_FEATURE_MVE)
  FPCCR &= ~1U; /* The old frame's floating-point registers need not be saved any more. */
#endif
  /* This returns to thread mode on the process stack, from a frame with no floating-point
   * registers. */
  __asm__ volatile("msr psp, %0\n bx %1" : : "r"(frame), "r"(exception_return | 0x1C) : "memory");
  __builtin_unreachable();
}

static _Noreturn void abandon_after_fault(const uint32_t* frame) {
  uint32_t status = CFSR;
  const void* address = (const void*)MMFAR;
  CFSR = status;
  /* A frame that has jumped the guard may fault in any way. */
  if ((uintptr_t)frame < stack_start) status |= STACK_FAULTS;
  HFSR = HFSR;
  const bool has_frame = (status & STACK_FAULTS) == 0;
  const uintptr_t place = has_frame ? frame[FRAME_PC] : 0;
  if (has_frame && (status & HAS_ADDRESS) != 0) {
    if (buffers_find_owner(address, WIRE_UNKNOWN_ACCESS, &whereabouts) ||
        heap_find_guarded(address, &whereabouts)) {
      whereabouts.access = WIRE_UNKNOWN_ACCESS;
      abandon(whereabouts.reason, whereabouts.code, NULL, place);
    }
    whereabouts.is_null = (uintptr_t)address + 1 <= QC_NULL_GUARD_BYTES;
  }
  for (size_t i = 0; i < sizeof faults / sizeof *faults; ++i) {
    if ((status & faults[i].bits) != 0)
      abandon(WIRE_SIGNALLED, faults[i].signal, faults[i].name, place);
  }
  abandon(WIRE_SIGNALLED, ABORTED, "a HardFault", place);
}

__attribute__((used)) void on_exception(const uint32_t* frame, uint32_t way_back) {
  exception_return = way_back;
  if (exception_number() != SYSTICK) abandon_after_fault(frame);
  const bool is_in_thread = (way_back & 8) != 0;
  if (++ticks >= last_tick && last_tick != 0 && is_in_thread)
    abandon(WIRE_TIMED_OUT, 0, NULL, frame[FRAME_PC]);
}

__attribute__((naked)) void HardFault_Handler(void) {
  __asm__("mrs r0, psp\n mov r1, lr\n b on_exception");
}
void MemManage_Handler(void) __attribute__((alias("HardFault_Handler")));
void BusFault_Handler(void) __attribute__((alias("HardFault_Handler")));
void UsageFault_Handler(void) __attribute__((alias("HardFault_Handler")));
void SysTick_Handler(void) __attribute__((alias("HardFault_Handler")));
