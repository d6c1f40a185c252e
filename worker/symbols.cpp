#include "worker/symbols.h"

#include <cxxabi.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>

#include <cstdlib>
#include <map>
#include <memory>
#include <mutex>

#include "worker/connection.h"

namespace quantcheck {
namespace {

template <class T>
using Malloced = std::unique_ptr<T, decltype(&std::free)>;

std::string text_or_empty(const char* text) { return text == nullptr ? "" : one_line(text); }

// Returns a function's name without its parameters and template arguments, which can fill a screen.
std::string short_name(const char* symbol) {
  if (symbol == nullptr) return "";
  const Malloced<char> demangled(abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr), std::free);
  std::string whole = one_line(demangled ? demangled.get() : symbol);
  // If a function returns a function pointer, its name stands inside its result type: "void
  // (*f(int))(char)".
  const size_t open = whole.find_first_of("<(");
  if (open != std::string::npos && whole.compare(open, 2, "(*") == 0) whole.erase(0, open + 2);
  std::string name;
  int depth = 0;
  for (const char c : whole) {
    if (depth == 0 && c == ')') break;
    if (c == '<' || c == '(' || c == '[') ++depth;
    if (depth == 0) name += c;
    if (depth > 0 && (c == '>' || c == ')' || c == ']')) --depth;
  }
  // At this point, "void (anonymous namespace)::f<int>(int) const" has become "void ::f const".
  for (const std::string_view end : {" ", " const"}) {
    while (name.ends_with(end)) name.resize(name.size() - end.size());
  }
  for (size_t at = name.find("::::"); at != std::string::npos; at = name.find("::::"))
    name.erase(at, 2);
  name.erase(0, name.rfind(' ') + 1);
  if (name.ends_with("::operator")) name += "()";
  return name.starts_with("::") ? name.substr(2) : name;
}

Dwarf_Word number_in(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  dwarf_formudata(dwarf_attr(&die, name, &attribute), &value);
  return value;
}

// Collects the functions that contain an address, the outermost first.
bool find_functions(Dwarf_Die& parent, Dwarf_Addr address, std::vector<Dwarf_Die>& functions) {
  Dwarf_Die die;
  for (int end = dwarf_child(&parent, &die); end == 0; end = dwarf_siblingof(&die, &die)) {
    const int tag = dwarf_tag(&die);
    const bool is_around = dwarf_haspc(&die, address) == 1;
    if (is_around && (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine))
      functions.push_back(die);
    if (((is_around || tag == DW_TAG_namespace) && find_functions(die, address, functions)) ||
        is_around)
      return true;
  }
  return false;
}

class Binary {
 public:
  explicit Binary(const std::string& path) {
    // Separate debug files are never looked for, since the usual search may download them.
    static const Dwfl_Callbacks callbacks{.find_debuginfo = [](auto...) { return -1; }};
    session_.reset(dwfl_begin(&callbacks));
    module_ = dwfl_report_elf(session_.get(), path.c_str(), path.c_str(), -1, 0, true);
    dwfl_report_end(session_.get(), nullptr, nullptr);
  }

  const std::vector<SourcePlace>& at(uint64_t offset) {
    const auto [entry, is_new] = places_.try_emplace(offset);
    if (is_new) entry->second = look_up(offset);
    return entry->second;
  }

 private:
  // Assembly often has labels with no size. The nearest label before the address names the place,
  // unless a function lies between them. Arm's "$x" and "$d" only mark code and data.
  SourcePlace label_before(uint64_t offset, uint64_t code_bit) const {
    SourcePlace place;
    uint64_t nearest = 0;
    Dwarf_Addr in_section = offset;
    Dwarf_Addr bias = 0;
    Elf_Scn* section = dwfl_module_address_section(module_, &in_section, &bias);
    for (int i = 0; section != nullptr && i < dwfl_module_getsymtab(module_); ++i) {
      GElf_Sym symbol{};
      GElf_Addr address = 0;
      GElf_Word index = 0;
      const char* name =
          dwfl_module_getsym_info(module_, i, &symbol, &address, &index, nullptr, nullptr);
      address &= ~code_bit;
      if (name == nullptr || *name == '\0' || *name == '$' || index != elf_ndxscn(section) ||
          GELF_ST_TYPE(symbol.st_info) == STT_SECTION || address > offset || address < nearest)
        continue;
      nearest = address;
      place = symbol.st_size > 0 ? SourcePlace{}
                                 : SourcePlace{short_name(name), "", 0, offset - address, true};
    }
    return place;
  }

  SourcePlace symbol_at(uint64_t offset) const {
    GElf_Off within = 0;
    GElf_Sym symbol{};
    GElf_Addr start = 0;
    GElf_Ehdr header{};
    gelf_getehdr(dwfl_module_getelf(module_, &start), &header);
    // The symbol of a Thumb function lies one byte past its start.
    const uint64_t code_bit = header.e_machine == EM_ARM ? 1 : 0;
    const char* name = dwfl_module_addrinfo(module_, offset | code_bit, &within, &symbol, nullptr,
                                            nullptr, nullptr);
    if (name == nullptr || within >= symbol.st_size) return label_before(offset, code_bit);
    return {short_name(name), "", 0, within, true};
  }

  std::vector<SourcePlace> look_up(uint64_t offset) const {
    if (module_ == nullptr) return {{}};
    std::vector<SourcePlace> places{symbol_at(offset)};
    // Clang writes no index of addresses, so each unit is asked.
    Dwarf_Addr bias = 0;
    Dwarf_Die* unit = dwfl_module_nextcu(module_, nullptr, &bias);
    while (unit != nullptr && dwarf_haspc(unit, offset - bias) != 1)
      unit = dwfl_module_nextcu(module_, unit, &bias);
    Dwarf_Line* line = unit == nullptr ? nullptr : dwarf_getsrc_die(unit, offset - bias);
    if (line == nullptr) return places;
    places[0].file = text_or_empty(dwarf_linesrc(line, nullptr, nullptr));
    dwarf_lineno(line, &places[0].line);

    std::vector<Dwarf_Die> functions;
    find_functions(*unit, offset - bias, functions);
    Dwarf_Files* files = nullptr;
    dwarf_getsrcfiles(unit, &files, nullptr);
    for (; functions.size() > 1; functions.pop_back()) {
      Dwarf_Die& inlined = functions.back();
      const std::string outermost =
          std::exchange(places.back().function, short_name(dwarf_diename(&inlined)));
      places.push_back({outermost,
                        text_or_empty(dwarf_filesrc(files, number_in(inlined, DW_AT_call_file),
                                                    nullptr, nullptr)),
                        static_cast<int>(number_in(inlined, DW_AT_call_line))});
    }
    return places;
  }

  std::unique_ptr<Dwfl, decltype(&dwfl_end)> session_{nullptr, dwfl_end};
  Dwfl_Module* module_;
  std::map<uint64_t, std::vector<SourcePlace>> places_;
};

}  // namespace

std::vector<SourcePlace> look_up_source(const std::string& binary, uint64_t offset) {
  static std::mutex mutex;
  static std::map<std::string, Binary> binaries;
  const std::lock_guard lock(mutex);
  return binaries.try_emplace(binary, binary).first->second.at(offset);
}

}  // namespace quantcheck
