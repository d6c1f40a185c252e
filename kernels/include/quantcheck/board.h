/* Running the worker on a Cortex-M with no operating system: docs/cortex-m.md. */
#ifndef QUANTCHECK_BOARD_H
#define QUANTCHECK_BOARD_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The board defines these two. Each returns once all the bytes have moved. */
void qc_board_read(void* bytes, size_t size);
void qc_board_write(const void* bytes, size_t size);

typedef struct qc_board {
  /* RAM that nothing else uses. The more there is, the larger the cases. */
  void* memory;
  size_t memory_size;
  /* .data and .bss, which are put back after a fault as they were at the start. They include the
   * worker's and the kernel's, and must not include what an interrupt-driven driver changes. */
  void* statics;
  size_t statics_size;
  uint32_t clock_hz; /* Of the processor. */
} qc_board;

/* Answers quantcheck for ever. Call it from main(), privileged. It takes over the MPU, SysTick, the
 * fault handlers, malloc() and standard output. */
void qc_serve(const qc_board* board);

#ifdef __cplusplus
}
#endif

#endif
