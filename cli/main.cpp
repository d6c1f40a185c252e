// Parses the command line and runs the chosen command.
#include <fmt/chrono.h>
#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <csignal>

#include "cli/options/table.h"
#include "cli/outputs/outputs.h"
#include "oracle/operators/layer/sums.h"
#include "worker/cores.h"

namespace quantcheck {
namespace {

CLI::Option* add_option(CLI::App& command, Arguments& arguments, const Option& option,
                        const StoreValue& store) {
  return command.add_option_function<std::string>(
      option.name, [&arguments, store, name = option.name](const std::string& text) {
        try {
          store(arguments, text);
        } catch (const Error& error) {
          throw Error(name + ": " + error.what());
        }
      });
}

CLI::Option* add_option(CLI::App& command, Arguments& arguments, const Option& option,
                        bool Arguments::* flag) {
  return command.add_flag(option.name, arguments.*flag);
}

// A named option takes one value each time it is given. A positional one takes one file, unless its
// name allows folders too.
template <class Item>
CLI::Option* add_option(CLI::App& command, Arguments& arguments, const Option& option,
                        std::vector<Item> Arguments::* list) {
  const bool takes_many = option.name.find('|') != std::string::npos;
  CLI::Option* added = command.add_option(option.name, arguments.*list);
  if (added->get_positional()) added->expected(1, takes_many ? -1 : 1);
  return added->allow_extra_args(takes_many);
}

CLI::App* add_command(CLI::App& app, Arguments& arguments, const Command& command) {
  CLI::App* parser = app.add_subcommand(command.name, command.purpose);
  std::string footer = "Examples:";
  for (const std::string& example : command.examples)
    footer += "\n  quantcheck " + command.name + (example.empty() ? "" : " " + example);
  for (const OptionGroup& group : command.options) {
    for (const Option& option : group) {
      CLI::Option* added = std::visit(
          [&](const auto& target) { return add_option(*parser, arguments, option, target); },
          option.target);
      added->description(option.help)->type_name(option.value_name)->required(option.is_required);
      if (!option.needs.empty()) added->needs(option.needs);
      if (!option.excludes.empty()) added->excludes(option.excludes);
    }
  }
  return parser->footer(footer);
}

// Suggests a correction for the first word that the parser did not understand.
void suggest(const CLI::App& app) {
  const std::vector<CLI::App*> chosen = app.get_subcommands();
  for (const std::string& given : app.remaining(true)) {
    const std::string word = given.substr(0, given.find('='));
    Lines names;
    if (chosen.empty() && !word.starts_with('-')) {
      for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
    } else if (word.starts_with('-')) {
      for (const CLI::Option* option : (chosen.empty() ? &app : chosen.front())->get_options()) {
        for (const std::string& name : option->get_lnames()) names.push_back("--" + name);
      }
    }
    if (names.empty()) continue;
    const std::vector<std::string_view> views(names.begin(), names.end());
    const auto longer = std::ranges::find_if(
        views, [&](std::string_view name) { return word.size() > 2 && name.starts_with(word); });
    const std::string_view nearest = longer != views.end() ? *longer : nearest_name(views, word);
    if (longer != views.end() || is_near_miss(word, nearest))
      return print_error(fmt::format("there is no {}; did you mean {}?", word, nearest));
  }
}

Origin origin_of_run(std::span<char*> words) {
  Origin origin{fmt::format("{:%FT%T}Z", fmt::gmtime(std::time(nullptr))), "", QUANTCHECK_VERSION};
  for (const char* word : words)
    origin.command_line += (origin.command_line.empty() ? "" : " ") + shell_quote(word);
  return origin;
}

// Writes the error into the report files too. A bad option may have stopped the parser before it
// stored their paths, so the paths are taken from its raw results.
int give_up(const CLI::App& app, Arguments arguments, const std::string& error) try {
  for (const CLI::App* command : app.get_subcommands()) {
    for (const auto& [name, path] : {std::pair{"--json", &arguments.json},
                                     {"--junit", &arguments.junit},
                                     {"--html", &arguments.html}}) {
      const CLI::Option* option = command->get_option_no_throw(name);
      if (option != nullptr && !option->results().empty()) *path = option->results().back();
    }
    for (const CLI::Option* given :
         command->get_options([](const CLI::Option* option) { return option->get_positional(); }))
      arguments.files.insert(arguments.files.end(), given->results().begin(),
                             given->results().end());
    withdraw_reports(arguments, {.command = command->get_name(), .errors = {error}});
  }
  return kBadInput;
} catch (const Error& refusal) {
  print_error(refusal.what());
  return kBadInput;
}

int run(int argc, char** argv) {
  Arguments arguments;
  keep_freed_memory();
  std::signal(SIGPIPE, SIG_IGN);
  arguments.program = argv[0];
  arguments.origin = origin_of_run({argv, argv + argc});
  arguments.jobs = usable_core_count();
  CLI::App app("A test oracle and search harness for quantized conv, FC and concat kernels.",
               "quantcheck");
  app.set_version_flag("--version", "quantcheck " QUANTCHECK_VERSION);
  app.require_subcommand(0, 1);
  app.footer(
      "Exit status: 0 passed, 1 a kernel failed, 2 bad usage, a bad file or work not done, 77 "
      "nothing could run.");
  int status = kBadInput;
  for (const Command& command : all_commands()) {
    add_command(app, arguments, command)->callback([&, command] {
      arguments.command = command.name;
      withdraw_reports(arguments, {.command = command.name, .ending = Ending::unfinished});
      set_oracle_threads(arguments.jobs);
      status = command.action(arguments);
    });
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (app.exit(error) == 0) return kPassed;
    suggest(app);
    return give_up(app, arguments, error.what());
  } catch (const std::exception& error) {
    const std::string what =
        dynamic_cast<const std::bad_alloc*>(&error) != nullptr ? "out of memory" : error.what();
    print_error(what);
    return give_up(app, arguments, what);
  }
  if (app.get_subcommands().empty()) fmt::print(stderr, "{}", app.help());
  if (const auto failure = print_failure()) throw Error(*failure);
  return status;
}

}  // namespace
}  // namespace quantcheck

int main(int argc, char** argv) try {
  return quantcheck::run(argc, argv);
} catch (const std::exception& error) {
  std::fprintf(stderr, "quantcheck: %s\n", error.what());
  return quantcheck::kBadInput;
}
