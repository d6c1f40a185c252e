// What oneDNN is asked for, and which implementation it picks.
#pragma once

#include <oneapi/dnnl/dnnl.hpp>
#include <optional>
#include <vector>

#include "kernels/layer.h"

namespace quantcheck::kernels::onednn {

using dnnl::memory;

// All that the library's choice can depend on. Values that come at run time are left out.
struct Request {
  struct Clamp {
    dnnl::algorithm algorithm;
    float low;
    float high;

    bool operator==(const Clamp&) const = default;
  };

  Request(const qc_problem& p, bool as_matmul);

  bool is_matmul() const { return !matmul_rows.empty(); }

  // No reorder moves 4-bit weights, so they come in either plain layout. A row must fill its bytes.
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
  memory::dims matmul_rows;  // The input's dimensions before the last; none but for a matmul.
  int threads;
  memory::data_type input_type;
  memory::data_type weight_type;
  memory::data_type output_type;
  std::optional<memory::data_type> bias_type;
  bool has_input_zero_point;
  bool has_weight_zero_point;
  bool has_zero_point_per_channel;
  bool has_output_zero_point;
  bool has_output_scale;
  bool is_scaled;
  bool has_input_scale;
  bool has_scale_per_channel;
  bool has_nibbles;
  int64_t block;
  int32_t scale_dtype;  // Of the weights, as is the next.
  int32_t zero_point_dtype = QC_S32;
  int32_t input_zero_point_dtype = QC_S32;
  std::vector<float> output_scales;  // Version 2 only.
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

// Whether the problem is more than a static 8-bit one.
bool is_compressed(const qc_problem& p);

// Each has one for every output channel, or one for all. With blocks, they go by block, then
// channel.
std::vector<float> weight_scales(const qc_problem& p);
std::vector<int32_t> weight_zero_points(const qc_problem& p);

// Nothing if the library has no implementation. Also sets the number of threads.
std::optional<dnnl::primitive_desc> choose(const dnnl::engine& engine, const Request& request);

}  // namespace quantcheck::kernels::onednn
