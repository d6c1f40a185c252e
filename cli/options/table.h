// The commands and their options as plain data. main.cpp hands them to the parser.
#pragma once

#include <functional>
#include <variant>

#include "cli/options/arguments.h"

namespace quantcheck {

// Checks an option's text and stores it. Throws Error if the text is not a valid value.
using StoreValue = std::function<void(Arguments&, const std::string&)>;

struct Option {
  std::string name;  // A name without a dash is positional.
  std::string value_name;
  std::string help;
  // An option takes one value, is a flag, or collects a list.
  std::variant<StoreValue, bool Arguments::*, Lines Arguments::*,
               std::vector<std::filesystem::path> Arguments::*>
      target;
  bool is_required = false;
  // Each of these names an option that the command declares earlier.
  std::string needs;
  std::string excludes;
};

using OptionGroup = std::vector<Option>;

struct Command {
  std::string name;
  int (*action)(const Arguments&);
  std::string purpose;
  Lines examples;  // Each is what follows "quantcheck NAME".
  std::vector<OptionGroup> options;
};

std::vector<Command> all_commands();

}  // namespace quantcheck
