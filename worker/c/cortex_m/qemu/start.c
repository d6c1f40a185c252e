/* The code from reset to main(), on qemu's MPS2 and MPS3 machines. qemu has already loaded .data
 * and cleared .bss. */
#include <stdint.h>

#define CPACR (*(volatile uint32_t*)0xE000ED88)

typedef void (*Function)(void);
extern Function init_array_start[], init_array_end[];
void main_stack_top(void); /* The linker defines this address; it is no function. */
void HardFault_Handler(void), SysTick_Handler(void);
int main(void);

void Reset_Handler(void) {
  CPACR |= 0xF << 20; /* This enables the FPU, and with it Helium. */
  __asm__ volatile("dsb\n isb" : : : "memory");
  for (Function* function = init_array_start; function < init_array_end; ++function) (*function)();
  main();
}

__attribute__((section(".vectors"), used)) static const Function vectors[16] = {
    main_stack_top,    Reset_Handler,     HardFault_Handler, HardFault_Handler,
    HardFault_Handler, HardFault_Handler, HardFault_Handler, [15] = SysTick_Handler};
