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
  bool has_scale_per_channel;
  std::vector<float> output_scales;  // Version 2 only.
  std::optional<Clamp> clamp;
};

// Each has one for every output channel, or one for all.
std::vector<float> weight_scales(const qc_problem& p);
std::vector<int32_t> weight_zero_points(const qc_problem& p);

// Nothing if the library has no implementation. Also sets the number of threads.
std::optional<dnnl::primitive_desc> choose(const dnnl::engine& engine, const Request& request);

}  // namespace quantcheck::kernels::onednn
