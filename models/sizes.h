// The sizes that a model leaves open: those that the user gives, and a choice for the rest.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "oracle/case.h"

namespace quantcheck {

inline constexpr int64_t kUnknown = -1;  // An extent.

using Shapes = std::map<std::string, Shape>;  // By the name of the tensor.

// From the values of --shape, each like "image=1x3x224x224". Throws Error.
Shapes parse_shapes(const std::vector<std::string>& texts);

struct ModelInput {
  std::string name;
  std::optional<Shape> shape;
  std::vector<std::string> symbols;  // Open extents with the same name are equal. May be shorter.
};

struct Sizes {
  Shapes shapes;  // Of the inputs, and of any other tensor that the user named.
  std::map<std::string, int64_t> symbols;
  bool is_open = false;  // The model does not fix them all, so a misfit is not its fault.
  std::string note;      // What was chosen; empty if nothing was.
};

// How far shapes can be followed through a model.
struct Fit {
  int64_t operators = 0;
  int64_t known = 0;  // Operators whose result has a known shape.
  int64_t misfits = 0;
};

// An open first axis starts as 1 and any other as 16. While an operator does not fit, other sizes
// are tried for all but the first axes at once, and then for each alone.
Sizes choose_sizes(const std::vector<ModelInput>& inputs, const Shapes& given,
                   const std::function<bool(const std::string&)>& has_tensor,
                   const std::function<Fit(const Sizes&)>& fit);

bool is_known(const std::optional<Shape>& shape);

}  // namespace quantcheck
