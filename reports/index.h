// What a reader triages from: a line for each fault, and one for each reason to skip a kernel.
#pragma once

#include "properties/record.h"

namespace quantcheck {

struct IndexLine {
  enum class State : uint8_t { fresh, fixed, known };

  State state;
  std::string title;
  Lines kernels;
  std::string file;
  const Finding* finding = nullptr;  // Of a new fault; it lies in the report.
};
Names names_of(IndexLine::State);

// New faults go first, by harm: memory errors and crashes; wrong values on ordinary layers; hangs
// and errors; and last what needs extreme values.
std::vector<IndexLine> index_of(const Report& run);

// Each reason with its kernels.
std::vector<std::pair<std::string, Lines>> skips_of(const Report& run);

}  // namespace quantcheck
