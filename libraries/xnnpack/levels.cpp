#include "libraries/xnnpack/levels.h"

#include <cpuinfo.h>
#include <dlfcn.h>

#include "libraries/xnnpack/operator.h"

namespace quantcheck::kernels::xnnpack {
namespace {

// clear_flags_above() is a template, so that it can skip a flag that this cpuinfo lacks. XNNPACK
// cannot use such a flag either.
#define KEEP_FLAG(name, condition) \
  if constexpr (requires { flags.name; }) flags.name = flags.name && (condition)

void clear_flags_above([[maybe_unused]] auto& flags, [[maybe_unused]] const std::string& level) {
#if defined(__x86_64__)
  const bool has_avx512 = level.starts_with("avx512");
  KEEP_FLAG(ssse3, level != "sse2");
  KEEP_FLAG(sse4_1, level != "sse2" && level != "ssse3");
  KEEP_FLAG(avx, level.starts_with("avx"));
  KEEP_FLAG(avx2, level.starts_with("avx2") || has_avx512);
  KEEP_FLAG(fma3, flags.avx2);
  KEEP_FLAG(f16c, flags.avx2);
  KEEP_FLAG(avx512f, has_avx512);
  KEEP_FLAG(avxvnni, level == "avx2-vnni");
  KEEP_FLAG(avx512vnni, level == "avx512-vnni");
  KEEP_FLAG(xop, false);
  KEEP_FLAG(avx_vnni_int8, false);
  KEEP_FLAG(amx_int8, false);
#elif defined(__aarch64__)
  KEEP_FLAG(dot, level != "neon");
  KEEP_FLAG(i8mm, level == "neon-i8mm");
  KEEP_FLAG(sve, false);
  KEEP_FLAG(sve2, false);
  KEEP_FLAG(sme, false);
  KEEP_FLAG(sme2, false);
#endif
}

// False if the library was linked with a hidden copy of cpuinfo, whose flags we cannot reach.
bool shares_our_cpuinfo() {
  Dl_info info{};
  if (dladdr(reinterpret_cast<void*>(xnn_initialize), &info) == 0) return false;
  void* library = dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  return library != nullptr && dlsym(library, "cpuinfo_isa") != nullptr;
}

}  // namespace

std::vector<std::string> levels() {
#if defined(__x86_64__)
  std::vector<std::string> all{"sse2", "ssse3", "sse41", "avx", "avx2", "avx512"};
  if (kIsCurrent) all.insert(all.end(), {"avx2-vnni", "avx512-vnni"});
#elif defined(__aarch64__)
  std::vector<std::string> all{"neon", "neon-dot"};
  if (kIsCurrent) all.emplace_back("neon-i8mm");
#else
  std::vector<std::string> all{"native"};
#endif
  return all;
}

std::string why_unavailable(const std::string& level) {
  if (level == "native") return "";
  if (!cpuinfo_initialize()) return "cpuinfo, which XNNPACK needs, cannot read /sys or /proc here";
  if (!shares_our_cpuinfo())
    return "this XNNPACK hides its cpuinfo, so it cannot be capped; build it with "
           "-DBUILD_SHARED_LIBS=ON";
  return missing_isa(level);
}

void initialize_at(const std::string& level) {
  static const xnn_status status = [&] {
    cpuinfo_initialize();
    clear_flags_above(cpuinfo_isa, level);
    return xnn_initialize(nullptr);
  }();
  check(status, "xnn_initialize");
}

}  // namespace quantcheck::kernels::xnnpack
