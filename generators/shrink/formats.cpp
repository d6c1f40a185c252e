// Shrink passes for blocks, offsets, quantizers and the types beyond 8 bits.
#include "generators/edits.h"
#include "generators/shrink/shrinker.h"

namespace quantcheck {

void simplify_format(Shrinker& shrinker) {
  if (is_static_8_bit(shrinker.best())) return;
  using enum DType;
  shrinker.attempt([](Case& test) { test.weights.offset.clear(); });
  shrinker.attempt([](Case& test) { test.quantizer = Quantizer::none; });
  shrinker.attempt([](Case& test) { set_float_dtypes(test, f32); });
  shrinker.attempt([](Case& test) { set_scale_dtype(test.weights, f32); });
  shrinker.attempt([](Case& test) {
    if (is_half(test.output.dtype)) set_output_dtype(test, f32);
  });
  shrinker.attempt([](Case& test) {
    if (is_half(test.input().dtype)) set_input_dtype(test, f32);
  });
  shrinker.attempt([](Case& test) {
    if (test.bias && is_half(test.bias->dtype)) set_bias_dtype(test, f32);
  });
  for (const DType type : {s8, u8})
    shrinker.attempt_refitted([=](Case& test) { set_dtype(test.weights, type); });
  shrinker.attempt_refitted([](Case& test) { set_granularity(test, Granularity::channel); });
  for (const float offset : {0.0F, 1.0F})
    shrinker.attempt([=](Case& test) { std::ranges::fill(test.weights.offset, offset); });
}

void delete_blocks(Shrinker& shrinker) {
  if (shrinker.best().weights.block == 0) return;
  // Whole blocks go, so that the last one stays as long as it is.
  for (const int64_t blocks : smaller_integers(shrinker.best().weights.blocks_per_channel(), 1)) {
    const Tensor& weights = shrinker.best().weights;
    const int64_t cut = (weights.blocks_per_channel() - blocks) * weights.block;
    if (shrinker.attempt_geometry([&](Geometry& g) { g.group_inputs -= cut; })) break;
  }
  // The blocks get shorter, and each keeps its parameters.
  for (const int64_t block : smaller_integers(shrinker.best().weights.block, 1)) {
    const auto shorten = [&](Case& test) {
      const Tensor old = test.weights;
      Geometry geometry = geometry_of(test);
      const int64_t last = (geometry.group_inputs - 1) % old.block + 1;
      geometry.group_inputs = (old.blocks_per_channel() - 1) * block +
                              (last == old.block ? block : std::clamp<int64_t>(block - 1, 1, last));
      resize(test, geometry);
      test.weights.block = block;
      std::tie(test.weights.scale, test.weights.zero_point, test.weights.offset) =
          std::tie(old.scale, old.zero_point, old.offset);
    };
    if (shrinker.attempt_reshaped(shorten)) break;
  }
}

}  // namespace quantcheck
