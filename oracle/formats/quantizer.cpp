#include "oracle/formats/quantizer.h"

#include <algorithm>
#include <cmath>

namespace quantcheck {
namespace {

void turn_into_codes(const Case& test, Tensor& input) {
  // This margin is far more than float32 rounding can move a value of 255 steps.
  constexpr double kNearTie = 0x1p-10;
  const auto round_up = [](double steps) { return std::floor(steps + 0.5 + kNearTie); };
  const QuantizerInfo& info = info_of(test.quantizer);
  Tensor codes = input;
  codes.dtype = info.is_symmetric ? DType::s8 : DType::u8;
  for (const QuantizerRun& run : quantizer_runs(test, input)) {
    const double step = run.step > 0 ? run.step : 1;
    const double zero = info.is_symmetric ? 0 : round_up(-run.low / step);
    for (size_t i = run.begin; i < run.end; ++i)
      codes.set_value(i, round_up(input.value(i) / step) + zero);
    codes.zero_point[0] = std::max(codes.zero_point[0], static_cast<int32_t>(zero));
  }
  input = std::move(codes);
}

}  // namespace

const QuantizerInfo& info_of(Quantizer quantizer) {
  using enum QuantizerInfo::Scope;
  static constexpr QuantizerInfo kQuantizers[] = {
      {},                               // none
      {tensor, true, 127},              // tensor-symmetric
      {tensor, false, 255},             // tensor-asymmetric
      {tensor, false, 127},             // tensor-7-bit
      {row, true, 127},                 // row-symmetric
      {row, false, 255},                // row-asymmetric
      {block, true, 127},               // block-symmetric
      {block, true, 127, DType::f16}};  // block-symmetric-f16
  return kQuantizers[static_cast<size_t>(quantizer)];
}

std::vector<QuantizerRun> quantizer_runs(const Case& test, const Tensor& input) {
  using Scope = QuantizerInfo::Scope;
  const QuantizerInfo& info = info_of(test.quantizer);
  std::vector<QuantizerRun> runs;
  const size_t size = input.data.size();
  if (size == 0) return runs;
  size_t row = test.windows.empty() ? input.shape.back() : size / input.shape.front();
  if (info.scope == Scope::tensor) row = size;
  const size_t length = info.scope == Scope::block ? test.weights.block : row;
  for (size_t start = 0; start < size; start += row) {
    for (size_t begin = start; begin < start + row; begin += length) {
      QuantizerRun run{begin, std::min(begin + length, start + row)};
      double high = 0;
      for (size_t i = run.begin; i < run.end; ++i) {
        run.low = std::min(run.low, input.value(i));
        high = std::max(high, input.value(i));
      }
      run.step = (info.is_symmetric ? std::max(high, -run.low) : high - run.low) / info.steps;
      runs.push_back(run);
    }
  }
  return runs;
}

bool adopt_quantizer(std::span<const Quantizer> declared,
                     const std::function<bool(const Case&)>& is_taken, Case& test) {
  if (!is_float(test.input().dtype)) return false;
  const Quantizer own = test.quantizer;
  for (const Quantizer other : declared) {
    if (other == own ||
        (info_of(other).scope == QuantizerInfo::Scope::block && test.weights.block == 0))
      continue;
    test.quantizer = other;
    if (is_taken(test)) return true;
  }
  test.quantizer = own;
  return false;
}

Case with_input_codes(Case test) {
  for (Call& call : test.earlier_calls) turn_into_codes(test, call.input);
  turn_into_codes(test, test.input());
  test.quantizer = Quantizer::none;
  return test;
}

}  // namespace quantcheck
