// These hypotheses model kernels that mishandle packed weights, blocks, offsets, 16-bit floats or
// 64-bit sums.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "properties/triage/hypothesis.h"

namespace quantcheck {
namespace {

bool is_packed(const Case& test) {
  return test.has_weights() && bits_of(test.weights.dtype) <= 4 && bits_of(test.weights.dtype) != 3;
}
bool has_blocks(const Case& test) { return test.weights.block > 0; }
bool has_offsets(const Case& test) { return !test.weights.offset.empty(); }
bool is_new_format(const Case& test) { return !is_static_8_bit(test); }

void add_packing(Hypotheses& all) {
  // `source(k, codes in a byte, block)` is where weight k of a channel is read from. What lies past
  // the depth is taken to be zero.
  const auto add = [&](std::string what, int64_t (*source)(int64_t, int64_t, int64_t)) {
    add_weights_edit(all, Cause::weight_packing, std::move(what), is_packed, [=](Tensor& w) {
      const std::vector<int32_t> old = w.data;
      const int64_t depth = std::ssize(old) / w.shape.front();
      for (int64_t i = 0; i < std::ssize(old); ++i) {
        const int64_t k = source(i % depth, 8 / bits_of(w.dtype), w.block > 0 ? w.block : depth);
        w.data[i] = k < depth ? old[i - i % depth + k] : 0;
      }
    });
  };
  add("the codes of each byte are read in reverse order",
      [](int64_t k, int64_t codes, int64_t) { return k ^ (codes - 1); });
  add("neighbouring codes are read as if a byte held one from each half of the block",
      [](int64_t k, int64_t, int64_t block) {
        const int64_t half = (block + 1) / 2;
        return k / block * block + k % block % half * 2 + k % block / half;
      });
  add("a byte holds a code from each half of the block, and they are read as neighbours",
      [](int64_t k, int64_t, int64_t block) {
        return k / block * block + k % block / 2 + k % block % 2 * ((block + 1) / 2);
      });
  const auto add_codes = [&](std::string what, int32_t (*read)(int32_t code, DType type)) {
    add_weights_edit(all, Cause::weight_packing, std::move(what), is_packed, [=](Tensor& w) {
      for (int32_t& code : w.data) code = read(code, w.dtype);
    });
  };
  add_codes("a signed code is read without its sign",
            [](int32_t code, DType type) { return code & ((1 << bits_of(type)) - 1); });
  add_codes("an unsigned code is read with a sign", [](int32_t code, DType type) {
    return lowest(type) == 0 && code >= middle(type) ? code - 2 * middle(type) : code;
  });
}

void add_block_indexing(Hypotheses& all) {
  // `source(channel, block, weights)` is the index of the parameters that the kernel uses for that
  // block.
  const auto add = [&](std::string_view whose, int64_t (*source)(int64_t, int64_t, const Tensor&)) {
    const auto reindex = [=](const Tensor& w, auto& list) {
      const auto old = list;
      const int64_t blocks = w.blocks_per_row();
      for (int64_t i = 0; i < std::ssize(old); ++i)
        list[i] = old[source(i / blocks, i % blocks, w)];
    };
    const auto add_part = [&](std::string_view part, const std::function<void(Tensor&)>& edit) {
      add_weights_edit(all, Cause::block_index, fmt::format("a block uses the {} {}", part, whose),
                       has_blocks, edit);
      all.back().is_telling = [](const Case& test) { return test.weights.blocks_per_row() > 1; };
    };
    add_part("scale", [=](Tensor& w) { reindex(w, w.scale); });
    add_part("zero point", [=](Tensor& w) { reindex(w, w.zero_point); });
    add_part("offset", [=](Tensor& w) { reindex(w, w.offset); });
    add_part("parameters", [=](Tensor& w) {
      reindex(w, w.scale);
      reindex(w, w.zero_point);
      reindex(w, w.offset);
    });
  };
  add("of the block before it", [](int64_t c, int64_t b, const Tensor& w) {
    return c * w.blocks_per_row() + std::max<int64_t>(b - 1, 0);
  });
  add("of the block after it", [](int64_t c, int64_t b, const Tensor& w) {
    return c * w.blocks_per_row() + std::min(b + 1, w.blocks_per_row() - 1);
  });
  add("of its channel's first block",
      [](int64_t c, int64_t, const Tensor& w) { return c * w.blocks_per_row(); });
  add("that it would have if a short last block had none",
      [](int64_t c, int64_t b, const Tensor& w) { return c * (w.shape.back() / w.block) + b; });
  add("that it would have if they went by block and then by channel",
      [](int64_t c, int64_t b, const Tensor& w) { return b * w.shape.front() + c; });
}

void add_dropped_blocks(Hypotheses& all) {
  // `kept(depth, block)` is how many products stay in the sum.
  const auto add = [&](std::string_view what, int64_t (*kept)(int64_t, int64_t)) {
    add_weights_edit(all, Cause::dropped_tail, fmt::format("{} is left out of the sum", what),
                     has_blocks, [=](Tensor& w) {
                       const int64_t depth = w.shape.back();
                       w.for_each_run([&](size_t index, size_t begin, size_t end) {
                         if (static_cast<int64_t>(begin) % depth < kept(depth, w.block)) return;
                         std::fill_n(&w.data[begin], end - begin, w.zero_point[index]);
                         if (!w.offset.empty()) w.offset[index] = 0;
                       });
                     });
    all.back().is_telling = [=](const Case& test) {
      return test.weights.block > 0 && kept(test.weights.shape.back(), test.weights.block) > 0;
    };
  };
  add("a short last block", [](int64_t depth, int64_t block) { return depth / block * block; });
  add("the last block", [](int64_t depth, int64_t block) { return (depth - 1) / block * block; });
}

void add_parameter_formats(Hypotheses& all) {
  for (const auto& [how, times] : {std::pair{"dropped", 0.0F}, {"negated", -1.0F}}) {
    add_weights_edit(all, Cause::zero_point, fmt::format("the weights' offset is {}", how),
                     has_offsets, [=](Tensor& w) {
                       for (float& offset : w.offset) offset *= times;
                     });
  }
  add_weights_edit(all, Cause::zero_point, "the weights' zero point is taken to be the middle code",
                   is_new_format,
                   [](Tensor& w) { std::ranges::fill(w.zero_point, middle(w.dtype)); });
  for (const DType type : {DType::f16, DType::bf16}) {
    add_weights_edit(all, Cause::scale,
                     fmt::format("the weights' scales pass through {}", name_of(type)),
                     is_new_format, [=](Tensor& w) {
                       for (float& scale : w.scale)
                         scale = static_cast<float>(round_to(type, scale));
                     });
  }
  all.push_back({Cause::clamp, "the fused clamp is not applied", model_of_case([](Case& test) {
                   test.output.min = test.output.max = std::nullopt;
                   return test.has_float_sums();
                 })});
}

double truncated_to(DType type, double value) {
  if (value == 0 || !std::isfinite(value)) return value;
  const TypeInfo& info = info_of(type);
  const double spacing =
      std::ldexp(1, std::max(std::ilogb(value), 1 - info.max_exponent) + 1 - info.precision);
  return std::trunc(value / spacing) * spacing;
}

// Models a kernel whose sums are right, and which passes each one through `store`. `store` is
// monotonic, so the ends of the bound give the least and the greatest value that the kernel can
// write.
Model model_of_stores(std::function<double(DType output, double)> store) {
  return [store = std::move(store)](const Observation& seen) -> Misses {
    if (!seen.test.has_float_sums()) return std::nullopt;
    const Output& output = seen.test.output;
    return indices_where(seen.got.size(), [&](size_t i) {
      const auto end = [&](double side) {
        const double real = seen.reference.real(i) + side * seen.reference.bounds[i];
        return round_to(output.dtype, store(output.dtype, clamp_real(real, output)));
      };
      const double got = seen.got[i];
      return got < end(-1) || got > end(1) || store(output.dtype, got) != got;
    });
  };
}

void add_narrow_results(Hypotheses& all) {
  all.push_back({Cause::rounding, "the result is cut to the output's type, and not rounded",
                 model_of_stores(truncated_to)});
  for (const DType type : {DType::f16, DType::bf16}) {
    all.push_back({Cause::rounding, fmt::format("the result passes through {}", name_of(type)),
                   model_of_stores([=](DType, double real) { return round_to(type, real); })});
  }
}

void add_narrow_64_bit_sums(Hypotheses& all) {
  const auto add = [&](std::string_view how, double (*narrow)(double)) {
    all.push_back(
        {Cause::narrow_accumulator, fmt::format("a sum that needs 64 bits {} in int32", how),
         model_of_reference([=](const Case& test, Reference& reference) {
           for (size_t i = 0; i < reference.size(); ++i)
             reference.sums[i] += narrow(reference.accumulator(i)) - reference.accumulator(i);
           return test.has_64_bit_sums();
         })});
  };
  add("wraps", wrapped_to_int32);
  add("saturates", [](double sum) { return std::clamp<double>(sum, INT32_MIN, INT32_MAX); });
  all.push_back({Cause::bias, "the bias is cut to int32", model_of_case([](Case& test) {
                   if (!test.has_bias(DType::s64)) return false;
                   for (double& value : test.bias->data) value = wrapped_to_int32(value);
                   return true;
                 })});
}

}  // namespace

void add_format_hypotheses(Hypotheses& all) {
  add_packing(all);
  add_block_indexing(all);
  add_dropped_blocks(all);
  add_parameter_formats(all);
  add_narrow_results(all);
  add_narrow_64_bit_sums(all);
}

}  // namespace quantcheck
