#include "survival.h"

#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "buffers.h"

enum { MOST_PAGES = 1024 };

static atomic_bool is_on;
static char* pages[MOST_PAGES];
static atomic_size_t page_count;

void survival_begin(void) { is_on = true; }

void survival_end(void) {
  is_on = false;
  for (size_t i = at_most(atomic_exchange(&page_count, 0), MOST_PAGES); i-- > 0;) {
    bool is_of_an_input = false;
    for (enum wire_buffer role = WIRE_INPUT; role < WIRE_RESULT; ++role)
      is_of_an_input |= buffers_hold(role, pages[i]);
    mprotect(pages[i], 1, is_of_an_input ? PROT_READ : PROT_NONE);
  }
}

bool survival_open_page(void* address) {
  const size_t index = is_on ? page_count++ : MOST_PAGES;
  if (index >= MOST_PAGES) return false;
  pages[index] = (char*)address - (uintptr_t)address % (size_t)getpagesize();
  return mprotect(pages[index], 1, PROT_READ | PROT_WRITE) == 0;
}
