/* Finds the part of a loaded program or library that holds an address. */
#pragma once

#include <link.h>
#include <stdint.h>

typedef struct {
  uintptr_t address;
  const ElfW(Phdr) * header; /* This is NULL if no file holds the address. */
  uintptr_t file_start;
  const char* file_name; /* The name is empty for the program itself. */
} Segment;

static inline int note_segment(struct dl_phdr_info* file, size_t size, void* data) {
  (void)size;
  Segment* found = data;
  for (int i = 0; i < file->dlpi_phnum; ++i) {
    const ElfW(Phdr)* part = &file->dlpi_phdr[i];
    if (part->p_type == PT_LOAD && found->address - file->dlpi_addr - part->p_vaddr < part->p_memsz)
      *found = (Segment){found->address, part, file->dlpi_addr, file->dlpi_name};
  }
  return found->header != NULL;
}

static inline Segment segment_at(uintptr_t address) {
  Segment found = {.address = address};
  dl_iterate_phdr(note_segment, &found);
  return found;
}
