// Describes a problem to oneDNN, and asks which implementation the library picks.
#pragma once

#include <oneapi/dnnl/dnnl.hpp>
#include <optional>
#include <vector>

#include "kernels/layer.h"

namespace quantcheck::kernels::onednn {

using dnnl::memory;

// Holds everything that the library's choice can depend on. Values that come at run time are left
// out.
struct Request {
  struct Clamp {
    dnnl::algorithm algorithm;
    float low;
    float high;

    bool operator==(const Clamp&) const = default;
  };

  // Describes one list of scales or zero points, whose values the library gets at run time.
  struct Parameter {
    int kind;    // This is DNNL_ARG_ATTR_SCALES or DNNL_ARG_ATTR_ZERO_POINTS.
    int tensor;  // This is DNNL_ARG_SRC, DNNL_ARG_WEIGHTS or DNNL_ARG_DST.
    int32_t dtype;
    bool varies;  // True if each channel or block has a value of its own.

    bool operator==(const Parameter&) const = default;
  };

  Request(const qc_problem& p, bool as_matmul);

  bool is_matmul() const { return !matmul_rows.empty(); }

  // No reorder moves 4-bit weights, so they are given in one of the two plain layouts, in which a
  // row must fill whole bytes. True for the layout whose outer axis is the depth.
  bool goes_by_depth() const {
    return has_nibbles &&
           (layer.outputs() % 4 == 0 || (layer.inputs() % 2 == 1 && layer.outputs() > 1));
  }

  memory::desc source() const;
  memory::desc given_weights() const;
  memory::desc bias() const;
  memory::desc destination() const;

  bool operator==(const Request&) const = default;

  Layer layer;
  // A matmul keeps the input's dimensions before the last here. For other primitives this is empty.
  memory::dims matmul_rows;
  int threads;
  memory::data_type input_type;
  memory::data_type weight_type;
  memory::data_type output_type;
  std::optional<memory::data_type> bias_type;
  bool is_scaled;  // False only for s32 accumulators.
  bool has_nibbles;
  int64_t block;
  std::vector<Parameter> parameters;
  std::vector<float> output_scales;  // Only version 2 needs the scales in advance.
  std::optional<Clamp> clamp;
};

template <class T>
std::vector<T> transposed(std::span<const T> matrix, int64_t rows) {
  std::vector<T> values(matrix.size());
  const int64_t columns = std::ssize(matrix) / rows;
  for (int64_t i = 0; i < std::ssize(matrix); ++i)
    values[i] = matrix[i % rows * columns + i / rows];
  return values;
}

memory::data_type type_of(int32_t dtype);

// True if the problem has any type or block that a static 8-bit layer lacks.
bool is_compressed(const qc_problem& p);

// Both return one value for each output channel, or one for all. With blocks, the values are
// ordered by block and then by channel.
std::vector<float> weight_scales(const qc_problem& p);
std::vector<int32_t> weight_zero_points(const qc_problem& p);

// Returns nothing if the library has no implementation. This also sets the number of threads.
std::optional<dnnl::primitive_desc> choose(const dnnl::engine& engine, const Request& request);

}  // namespace quantcheck::kernels::onednn
