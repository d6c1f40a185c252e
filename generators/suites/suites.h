// A suite is a fixed set of cases, most often modelled on the grid of another project's tests.
#pragma once

#include <functional>
#include <string_view>

#include "generators/random.h"
#include "oracle/contract.h"

namespace quantcheck {

struct Suite {
  int64_t size = 0;  // Indices from `size` on repeat the grid with other data.
  // `unfilled` sets all that select() can see, so that the data of a declined case is never drawn.
  std::function<Case(int64_t index, Random&)> unfilled;
  std::function<void(Random&, const Contract&, Case&)> fill;
  // If set, this names a case's source, as in "layer conv1 of model.onnx".
  std::function<std::string(int64_t index)> origin;
  // A model's suite names its layers here. Index i is layer i as the model has it, and later
  // indices are variants of layer i % layers.size().
  std::vector<std::string> layers;
};

Names suite_names();
Suite find_suite(std::string_view name);  // Throws Error if there is no such suite.

Suite caffe2_suite();
Suite groupwise_suite();
Suite qcat_suite();
Suite teflon_suite();
Suite teflon_int8_suite();
Suite uniform_suite();

// Fills the tensor with codes from `low` to `high`, both included.
void draw_uniformly(Random& random, Tensor& tensor, int32_t low, int32_t high);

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
