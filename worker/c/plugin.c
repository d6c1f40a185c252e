#include "plugin.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

enum { MAX_KERNELS = 4096, MAX_ALIGNMENT = 4096, MAX_OVERREAD = 1 << 20 };

static const qc_kernel* kernels[MAX_KERNELS];
static size_t count;
static bool loaded;
static char reason[512];

size_t plugin_kernel_count(void) { return count; }

const qc_kernel* plugin_kernel(size_t index) { return kernels[index]; }

qc_kernel plugin_fields(size_t index) {
  qc_kernel fields = {0};
  const size_t size = kernels[index]->struct_size;
  memcpy(&fields, kernels[index], size < sizeof fields ? size : sizeof fields);
  return fields;
}

static const char* find_flaw(size_t index) {
  if (kernels[index]->struct_size < offsetof(qc_kernel, release) ||
      kernels[index]->struct_size > 4096) {
    return "struct_size must be sizeof(qc_kernel)";
  }
  const qc_kernel k = plugin_fields(index);
  if (k.name == NULL || k.name[0] == '\0') return "name is missing";
  if (k.unavailable == NULL && k.select == NULL) return "select is NULL";
  if (k.unavailable == NULL && k.run == NULL) return "run is NULL";
  if (k.rounding < 0 || k.rounding > QC_ROUND_FIXED_ANY) return "rounding is not a qc_rounding";
  if (k.saturation < 0 || k.saturation > QC_SATURATES_ANY_PAIR)
    return "saturation is not a qc_saturation";
  if (k.flags >= 2 * QC_RUNS_ONNX_MODELS) return "flags has a bit that this release does not know";
  if (k.overread_bytes < 0 || k.overread_bytes > MAX_OVERREAD)
    return "overread_bytes must be from 0 to 2^20";
  if (k.alignment < 0 || k.alignment > MAX_ALIGNMENT || (k.alignment & (k.alignment - 1)) != 0) {
    return "alignment must be 0 or a power of two up to 4096";
  }
  return NULL;
}

/* The class, byte order and machine in an ELF header; 0 for any other file. */
static uint32_t machine_of(const char* path) {
  unsigned char header[20] = {0};
  FILE* file = fopen(path, "rbe");
  if (file == NULL) return 0;
  const bool is_elf =
      fread(header, sizeof header, 1, file) == 1 && memcmp(header, "\177ELF", 4) == 0;
  fclose(file);
  return is_elf ? (uint32_t)header[4] << 24 | header[5] << 16 | header[18] << 8 | header[19] : 0;
}

/* dlopen() says of such a file that it does not exist. */
static bool is_for_another_cpu(const char* path) {
  const uint32_t own = machine_of("/proc/self/exe");
  return own != 0 && machine_of(path) != 0 && machine_of(path) != own;
}

bool plugin_is_loaded(void) { return loaded; }

const char* plugin_load(const char* path) {
  void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (library == NULL && is_for_another_cpu(path))
    return "it is built for another CPU; give --runner and --worker to run it on one";
  if (library == NULL) return dlerror();
  const qc_kernel* (*get_kernel)(size_t) = NULL;
  void* symbol = dlsym(library, "qc_get_kernel");
  if (symbol == NULL)
    return "it does not export qc_get_kernel; C++ must include kernel.h before it defines that";
  memcpy((void*)&get_kernel, (const void*)&symbol, sizeof symbol);
  for (count = 0; count < MAX_KERNELS; ++count) {
    kernels[count] = get_kernel(count);
    if (kernels[count] == NULL) break;
    const char* flaw = find_flaw(count);
    if (flaw == NULL) continue;
    snprintf(reason, sizeof reason, "kernel %zu: %s", count, flaw);
    return reason;
  }
  if (count == MAX_KERNELS) return "qc_get_kernel must return NULL past the last kernel";
  if (count == 0) return "qc_get_kernel(0) returned NULL, so it has no kernels";
  loaded = true;
  return NULL;
}
