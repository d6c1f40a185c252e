// Fixed sets of cases, after the grids of other projects' tests.
#pragma once

#include <functional>
#include <string_view>

#include "generators/random.h"
#include "oracle/contract.h"

namespace quantcheck {

struct Suite {
  int64_t size = 0;  // Indices past it repeat the grid with other data.
  // Fixes all that select() can see, so that the data of a declined case is never drawn.
  std::function<Case(int64_t index, Random&)> unfilled;
  std::function<void(Random&, const Contract&, Case&)> fill;
  std::function<std::string(int64_t index)> origin;  // Optional: "layer conv1 of model.onnx".
  // Of a model. Index i is layer i as the model has it; later indices are variants of i % size().
  std::vector<std::string> layers;
};

Names suite_names();
Suite find_suite(std::string_view name);  // Throws Error.

Suite caffe2_suite();
Suite groupwise_suite();
Suite qcat_suite();
Suite teflon_suite();
Suite teflon_int8_suite();
Suite uniform_suite();

// Reads one index as several coordinates of a grid.
class GridPoint {
 public:
  explicit GridPoint(int64_t index) : rest_(index) {}

  template <class T>
  T next(std::initializer_list<T> options) {
    const T value = options.begin()[rest_ % std::ssize(options)];
    rest_ /= std::ssize(options);
    return value;
  }
  bool next_flag() { return next({false, true}); }

 private:
  int64_t rest_;
};

}  // namespace quantcheck
