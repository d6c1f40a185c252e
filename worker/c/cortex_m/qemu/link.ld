/* This uses only memory that mps2-an385, an386, an500 and mps3-an547 all have. */
MEMORY {
  code (rx) : ORIGIN = 0x00000000, LENGTH = 512K
  data (rw) : ORIGIN = 0x20000000, LENGTH = 512K
}
ENTRY(Reset_Handler)

SECTIONS {
  .text : {
    KEEP(*(.vectors))
    KEEP(*(.machine))
    . = 4096; /* QC_NULL_GUARD_BYTES */
    *(.text* .rodata* .ARM.extab*)
  } > code
  .init_array : ALIGN(4) {
    init_array_start = .;
    KEEP(*(SORT(.init_array.*) .init_array))
    init_array_end = .;
  } > code
  .ARM.exidx : { *(.ARM.exidx*) } > code
  .data : { statics_start = .; *(.data*) } > data
  .bss : { *(.bss* COMMON) statics_end = .; . += 4096; /* Room for the main stack. */ } > data
  main_stack_top = ORIGIN(data) + LENGTH(data);
}
