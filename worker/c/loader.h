/* Loading a plugin that is a shared library. */
#ifndef QUANTCHECK_LOADER_H
#define QUANTCHECK_LOADER_H

/* NULL on success, and otherwise why the plugin cannot be used. */
const char* loader_load(const char* path);

#endif
