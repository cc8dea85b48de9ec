/* Arm's MPS2 board with the AN386 image. */
MEMORY {
    FLASH : ORIGIN = 0x00000000, LENGTH = 4M
    RAM : ORIGIN = 0x20000000, LENGTH = 4M
}

ENTRY(reset)

SECTIONS {
    .vectors : { KEEP(*(.vectors)) } > FLASH
    .text : { *(.text .text.*) } > FLASH
    .rodata : { *(.rodata .rodata.*) . = ALIGN(4); } > FLASH

    /* It comes first, so that an overflow leaves the memory instead of writing over statics. */
    .stack (NOLOAD) : { . += 64K; stack_top = .; } > RAM
    .data : ALIGN(4) { data_start = .; *(.data .data.*) . = ALIGN(4); data_end = .; } > RAM AT > FLASH
    data_image = LOADADDR(.data);
    .bss (NOLOAD) : ALIGN(4) { bss_start = .; *(.bss .bss.*) . = ALIGN(4); bss_end = .; } > RAM

    /DISCARD/ : { *(.ARM.exidx .ARM.exidx.*) }
}
