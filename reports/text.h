// Pieces of text that the formats share.
#pragma once

#include "properties/record.h"

namespace quantcheck {

// Past `most` items, says how many more there are.
std::string joined(const std::vector<std::string>& items, std::string_view separator,
                   size_t most = SIZE_MAX);
std::string counts_text(const Counts& counts, size_t most = SIZE_MAX);  // The largest first.
std::string statistics_text(const KernelReport& kernel);
// The traits that no case has had, whether or not the kernel takes them.
Lines not_covered(const KernelReport& kernel);
// Numbered from the innermost frame.
Lines stack_lines(const Lines& frames, size_t most = SIZE_MAX);
// The layers of a model that ran in this way.
std::string layers_text(const KernelReport& kernel, LayerRun run, size_t most = SIZE_MAX);

// Names and notes come from files and plugins, and must not steer a terminal.
std::string printable(std::string_view text);
// XML has no way to write some characters, or broken UTF-8, which a kernel's text may hold.
std::string markup_text(std::string_view text);
// For HTML, in text and in attributes.
std::string escape_markup(std::string_view text);

}  // namespace quantcheck
