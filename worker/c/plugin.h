/* Lists a plugin's kernels, and checks that what they declare is valid. */
#pragma once

#include <quantcheck/kernel.h>
#include <stdbool.h>

/* Returns NULL on success, and otherwise the reason why the plugin cannot be used. */
const char* plugin_adopt(const qc_kernel* (*get_kernel)(size_t));
bool plugin_is_loaded(void);

size_t plugin_kernel_count(void);

/* Returns the plugin's own struct, to pass as `self`. It is shorter than ours if the plugin was
 * built for an older release. */
const qc_kernel* plugin_kernel(size_t index);
/* Returns a copy to read fields from, with zeros in the fields that the plugin's struct lacks. */
qc_kernel plugin_fields(size_t index);
