/* Makes the worker library its own plugin, with the kernels that Python hands it. */
#include <quantcheck/kernel.h>

const qc_kernel* (*python_get_kernel)(size_t index);

const qc_kernel* qc_get_kernel(size_t index) { return python_get_kernel(index); }
