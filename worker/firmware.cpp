#include "worker/firmware.h"

#include <elf.h>
#include <fmt/format.h>

#include <fstream>

#include "corpus/store.h"

namespace quantcheck {
namespace {

// See c/cortex_m/qemu/board.c.
std::string qemu_for(const std::filesystem::path& file) {
  constexpr std::string_view kMark = "quantcheck runs this on qemu's ";
  const std::string bytes = read_file(file);
  const size_t mark = bytes.find(kMark);
  if (mark == std::string::npos)
    throw Error(fmt::format(
        "{}: is a program for Arm, and not for qemu; give a --runner that connects to its board",
        file.string()));
  const size_t start = mark + kMark.size();
  const size_t end = bytes.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-", start);
  // The machine's network card has a peer that leads nowhere, or else qemu warns at each start.
  return fmt::format(
      "exec qemu-system-arm -M {} -display none -monitor none -serial none -nic user,restrict=on "
      "-semihosting -kernel",
      shell_quote(bytes.substr(start, end - start)));
}

}  // namespace

bool is_firmware(const std::filesystem::path& file) {
  Elf32_Ehdr header{};
  std::ifstream(file, std::ios::binary).read(reinterpret_cast<char*>(&header), sizeof header);
  return std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_machine == EM_ARM &&
         header.e_type == ET_EXEC;
}

std::vector<KernelInfo> list_firmware_kernels(const std::filesystem::path& file,
                                              const std::string& runner) {
  try {
    return list_plugin_kernels(
        {.plugin = file, .runner = runner.empty() ? qemu_for(file) : runner, .is_firmware = true});
  } catch (const LostConnection&) {
    if (!runner.empty()) throw;
    throw Error(fmt::format("{}: qemu does not run it; it needs the package qemu-system-arm",
                            file.string()));
  }
}

}  // namespace quantcheck
