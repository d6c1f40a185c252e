#include "rebind.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __GLIBC__
/* This callback of dl_iterate_phdr() returns the protection of the segment that holds the address,
 * which ends the search. */
static int find_protection(struct dl_phdr_info* file, size_t size, void* address) {
  (void)size;
  for (const ElfW(Phdr)* part = file->dlpi_phdr; part < file->dlpi_phdr + file->dlpi_phnum;
       ++part) {
    if (part->p_type == PT_LOAD &&
        (uintptr_t)address - file->dlpi_addr - part->p_vaddr < part->p_memsz)
      return PROT_READ | ((part->p_flags & PF_W) != 0 ? PROT_WRITE : 0) |
             ((part->p_flags & PF_X) != 0 ? PROT_EXEC : 0);
  }
  return 0;
}

void rebind(uintptr_t original, uintptr_t replacement) {
  const void* function = (const void*)original; /* NOLINT(performance-no-int-to-ptr) */
  Dl_info found;
  ElfW(Sym)* symbol = NULL;
  /* A symbol that has been changed no longer matches, so the next search finds another alias. */
  while (dladdr1(function, &found, (void**)&symbol, RTLD_DL_SYMENT) != 0 &&
         found.dli_saddr == function) {
    char* page = (char*)&symbol->st_value - (uintptr_t)&symbol->st_value % (size_t)getpagesize();
    const int protection = dl_iterate_phdr(find_protection, symbol);
    if (protection == 0 || mprotect(page, 1, protection | PROT_WRITE) != 0) return;
    symbol->st_value += replacement - original;
    mprotect(page, 1, protection);
  }
}
#endif
