/* Makes libc's own symbol table name our function in place of one of its own. Every later lookup
 * then finds ours, whatever the order in which it searches the libraries. */
#ifndef QUANTCHECK_REBIND_H
#define QUANTCHECK_REBIND_H

#include <stdint.h>

/* It changes each name that `original` has. It changes none if the system forbids that. */
void rebind(uintptr_t original, uintptr_t replacement);

#endif
