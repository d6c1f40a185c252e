// Settles the sizes that a model leaves open: the user gives some, and quantcheck chooses the rest.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "oracle/case.h"

namespace quantcheck {

inline constexpr int64_t kUnknown = -1;  // This stands for an extent that is not known.

using Shapes = std::map<std::string, Shape>;  // The key is the tensor's name.

// Parses the values of --shape, such as "image=1x3x224x224". Throws Error.
Shapes parse_shapes(const std::vector<std::string>& texts);

struct ModelInput {
  std::string name;
  std::optional<Shape> shape;
  // Open extents with the same name are equal. The list may be shorter than the shape.
  std::vector<std::string> symbols;
};

struct Sizes {
  Shapes shapes;  // This has the inputs, and any other tensor that the user named.
  std::map<std::string, int64_t> symbols;
  // True if the model does not fix every size. A misfit then does not make the model invalid.
  bool is_open = false;
  std::string note;  // This tells the user which sizes were chosen, if any.
};

// Counts how far shapes could be followed through a model.
struct Fit {
  int64_t operators = 0;
  int64_t known = 0;  // This many operators have a result of known shape.
  int64_t misfits = 0;
};

// An open first axis starts as 1, and any other as 16. While an operator does not fit, other sizes
// are tried: first for all open axes at once, except the first axes, and then for each axis alone.
Sizes choose_sizes(const std::vector<ModelInput>& inputs, const Shapes& given,
                   const std::function<bool(const std::string&)>& has_tensor,
                   const std::function<Fit(const Sizes&)>& fit);

inline bool is_known(const std::optional<Shape>& shape) {
  return shape && std::ranges::count(*shape, kUnknown) == 0;
}

}  // namespace quantcheck
