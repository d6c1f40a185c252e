#include "worker/firmware.h"

#include <fmt/format.h>
#include <libelf.h>

#include <fstream>
#include <memory>

#include "corpus/store.h"
#include "worker/arm_attributes.h"

namespace quantcheck {
namespace {

ArmAttributes attributes_of(std::string& program) {
  elf_version(EV_CURRENT);
  const std::unique_ptr<Elf, decltype(&elf_end)> elf(elf_memory(program.data(), program.size()),
                                                     elf_end);
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf.get(), section)) != nullptr;) {
    const Elf32_Shdr* header = elf32_getshdr(section);
    if (header != nullptr && header->sh_type == SHT_ARM_ATTRIBUTES &&
        header->sh_offset < program.size())
      return parse_arm_attributes(
          std::string_view(program).substr(header->sh_offset, header->sh_size));
  }
  return {};
}

// Only its FPU tells a Cortex-M7 from an M4. Every ARMv8-M program gets the Cortex-M55.
std::string_view board_for(const ArmAttributes& cpu) {
  if (cpu.architecture == ArmAttributes::kV7) return "mps2-an385";
  if (cpu.architecture > ArmAttributes::kV7EM) return "mps3-an547";
  return cpu.fpu >= ArmAttributes::kFpV5 ? "mps2-an500" : "mps2-an386";
}

// c/cortex_m/qemu/board.c puts the text that this looks for into each program for qemu.
std::string qemu_for(const std::filesystem::path& file) {
  std::string program = read_file(file);
  if (program.find("quantcheck runs this on qemu") == std::string::npos)
    throw Error(fmt::format(
        "{}: is a program for Arm, and not for qemu; give a --runner that connects to its board",
        file.string()));
  // The machine's network card gets a peer that leads nowhere, since qemu would otherwise warn at
  // each start.
  return fmt::format(
      "exec qemu-system-arm -M {} -display none -monitor none -serial none -nic user,restrict=on "
      "-semihosting -kernel",
      board_for(attributes_of(program)));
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
