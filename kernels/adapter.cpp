#include "kernels/adapter.h"

#include <sys/auxv.h>

#include <deque>
#include <map>

namespace quantcheck::kernels {
namespace {

struct Entry {
  Kernel kernel;
  qc_kernel interface{};
  std::string path;
  std::string last_error;
};

Entry& entry_of(const qc_kernel* self) { return *static_cast<Entry*>(self->context); }

template <class Action>
int32_t guarded(const qc_kernel* self, const Action& action) {
  try {
    action();
    return QC_OK;
  } catch (const Unsupported& refusal) {
    entry_of(self).last_error = refusal.what();
    return QC_UNSUPPORTED;
  } catch (const std::exception& error) {
    entry_of(self).last_error = error.what();
    return QC_ERROR;
  }
}

void connect(Entry& entry) {
  const Kernel& kernel = entry.kernel;
  qc_kernel& c = entry.interface;
  c.struct_size = sizeof(qc_kernel);
  c.name = kernel.name.c_str();
  c.rounding = kernel.rounding;
  c.saturation = kernel.saturation;
  c.flags = kernel.flags;
  c.overread_bytes = kernel.overread_bytes;
  c.alignment = kernel.alignment;
  c.domain = kernel.domain.c_str();
  c.overread = kernel.overread;
  c.formats = kernel.formats;
  c.accuracy = kernel.accuracy.c_str();
  c.context = &entry;
  c.version = kernel.version.c_str();
  c.isa = kernel.isa.c_str();
  c.unavailable = kernel.unavailable.empty() ? nullptr : kernel.unavailable.c_str();
  c.select = [](const qc_kernel* self, const qc_problem* problem) -> const char* {
    std::string& path = entry_of(self).path;
    path = entry_of(self).kernel.select(*problem);
    return path.empty() ? nullptr : path.c_str();
  };
  c.prepare = [](const qc_kernel* self, const qc_problem* problem, void** state) {
    return guarded(self, [&] { *state = new Run(entry_of(self).kernel.prepare(*problem)); });
  };
  c.run = [](const qc_kernel* self, const qc_problem* problem, void* state) {
    return guarded(self, [&] { (*static_cast<Run*>(state))(*problem); });
  };
  c.release = [](const qc_kernel*, void* state) { delete static_cast<Run*>(state); };
  c.last_error = [](const qc_kernel* self) { return entry_of(self).last_error.c_str(); };
}

}  // namespace

std::string any_operator_of(std::string_view names) {
  std::string domain = "(op == ";
  for (const char letter : names) domain += letter == ' ' ? " or op == " : std::string(1, letter);
  return domain + ")";
}

std::string limit_of(std::string_view operators, const std::string& condition) {
  return " and (not " + any_operator_of(operators) + " or (" + condition + "))";
}

std::string missing_isa(std::string_view isa) {
#ifdef __x86_64__
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  const bool avx512 = __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512vl");
  const std::map<std::string_view, bool> present{
      {"sse2", true},
      {"ssse3", __builtin_cpu_supports("ssse3") != 0},
      {"sse41", __builtin_cpu_supports("sse4.1") != 0},
      {"avx", __builtin_cpu_supports("avx") != 0},
      {"avx2", avx2},
      {"avx2-vnni", avx2 && __builtin_cpu_supports("avxvnni")},
      {"avx512", avx512},
      {"avx512-vnni", avx512 && __builtin_cpu_supports("avx512vnni")},
      {"avx512-bf16", avx512 && __builtin_cpu_supports("avx512bf16")},
      {"amx", avx512 && __builtin_cpu_supports("amx-int8")}};
#elif defined(__aarch64__)
  const std::map<std::string_view, bool> present{
      {"neon", true},
      {"neon-dot", (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0},
      {"neon-i8mm", (getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0}};
#else
  const std::map<std::string_view, bool> present;
#endif
  if (present.contains(isa) && present.at(isa)) return "";
  return "this CPU has no " + std::string(isa);
}

}  // namespace quantcheck::kernels

extern "C" const qc_kernel* qc_get_kernel(size_t index) {
  using quantcheck::kernels::Entry;
  static std::deque<Entry> entries = [] {
    std::deque<Entry> all;  // A deque never moves its entries, to which the interfaces point.
    for (quantcheck::kernels::Kernel& kernel : quantcheck::kernels::list_kernels())
      connect(all.emplace_back(Entry{std::move(kernel)}));
    return all;
  }();
  return index < entries.size() ? &entries[index].interface : nullptr;
}
