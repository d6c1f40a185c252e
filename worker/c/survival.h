/* Keeps a process alive through an overrun of a tensor, for a kernel that takes seconds to start.
 *
 * The first overrun is noted as usual. The page that it hit is then opened, and the kernel goes on
 * to the end of its call. Those pages belong to nothing else, so the process is not damaged. */
#ifndef QUANTCHECK_SURVIVAL_H
#define QUANTCHECK_SURVIVAL_H

#include <stdbool.h>

void survival_begin(void);
/* Closes the pages again. */
void survival_end(void);

/* For the signal handler. False if the process has to die: it is not to survive, or it has run on
 * too far. */
bool survival_open_page(void* address);

#endif
