/* A board whose bytes go through qemu's standard input and output, by semihosting. */
#include <quantcheck/board.h>
#include <stdbool.h>

enum { SYS_OPEN = 1, SYS_WRITE = 5, SYS_READ = 6, SYS_EXIT = 0x18, APPLICATION_EXIT = 0x20026 };

#define CPUID (*(volatile uint32_t*)0xE000ED00)
enum { CORTEX_M7 = 0xC27 };

/* quantcheck looks for this text in the program's file, and then starts qemu by itself. */
__attribute__((section(".machine"), used)) static const char machine[] =
    "quantcheck runs this on qemu";

extern char statics_start[], statics_end[];

static uintptr_t input;
static uintptr_t output;

static uintptr_t call_host(uintptr_t operation, uintptr_t argument) {
  register uintptr_t r0 __asm__("r0") = operation;
  register uintptr_t r1 __asm__("r1") = argument;
  __asm__ volatile("bkpt 0xAB" : "+r"(r0) : "r"(r1) : "memory");
  return r0;
}

static uintptr_t call_with(uintptr_t operation, uintptr_t a, uintptr_t b, uintptr_t c) {
  const uintptr_t arguments[] = {a, b, c};
  return call_host(operation, (uintptr_t)arguments);
}

/* A transfer that moves no byte means that quantcheck has gone, so qemu exits. */
static void move(uintptr_t operation, uintptr_t file, uintptr_t address, size_t size) {
  while (size > 0) {
    const size_t left = call_with(operation, file, address, size);
    if (left >= size) call_host(SYS_EXIT, APPLICATION_EXIT);
    address += size - left;
    size = left;
  }
}

void qc_board_read(void* bytes, size_t size) { move(SYS_READ, input, (uintptr_t)bytes, size); }

void qc_board_write(const void* bytes, size_t size) {
  move(SYS_WRITE, output, (uintptr_t)bytes, size);
}

int main(void) {
  input = call_with(SYS_OPEN, (uintptr_t)":tt", 0, 3);
  output = call_with(SYS_OPEN, (uintptr_t)":tt", 4, 3);
  /* The boards of the Cortex-M3 and M4 have their large memory elsewhere than the others. */
  const bool is_m3_or_m4 = __ARM_ARCH < 8 && (CPUID >> 4 & 0xFFF) != CORTEX_M7;
  qc_serve(&(qc_board){is_m3_or_m4 ? (void*)0x21000000 : (void*)0x60000000, 16 << 20, statics_start,
                       (size_t)(statics_end - statics_start),
                       __ARM_ARCH < 8 ? 25000000 : 32000000});
}
