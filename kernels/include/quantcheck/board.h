/* This header lets the worker run on a Cortex-M with no operating system. See docs/cortex-m.md. */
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
  /* This is RAM that nothing else uses. The more there is, the larger the cases can be. */
  void* memory;
  size_t memory_size;
  /* This range is .data and .bss, which are restored to their starting contents after a processor
   * fault. It includes the worker's and the kernel's variables, and must not include any that an
   * interrupt-driven driver changes. */
  void* statics;
  size_t statics_size;
  uint32_t clock_hz; /* This is the processor's clock rate. */
} qc_board;

/* Answers quantcheck for ever. Call it from main(), in privileged mode. It takes over the MPU,
 * SysTick, the fault handlers, malloc() and standard output. */
void qc_serve(const qc_board* board);

#ifdef __cplusplus
}
#endif

#endif
