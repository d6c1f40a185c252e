/* A plugin's kernels, and the check of what they declare. */
#ifndef QUANTCHECK_PLUGIN_H
#define QUANTCHECK_PLUGIN_H

#include <quantcheck/kernel.h>
#include <stdbool.h>

/* NULL on success, and otherwise why the plugin cannot be used. */
const char* plugin_adopt(const qc_kernel* (*get_kernel)(size_t));
bool plugin_is_loaded(void);

size_t plugin_kernel_count(void);

/* The plugin's own struct, to pass as `self`. It may be shorter than ours. */
const qc_kernel* plugin_kernel(size_t index);
/* A copy to read fields from, with zeros for those that the plugin's struct lacks. */
qc_kernel plugin_fields(size_t index);

#endif
