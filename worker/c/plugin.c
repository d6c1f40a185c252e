#include "plugin.h"

#include <stdio.h>
#include <string.h>

#include "system.h"

enum { MAX_ALIGNMENT = 4096, MAX_SLACK = 1 << 20 };

static const qc_kernel* kernels[MOST_KERNELS];
static size_t count;
static bool loaded;
static char reason[512];

size_t plugin_kernel_count(void) { return count; }

const qc_kernel* plugin_kernel(size_t index) { return kernels[index]; }

qc_kernel plugin_fields(size_t index) {
  qc_kernel fields = {0};
  const size_t size = kernels[index]->struct_size;
  memcpy(&fields, kernels[index], at_most(size, sizeof fields));
  return fields;
}

static bool is_valid_slack(const qc_slack* slack) {
  uint32_t parts[WIRE_BUFFERS];
  memcpy(parts, slack, sizeof parts);
  for (int i = 0; i < WIRE_BUFFERS; ++i) {
    if (parts[i] > MAX_SLACK) return false;
  }
  return true;
}

static const char* find_flaw(size_t index) {
  if (kernels[index]->struct_size < offsetof(qc_kernel, release) ||
      kernels[index]->struct_size > 4096) {
    return "struct_size must be sizeof(qc_kernel)";
  }
  const qc_kernel k = plugin_fields(index);
  if (k.name == NULL || k.name[0] == '\0') return "name is missing";
  if (k.unavailable == NULL && k.select == NULL && (k.domain == NULL || k.domain[0] == '\0'))
    return "select is NULL, and there is no domain";
  if (k.unavailable == NULL && k.run == NULL) return "run is NULL";
  if (k.rounding < 0 || k.rounding > QC_ROUND_FIXED_ANY) return "rounding is not a qc_rounding";
  if (k.saturation < 0 || k.saturation > QC_SATURATES_ANY_PAIR)
    return "saturation is not a qc_saturation";
  if (k.flags >= 2 * QC_SLOW_CALLS) return "flags has a bit that this release does not know";
  if (k.overread_bytes < 0 || k.overread_bytes > MAX_SLACK)
    return "overread_bytes must be from 0 to 2^20";
  if (!is_valid_slack(&k.overread) || !is_valid_slack(&k.underread))
    return "each part of overread and underread must be from 0 to 2^20";
  if (k.alignment < 0 || k.alignment > MAX_ALIGNMENT || (k.alignment & (k.alignment - 1)) != 0) {
    return "alignment must be 0 or a power of two up to 4096";
  }
  return NULL;
}

bool plugin_is_loaded(void) { return loaded; }

const char* plugin_adopt(const qc_kernel* (*get_kernel)(size_t)) {
  for (count = 0; count < MOST_KERNELS; ++count) {
    kernels[count] = get_kernel(count);
    if (kernels[count] == NULL) break;
    const char* flaw = find_flaw(count);
    if (flaw == NULL) continue;
    snprintf(reason, sizeof reason, "kernel %d: %s", (int)count, flaw);
    return reason;
  }
  if (count == MOST_KERNELS) return "qc_get_kernel must return NULL past the last kernel";
  if (count == 0) return "qc_get_kernel(0) returned NULL, so it has no kernels";
  loaded = true;
  return NULL;
}
