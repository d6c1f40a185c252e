#include "oracle/formats/quantizer.h"

#include <algorithm>
#include <cmath>

#include "oracle/formats/encoding.h"

namespace quantcheck {
namespace {

void turn_into_codes(const Case& test, Tensor& input) {
  // This margin is far more than float32 rounding can move a value of 255 steps.
  constexpr double kNearTie = 0x1p-10;
  const auto round_up = [](double steps) { return std::floor(steps + 0.5 + kNearTie); };
  const QuantizerInfo& info = info_of(test.quantizer);
  Tensor codes = input;
  codes.dtype = info.is_symmetric ? DType::s8 : DType::u8;
  codes.block = 0;
  for (const QuantizerRun& run : quantizer_runs(test, input)) {
    const double step = run.step > 0 ? run.step : 1;
    const double zero = info.is_symmetric ? 0 : round_up(-run.low / step);
    for (size_t i = run.begin; i < run.end; ++i) {
      const double steps = input.value(i) / step;
      const double stretch = info.clips ? std::max(steps, 0.0) / info.steps : 0;
      codes.set_value(i, round_up(steps + stretch) + zero);
    }
    codes.zero_point[0] = std::max(codes.zero_point[0], static_cast<int32_t>(zero));
  }
  input = std::move(codes);
}

}  // namespace

const QuantizerInfo& info_of(Quantizer quantizer) {
  using enum QuantizerInfo::Scope;
  static constexpr QuantizerInfo kQuantizers[] = {
      {},                              // none
      {tensor, true, 127},             // tensor-symmetric
      {tensor, false, 255},            // tensor-asymmetric
      {tensor, false, 127},            // tensor-7-bit
      {row, true, 127},                // row-symmetric
      {row, false, 255},               // row-asymmetric
      {block, true, 127},              // block-symmetric
      {block, true, 127, DType::f16},  // block-symmetric-f16
      {.scope = tensor, .clips = true},
      {.scope = row, .clips = true},
      {.scope = block, .clips = true}};
  return kQuantizers[static_cast<size_t>(quantizer)];
}

int64_t usual_input_block(const Tensor& weights) {
  const Encoding input = info_of(weights.encoding).input;
  return input == Encoding::none ? weights.block : info_of(input).block;
}

int64_t input_block(const Case& test) {
  const bool is_usual = test.input().block == 0 && quantizes_blocks(test.quantizer);
  return is_usual ? usual_input_block(test.weights) : test.input().block;
}

bool keeps_f16_block_sums(const Case& test) {
  return is_half(info_of(test.quantizer).step_type) || info_of(test.input().encoding).has_f16_sums;
}

std::vector<QuantizerRun> quantizer_runs(const Case& test, const Tensor& input) {
  using Scope = QuantizerInfo::Scope;
  const QuantizerInfo& info = info_of(test.quantizer);
  std::vector<QuantizerRun> runs;
  const size_t size = input.data.size();
  if (size == 0) return runs;
  size_t row = test.windows.empty() ? input.shape.back() : size / input.shape.front();
  if (info.scope == Scope::tensor) row = size;
  const size_t length = info.scope == Scope::block ? input_block(test) : row;
  for (size_t start = 0; start < size; start += row) {
    for (size_t begin = start; begin < start + row; begin += length) {
      QuantizerRun run{begin, std::min(begin + length, start + row)};
      for (size_t i = run.begin; i < run.end; ++i) {
        run.low = std::min(run.low, input.value(i));
        run.high = std::max(run.high, input.value(i));
      }
      run.step =
          (info.is_symmetric ? std::max(run.high, -run.low) : run.high - run.low) / info.steps;
      runs.push_back(run);
    }
  }
  return runs;
}

Case with_input_codes(Case test) {
  for (Call& call : test.earlier_calls) turn_into_codes(test, call.input);
  turn_into_codes(test, test.input());
  test.quantizer = Quantizer::none;
  return test;
}

}  // namespace quantcheck
