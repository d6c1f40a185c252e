/* The worker of `replay --debug`. The process that the user started has become this one, and
 * quantcheck goes on as its child. There is no supervisor, so nothing comes between the kernel and
 * a debugger or the terminal. */
#ifndef QUANTCHECK_ATTACHED_H
#define QUANTCHECK_ATTACHED_H

#include <sys/types.h>

/* Exits as `judge` does. */
_Noreturn void serve_attached(const char* plugin_path, int socket, pid_t judge);

#endif
