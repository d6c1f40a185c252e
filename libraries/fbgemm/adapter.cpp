// Calls FBGEMM directly, either as a library of its own or as PyTorch's libtorch_cpu.so exports it.
#include <fbgemm/Fbgemm.h>
#include <quantcheck/helpers.h>

#include <algorithm>
#include <numeric>
#include <thread>

#include "kernels/adapter.h"
#include "kernels/layer.h"
#include "libraries/fbgemm/dispatch.h"

namespace quantcheck::kernels {
namespace {

using fbgemm::QuantizationGranularity;

const uint8_t* input_of(const qc_problem& p) {
  return static_cast<const uint8_t*>(p.inputs[0]->data);
}
const int8_t* weights_of(const qc_problem& p) {
  return static_cast<const int8_t*>(p.weights->data);
}
uint8_t* output_of(const qc_problem& p) { return static_cast<uint8_t*>(p.output->data); }

int64_t spanned_bytes(const qc_tensor& tensor) {
  const int64_t rows = qc_rows(&tensor);
  const int64_t elements = (rows - 1) * qc_row_stride(&tensor) + qc_columns(&tensor);
  return rows == 0 ? 0 : elements * (is_8_bit(tensor) ? 1 : 4);
}

// FBGEMM leaves it to the caller to schedule its partitions, so every order must give the same
// output. The oracle then judges that output.
class Schedules {
 public:
  explicit Schedules(const qc_problem& p)
      : output_(output_of(p), spanned_bytes(*p.output)), threads_(p.threads) {
    before_.assign(output_.begin(), output_.end());
  }

  void run(std::string_view variant, const std::function<void(int)>& partition) {
    attempt(variant, "forwards", [&] {
      for (int id = 0; id < threads_; ++id) partition(id);
    });
    if (threads_ == 1) return;
    attempt(variant, "backwards", [&] {
      for (int id = threads_; id-- > 0;) partition(id);
    });
    attempt(variant, "concurrently", [&] {
      std::vector<std::jthread> threads;
      threads.reserve(threads_);
      for (int id = 0; id < threads_; ++id) threads.emplace_back(partition, id);
    });
  }

 private:
  void attempt(std::string_view variant, std::string_view order,
               const std::function<void()>& action) {
    std::ranges::copy(before_, output_.begin());
    action();
    if (first_.empty()) first_.assign(output_.begin(), output_.end());
    if (std::ranges::equal(first_, output_)) return;
    throw std::runtime_error("the output changes when the partitions run " + std::string(order) +
                             std::string(variant));
  }

  std::span<uint8_t> output_;
  int threads_;
  std::vector<uint8_t> before_;
  std::vector<uint8_t> first_;
};

// Owns the arrays that ReQuantizeOutput points to.
struct OutputStage {
  explicit OutputStage(const qc_problem& problem)
      : p(problem), layer(problem), sums(layer.rows() * qc_row_stride(p.output)) {
    for (int i = 0; i < p.weights->qparam_count; ++i) {
      units.push_back(scale_of(*p.inputs[0]) * p.weights->scale[i]);
      multipliers.push_back(units.back() / scale_of(*p.output));
    }
    const std::vector<int32_t> zero_points = channel_zero_points(p);
    for (int64_t c = 0; c < layer.outputs(); ++c) {
      const int8_t* filter = weights_of(p) + c * layer.depth();
      column_offsets.push_back(std::accumulate(filter, filter + layer.depth(), 0) -
                               zero_points[c] * static_cast<int32_t>(layer.depth()));
    }
  }

  // Calls `action(relu, granularity)` with both as compile-time constants.
  template <class Action>
  void dispatch(const Action& action) const {
    const auto with_relu = [&](auto granularity) {
      fuses_relu(p) ? action(std::true_type(), granularity)
                    : action(std::false_type(), granularity);
    };
    using enum QuantizationGranularity;
    const int count = p.weights->qparam_count;
    if (count == 1) return with_relu(std::integral_constant<QuantizationGranularity, TENSOR>());
    if (count == layer.outputs())
      return with_relu(std::integral_constant<QuantizationGranularity, OUT_CHANNEL>());
    with_relu(std::integral_constant<QuantizationGranularity, GROUP>());
  }

