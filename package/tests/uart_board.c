/* A board that is reached through its serial port, for the test of board.h: the UART of mps2-an386.
 */
#include <quantcheck/board.h>

typedef struct {
  uint32_t data, state, control, interrupts, divider;
} Uart;
enum { SENDING = 1, HAS_RECEIVED = 2 };

static volatile Uart* const uart = (Uart*)0x40004000;
extern char statics_start[], statics_end[];

void qc_board_read(void* bytes, size_t size) {
  for (size_t i = 0; i < size; ++i) {
    while ((uart->state & HAS_RECEIVED) == 0) continue;
    ((uint8_t*)bytes)[i] = (uint8_t)uart->data;
  }
}

void qc_board_write(const void* bytes, size_t size) {
  for (size_t i = 0; i < size; ++i) {
    while ((uart->state & SENDING) != 0) continue;
    uart->data = ((const uint8_t*)bytes)[i];
  }
}

int main(void) {
  uart->divider = 16;
  uart->control = 3;
  /* qemu offers the first byte only after this register has been read. */
  (void)uart->data;
  qc_serve(&(qc_board){(void*)0x21000000, 512 << 10, statics_start,
                       (size_t)(statics_end - statics_start), 25000000});
}
