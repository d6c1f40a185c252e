#include "kernels/builtin/simd.h"

#include <algorithm>
#include <numeric>

namespace quantcheck::kernels::simd {
namespace {

class Call {
 public:
  Call(const InstructionSet& set, const qc_problem& problem)
      : set_(set),
        output_(*problem.output),
        operands_(problem, QC_ROUND_F32_HALF_EVEN),
        layer_(operands_.layer),
        symmetric_(has_symmetric_weights(problem)),
        multipliers_(layer_.outputs() + kSlack),
        float_bias_(multipliers_.size()),
        sums_(multipliers_.size()) {
    const int32_t shift = lowest_of(set.input_type) - lowest_of(problem.inputs[0]->dtype);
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
  void add_zero_point_terms(std::span<const uint8_t* const> pixels) {
    for (int64_t group = 0, c = 0; group < layer_.groups; ++group) {
      int64_t patch_sum = 0;
      for (size_t tap = 0; tap < pixels.size() && !symmetric_; ++tap) {
        const uint8_t* first = pixels[tap] + group * layer_.group_inputs;
        const auto* signed_first = reinterpret_cast<const int8_t*>(first);
        const int64_t count = layer_.group_inputs;
        patch_sum += set_.input_type == QC_U8
                         ? std::accumulate(first, first + count, int64_t{0})
                         : std::accumulate(signed_first, signed_first + count, int64_t{0});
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
        store(output_, first + c * step, operands_.result(sums[c], c));
      return;
    }
    set_.requantize(operands_, multipliers_.data(), float_bias_.data(), sums);
    uint8_t* bytes = static_cast<uint8_t*>(output_.data) + first;
    for (int64_t c = 0; c < outputs; ++c) bytes[c * step] = static_cast<uint8_t>(sums[c]);
  }

  const InstructionSet& set_;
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

Kernel make_kernel(const InstructionSet& set, const std::string& path, Takes takes, Pack pack) {
  return {.name = "builtin/" + set.name + "-" + path,
          .rounding = QC_ROUND_F32_HALF_EVEN,
          .saturation = set.saturation,
          .flags = QC_REUSE_ACROSS_SHAPES | QC_REUSE_ACROSS_QPARAMS,
          .isa = set.name,
          .unavailable = missing_isa(set.name),
          .select =
              [=](const qc_problem& p) {
                return p.op != QC_CONCAT && p.weights->dtype == QC_S8 && takes(p, Layer(p)) ? path
                                                                                            : "";
              },
          .prepare = [=](const qc_problem& first) -> Run {
            const Layer layer(first);
            return [set, row_kernel = pack(layer, unpack(*first.weights, layer.channels_first))](
                       const qc_problem& problem) { Call(set, problem).run(row_kernel); };
          }};
}

}  // namespace

void pack_weights(std::span<const int16_t> weights, int64_t depth, int64_t lanes, int64_t run,
                  std::vector<int8_t>& packed) {
  const int64_t channels = std::ssize(weights) / depth;
  const int64_t padded_depth = round_up(depth, run);
  const size_t start = packed.size();
  packed.resize(start + round_up(channels, lanes) * padded_depth);
  for (int64_t c = 0; c < channels; ++c) {
    for (int64_t k = 0; k < depth; ++k) {
      const int64_t vector = c / lanes * padded_depth / run + k / run;
      packed[start + (vector * lanes + c % lanes) * run + k % run] =
          static_cast<int8_t>(weights[c * depth + k]);
    }
  }
}

RowKernel pack_gemm(const Layer& layer, std::span<const int16_t> weights, int64_t lanes,
                    MultiplyPatch multiply) {
  std::vector<int8_t> packed;
  const int64_t per_group = layer.group_outputs * layer.depth();
  for (int64_t group = 0; group < layer.groups; ++group) {
    pack_weights(weights.subspan(group * per_group, per_group), layer.depth(), lanes, kQuad,
                 packed);
  }
  return [layer, multiply, packed = std::move(packed),
          patch = std::vector<uint8_t>(layer.depth() + kSlack)](
             std::span<const uint8_t* const> pixels, int32_t* sums) mutable {
    const int8_t* next = packed.data();
    for (int64_t group = 0; group < layer.groups; ++group) {
      uint8_t* end = patch.data();
      for (const uint8_t* pixel : pixels) {
        end = std::copy_n(pixel + group * layer.group_inputs, layer.group_inputs, end);
      }
      next = multiply(patch.data(), layer.depth(), next, layer.group_outputs,
                      sums + group * layer.group_outputs);
    }
  };
}

std::vector<Kernel> kernels_for(const InstructionSet& set) {
  const Takes fc = [](const qc_problem& p, const Layer&) { return p.op == QC_FULLY_CONNECTED; };
  const Takes conv = [](const qc_problem& p, const Layer&) { return p.op != QC_FULLY_CONNECTED; };
  const Takes depthwise = [](const qc_problem& p, const Layer& layer) {
    return p.op == QC_CONV && layer.is_depthwise();
  };
  const Takes groupwise = [](const qc_problem& p, const Layer& layer) {
    return p.op == QC_CONV && layer.groups > 1 && layer.group_inputs <= 16;
  };
  std::vector<Kernel> all{make_kernel(set, "fc", fc, set.gemm),
                          make_kernel(set, "conv", conv, set.gemm),
                          make_kernel(set, "depthwise", depthwise, set.depthwise)};
  if (set.groupwise != nullptr)
    all.push_back(make_kernel(set, "groupwise", groupwise, set.groupwise));
  return all;
}

}  // namespace quantcheck::kernels::simd