  // Calls `action(stage)` with a ReQuantizeOutput that has no row offsets yet.
  template <class Action>
  void requantize(const Action& action) const {
    dispatch([&](auto relu, auto granularity) {
      const auto with_bias = [&]<class Bias>(const Bias* bias) {
        fbgemm::DoNothing<> nothing;
        action(fbgemm::ReQuantizeOutput<relu(), granularity(), Bias>(
            nothing, multipliers.data(), zero_point_of(*p.output), zero_point_of(*p.inputs[0]),
            p.weights->zero_point, nullptr, column_offsets.data(), bias, layer.outputs(),
            layer.groups, units.data()));
      };
      if (has_bias(p, QC_F32)) return with_bias(static_cast<const float*>(p.bias->data));
      with_bias(p.bias != nullptr ? static_cast<const int32_t*>(p.bias->data) : nullptr);
    });
  }

  const qc_problem& p;
  Layer layer;
  std::vector<int32_t> sums;
  std::vector<float> units;
  std::vector<float> multipliers;
  std::vector<int32_t> column_offsets;
};

bool takes_types(const qc_problem& p) {
  return p.op != QC_CONCAT && p.inputs[0]->dtype == QC_U8 && p.weights->dtype == QC_S8 &&
         !has_upper_clamp(p) && !Layer(p).channels_first;
}

std::string select_packed(const qc_problem& p) {
  if (p.op != QC_FULLY_CONNECTED || !takes_types(p)) return "";
  if (p.output->dtype == QC_U8) return "requantize";
  if (p.output->dtype == QC_F32) return has_bias(p, QC_S32) ? "" : "to-float";
  // memCopy gives the raw sums, with no zero points.
  const bool is_raw = p.output->dtype == QC_S32 && p.output->qparam_count == 0 &&
                      p.bias == nullptr && !has_lower_clamp(p) && has_symmetric_weights(p) &&
                      zero_point_of(*p.inputs[0]) == 0;
  return is_raw ? "copy" : "";
}

void run_packed(const qc_problem& p, fbgemm::PackBMatrix<int8_t>& weights) {
  OutputStage stage(p);
  const auto rows = static_cast<int32_t>(stage.layer.rows());
  const auto depth = static_cast<int32_t>(stage.layer.depth());
  const auto columns = static_cast<int32_t>(stage.layer.outputs());
  const auto multiply = [&](auto* output, int32_t* sums, const auto& make_stage) {
    Schedules(p).run("", [&](int id) {
      fbgemm::PackAWithRowOffset<uint8_t> input(fbgemm::matrix_op_t::NoTranspose, rows, depth,
                                                input_of(p), qc_row_stride(p.inputs[0]));
      fbgemm::fbgemmPacked(input, weights, output, sums, qc_row_stride(p.output),
                           make_stage(input.getRowOffsetBuffer()), id, p.threads);
    });
  };
  if (p.output->dtype == QC_S32) {
    fbgemm::DoNothing<int32_t, int32_t> nothing;
    auto* output = static_cast<int32_t*>(p.output->data);
    return multiply(output, output, [&](const int32_t*) { return fbgemm::memCopy<>(nothing); });
  }
  if (p.output->dtype == QC_F32) {
    return stage.dispatch([&](auto, auto granularity) {
      fbgemm::DoNothing<float, float> nothing;
      multiply(
          static_cast<float*>(p.output->data), stage.sums.data(), [&](const int32_t* row_offsets) {
            return fbgemm::ReQuantizeForFloat<false, granularity()>(
                nothing, scale_of(*p.inputs[0]), p.weights->scale, zero_point_of(*p.inputs[0]),
                p.weights->zero_point, row_offsets, stage.column_offsets.data(),
                p.bias != nullptr ? static_cast<const float*>(p.bias->data) : nullptr, columns);
          });
    });
  }
  stage.requantize([&](const auto& requantize) {
    multiply(output_of(p), stage.sums.data(), [&](const int32_t* row_offsets) {
      auto own = requantize;
      own.setRowOffsets(row_offsets);
      return own;
    });
  });
}

Run prepare_packed(const qc_problem& first) {
  const Layer layer(first);
  const auto weights = std::make_shared<fbgemm::PackBMatrix<int8_t>>(
      fbgemm::matrix_op_t::Transpose, layer.depth(), layer.outputs(), weights_of(first),
      layer.depth());
  return [weights](const qc_problem& p) { run_packed(p, *weights); };
}

bool takes_conv(const qc_problem& p) {
  return p.op != QC_FULLY_CONNECTED && takes_types(p) && p.output->dtype == QC_U8;
}

std::string select_conv(const qc_problem& p) { return takes_conv(p) ? fbgemm_conv_path(p) : ""; }

template <int kRank>
Run prepare_conv(const fbgemm::conv_param_t<kRank>& first, const int8_t* raw_weights) {
  return [weights = std::make_shared<fbgemm::PackWeightsForConv<kRank>>(first, raw_weights),
          direct_offsets = std::vector<int32_t>()](const qc_problem& p) mutable {
    const auto conv = conv_of<kRank>(p);
    OutputStage stage(p);
    if (const auto direct = weights->getPackedWForDirectconv()) {
      std::vector<int32_t> zero_points = channel_zero_points(p);
      // The library fills these in on the first call only, and the caller keeps them.
      direct->col_offsets_with_zero_pt_s8acc32_DirectConvT(conv, zero_points.data(), direct_offsets,
                                                           1);
      stage.column_offsets = direct_offsets;
    }
    stage.requantize([&](const auto& requantize) {
      Schedules(p).run("", [&](int id) {
        auto own = requantize;
        fbgemm::fbgemmConv(conv, input_of(p), *weights, output_of(p), stage.sums.data(), own, id,
                           p.threads);
      });
    });
  };
}

// fbgemmOptimizedGConv() also rules out 1D, which fbgemmGroupwiseConv does not implement.
std::string select_groupwise(const qc_problem& p) {
  const auto is_optimized = [](const auto& conv) { return fbgemm::fbgemmOptimizedGConv(conv); };
  return takes_conv(p) && with_conv(p, is_optimized) ? "groupwise" : "";
}

template <int kRank>
Run prepare_groupwise(const fbgemm::conv_param_t<kRank>& first, const int8_t* raw_weights) {
  using Weights = fbgemm::PackWeightMatrixForGConv<int8_t, int32_t, kRank>;
  return [weights = std::make_shared<Weights>(fbgemm::matrix_op_t::Transpose, first, raw_weights)](
             const qc_problem& p) {
    const auto conv = conv_of<kRank>(p);
    OutputStage stage(p);
    Schedules schedules(p);
    stage.requantize([&](const auto& requantize) {
      for (const bool with_row_offsets : {true, false}) {
        if (!with_row_offsets && !has_symmetric_weights(p)) continue;
        schedules.run(with_row_offsets ? "" : " without a row-offset buffer", [&](int id) {
          std::vector<int32_t> buffer(fbgemm::rowOffsetBufferSizeGConv(conv));
          int32_t* row_offsets = with_row_offsets ? buffer.data() : nullptr;
          auto own = requantize;
          own.setRowOffsets(row_offsets);
          fbgemm::fbgemmGroupwiseConv(conv, input_of(p), zero_point_of(*p.inputs[0]), row_offsets,
                                      *weights, output_of(p), stage.sums.data(), own, id,
                                      p.threads);
        });
      }
    });
  };
}

}  // namespace

std::vector<Kernel> list_kernels() {
  struct Entry {
    std::string name;
    std::string (*select)(const qc_problem&);
    Run (*prepare)(const qc_problem&);
    uint32_t flags = 0;
  };
  const Entry entries[] = {
      {"packed", select_packed, prepare_packed, QC_TAKES_ROW_STRIDES},
      {"conv", select_conv,
       [](const qc_problem& p) {
         return with_conv(p, [&](const auto& conv) { return prepare_conv(conv, weights_of(p)); });
       }},
      {"groupwise", select_groupwise, [](const qc_problem& p) {
         return with_conv(p,
                          [&](const auto& conv) { return prepare_groupwise(conv, weights_of(p)); });
       }}};
  std::vector<Kernel> all;
  for (const Entry& entry : entries) {
    for (const std::string isa : {"avx2", "avx512", "avx512-vnni"}) {
      all.push_back({.name = "fbgemm/" + entry.name + "-" + isa,
                     .rounding = QC_ROUND_F32_HALF_EVEN,
                     .saturation = QC_SATURATES_ADJACENT_PAIRS,
                     .flags = QC_REUSE_ACROSS_SHAPES | QC_REUSE_ACROSS_QPARAMS | entry.flags,
                     .version = QUANTCHECK_LIBRARY_VERSION,
                     .isa = isa,
                     .unavailable = missing_isa(isa),
                     .select =
                         [entry, isa](const qc_problem& p) {
                           cap_fbgemm(isa);  // A worker always selects before it prepares.
                           return entry.select(p);
                         },
                     .prepare = entry.prepare});
    }
  }
  return all;
}

}  // namespace quantcheck::kernels
