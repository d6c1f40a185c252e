/* Loads a plugin that is a shared library. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "plugin.h"
#include "serve.h"

/* Returns the class, byte order and machine of an ELF file as one number, or 0 for any other
 * file. */
static uint32_t machine_of(const char* path) {
  unsigned char header[20] = {0};
  FILE* file = fopen(path, "rbe");
  if (file == NULL) return 0;
  const bool is_elf =
      fread(header, sizeof header, 1, file) == 1 && memcmp(header, "\177ELF", 4) == 0;
  fclose(file);
  return is_elf ? (uint32_t)header[4] << 24 | header[5] << 16 | header[18] << 8 | header[19] : 0;
}

/* dlopen() reports a library for another CPU as a file that does not exist. */
static bool is_for_another_cpu(const char* path) {
  const uint32_t own = machine_of("/proc/self/exe");
  return own != 0 && machine_of(path) != 0 && machine_of(path) != own;
}

const char* loader_load(const char* path) {
  void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (library == NULL && is_for_another_cpu(path))
    return "it is built for another CPU; give --runner and --worker to run it on one";
  if (library == NULL) return dlerror();
  const qc_kernel* (*get_kernel)(size_t) = NULL;
  void* symbol = dlsym(library, "qc_get_kernel");
  if (symbol == NULL)
    return "it does not export qc_get_kernel; C++ must include kernel.h before it defines that";
  memcpy((void*)&get_kernel, (const void*)&symbol, sizeof symbol);
  const char* flaw = plugin_adopt(get_kernel);
  stack_load_unwinder();
  return flaw;
}
