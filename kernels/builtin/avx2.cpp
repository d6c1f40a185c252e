// What the AVX2 kernels share: the walk over the rows, the zero-point terms and the output stage.
#include "kernels/builtin/avx2.h"

#include <immintrin.h>

#include <algorithm>
#include <numeric>

#include "kernels/builtin/scalar.h"

namespace quantcheck::kernels::avx2 {
namespace {

// Clamps in float first: vcvtps2dq turns anything past int32 into INT32_MIN.
QC_AVX2 void requantize(const Operands& operands, const float* multipliers, const float* float_bias,
                        int32_t* values) {
  const __m256 low = _mm256_set1_ps(static_cast<float>(operands.output_min - operands.output_zero));
  const __m256 high =
      _mm256_set1_ps(static_cast<float>(operands.output_max - operands.output_zero));
  for (int64_t c = 0; c < operands.layer.outputs(); c += 8) {
    auto* address = reinterpret_cast<__m256i*>(values + c);
    __m256 scaled = _mm256_cvtepi32_ps(_mm256_loadu_si256(address));
    scaled = _mm256_add_ps(scaled, _mm256_loadu_ps(float_bias + c));
    scaled = _mm256_mul_ps(scaled, _mm256_loadu_ps(multipliers + c));
    const __m256i rounded = _mm256_cvtps_epi32(_mm256_min_ps(_mm256_max_ps(scaled, low), high));
    _mm256_storeu_si256(address,
                        _mm256_add_epi32(rounded, _mm256_set1_epi32(operands.output_zero)));
  }
}

class Call {
 public:
  QC_AVX2 explicit Call(const qc_problem& problem)
      : output_(*problem.output),
        operands_(problem, QC_ROUND_F32_HALF_EVEN),
        layer_(operands_.layer),
        symmetric_(has_symmetric_weights(problem)),
        multipliers_(layer_.outputs() + kSlack),
        float_bias_(multipliers_.size()),
        sums_(multipliers_.size()) {
    const int32_t shift = problem.inputs[0]->dtype == QC_S8 ? 128 : 0;
    const int32_t zero = operands_.input_zero + shift;
    // The pixel after the last one is the padding.
    image_.assign(operands_.input.size() + layer_.inputs() + kSlack, static_cast<uint8_t>(zero));
    std::ranges::transform(operands_.input, image_.begin(),
                           [&](int16_t value) { return static_cast<uint8_t>(value + shift); });
    for (int64_t c = 0; c < layer_.outputs(); ++c) {
      const auto filter = operands_.filter(c);
      const int64_t centered = std::accumulate(filter.begin(), filter.end(), int64_t{0}) -
                               layer_.depth() * operands_.weight_zero[c];
      offsets_.push_back(operands_.bias[c] - zero * centered);
      multipliers_[c] = static_cast<float>(operands_.multiplier(c));
      if (operands_.float_bias.empty()) continue;
      float_bias_[c] = static_cast<float>(
          operands_.float_bias[c] / (double{operands_.input_scale} * operands_.weight_scale[c]));
    }
  }

  void run(const RowKernel& row_kernel) {
    std::vector<int64_t> indices;
    std::vector<const uint8_t*> pixels(layer_.taps());
    for (int64_t row = 0, rows = layer_.rows(); row < rows; ++row) {
      layer_.find_pixels(row, indices);
      std::ranges::transform(indices, pixels.begin(), [&](int64_t index) {
        return &image_[index < 0 ? operands_.input.size() : index * layer_.inputs()];
      });
      row_kernel(pixels, sums_.data());
      add_zero_point_terms(pixels);
      store_row(row);
    }
  }

 private:
  QC_AVX2 void add_zero_point_terms(std::span<const uint8_t* const> pixels) {
    for (int64_t group = 0, c = 0; group < layer_.groups; ++group) {
      int64_t patch_sum = 0;
      for (size_t tap = 0; tap < pixels.size() && !symmetric_; ++tap) {
        const uint8_t* first = pixels[tap] + group * layer_.group_inputs;
        patch_sum = std::accumulate(first, first + layer_.group_inputs, patch_sum);
      }
      for (int64_t i = 0; i < layer_.group_outputs; ++i, ++c) {
        sums_[c] =
            static_cast<int32_t>(sums_[c] + offsets_[c] - patch_sum * operands_.weight_zero[c]);
      }
    }
  }

  void store_row(int64_t row) {
    const int64_t first = layer_.output_offset(row, 0);
    const int64_t step = layer_.output_offset(row, 1) - first;
    const int64_t outputs = layer_.outputs();
    int32_t* sums = sums_.data();
    if (!is_8_bit(output_)) {
      for (int64_t c = 0; c < outputs; ++c)
        store(output_, first + c * step, operands_.finish(operands_.scale(sums[c], c)));
      return;
    }
    requantize(operands_, multipliers_.data(), float_bias_.data(), sums);
    uint8_t* bytes = static_cast<uint8_t*>(output_.data) + first;
    for (int64_t c = 0; c < outputs; ++c) bytes[c * step] = static_cast<uint8_t>(sums[c]);
  }

  const qc_tensor& output_;
  const Operands operands_;
  const Layer& layer_;
  bool symmetric_;
  std::vector<uint8_t> image_;
  std::vector<int64_t> offsets_;
  std::vector<float> multipliers_;
  std::vector<float> float_bias_;
  std::vector<int32_t> sums_;
};

using Takes = bool (*)(const qc_problem&, const Layer&);
using Pack = RowKernel (*)(const Layer&, std::span<const int16_t>);

Kernel make_kernel(const std::string& path, Takes takes, Pack pack) {
  return {.name = "builtin/avx2-" + path,
          .rounding = QC_ROUND_F32_HALF_EVEN,
          .saturation = QC_SATURATES_ADJACENT_PAIRS,
          .flags = QC_REUSE_ACROSS_SHAPES | QC_REUSE_ACROSS_QPARAMS,
          .isa = "avx2",
          .unavailable = missing_isa("avx2"),
          .select =
              [=](const qc_problem& p) {
                return p.op != QC_CONCAT && p.weights->dtype == QC_S8 && takes(p, Layer(p)) ? path
                                                                                            : "";
              },
          .prepare = [=](const qc_problem& first) -> Run {
            const Layer layer(first);
            return [row_kernel = pack(layer, unpack(*first.weights, layer.channels_first))](
                       const qc_problem& problem) { Call(problem).run(row_kernel); };
          }};
}

}  // namespace

std::vector<Kernel> kernels() {
  return {
      make_kernel(
          "fc", [](const qc_problem& p, const Layer&) { return p.op == QC_FULLY_CONNECTED; },
          pack_gemm),
      make_kernel(
          "conv", [](const qc_problem& p, const Layer&) { return p.op != QC_FULLY_CONNECTED; },
          pack_gemm),
      make_kernel(
          "depthwise",
          [](const qc_problem& p, const Layer& l) { return p.op == QC_CONV && l.is_depthwise(); },
          pack_depthwise),
      make_kernel(
          "groupwise",
          [](const qc_problem& p, const Layer& l) {
            return p.op == QC_CONV && l.groups > 1 && l.group_inputs <= 16;
          },
          pack_groupwise)};
}

}  // namespace quantcheck::kernels::avx2
