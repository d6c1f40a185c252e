/* Makes libc's own symbol table name our function in place of one of its own. Every later lookup
 * then finds ours, whatever the order in which it searches the libraries. */
#pragma once

#include <stdint.h>

/* Changes every symbol whose value is `original`. It changes none if the system forbids writing to
 * the symbol table. */
void rebind(uintptr_t original, uintptr_t replacement);
