/* Keeps a process alive through an overrun of a tensor, for a kernel that takes seconds to start.
 *
 * The first overrun is noted as usual. The page that it hit is then opened, and the kernel goes on
 * to the end of its call. Those pages belong to nothing else, so the process is not damaged. */
#pragma once

#include <stdbool.h>

void survival_begin(void);
/* Closes the pages again. */
void survival_end(void);

/* The signal handler calls this. It returns false if the process has to die, because survival is
 * off or the kernel has overrun too many pages. */
bool survival_open_page(void* address);
