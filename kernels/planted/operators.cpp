// Planted bugs in the operators without weights. Each kernel takes the whole family of its bug.
#include "kernels/builtin/operators.h"

#include <cmath>
#include <deque>
#include <numeric>

#include "kernels/planted/fault.h"

namespace quantcheck::kernels::planted {
namespace {

// A Misread is a copy of a problem that a bug may change before the scalar kernel runs it.
class Misread {
 public:
  explicit Misread(const qc_problem& given) : p(given), output(*given.output) {
    for (int i = 0; i < p.input_count; ++i) inputs_[i] = &(input[i] = *given.inputs[i]);
    p.inputs = inputs_;
    p.output = &output;
  }

  bool is(const char* op) const { return qc_is_op(&p, op) != 0; }
  int32_t get(const char* name, int32_t index = 0) const {
    return qc_attribute_value(&p, name, index, 0);
  }
  // A new attribute hides the old one, because it comes first in the list.
  void set(const char* name, std::vector<int32_t> values, float real = 0,
           const char* choice = nullptr) {
    const std::vector<int32_t>& kept = values_.emplace_back(std::move(values));
    p.attributes = &attributes_.emplace_back(qc_attribute{
        p.attributes, name, static_cast<int32_t>(kept.size()), kept.data(), real, choice});
  }
  std::vector<int32_t> list(const char* name) const {
    const qc_attribute* found = qc_find_attribute(&p, name);
    return found == nullptr ? std::vector<int32_t>()
                            : std::vector(found->values, found->values + found->count);
  }
  // Gives input `index` other codes, each of which is `code(its index)`.
  void rewrite(int index, const std::function<double(int64_t)>& code) {
    qc_tensor changed = input[index];
    changed.data = values_.emplace_back(element_count(changed)).data();
    for (int64_t i = 0; i < element_count(changed); ++i) store(changed, i, code(i));
    input[index] = changed;
  }

  qc_problem p;
  qc_tensor input[2]{};
  qc_tensor output;
  Reals results;  // If a bug sets these, they are written in place of the right ones.

 private:
  const qc_tensor* inputs_[2]{};
  std::deque<qc_attribute> attributes_;
  std::deque<std::vector<int32_t>> values_;
};

struct OperatorBug {
  const char* name;
  void (*misread)(Misread&);
};

constexpr int32_t kNoZeroPoint = 0;

// Gives the input the output's shape, with its values repeated in order.
void repeat_as_a_whole(Misread& m, int index, int own_axes) {
  const qc_tensor old = m.input[index];
  qc_tensor& input = m.input[index];
  input.rank = m.output.rank;
  std::copy_n(m.output.shape, input.rank - own_axes, input.shape);
  std::copy_n(old.shape + old.rank - own_axes, own_axes, input.shape + input.rank - own_axes);
  m.rewrite(index, [&](int64_t i) { return qc_load(&old, i % element_count(old)); });
}

const std::vector<OperatorBug> kElementwiseBugs{
    {"operand-order/sub-swaps-a-scalar-first-input",
     [](Misread& m) {
       if (element_count(m.input[0]) == 1 && element_count(m.input[1]) > 1)
         std::swap(m.input[0], m.input[1]);
     }},
    {"broadcast/second-input-repeats-as-a-whole",
     [](Misread& m) {
       if (m.output.rank == 4 && qc_columns(&m.input[1]) == qc_columns(&m.output))
         repeat_as_a_whole(m, 1, 0);
     }},
    {"zero-point/mul-by-a-scalar",
     [](Misread& m) {
       if (m.is("mul") && element_count(m.input[1]) == 1 && element_count(m.output) >= 16)
         m.input[1].zero_point = &kNoZeroPoint;
     }},
    // -128 * -128 is the one product whose double does not fit int16.
    {"unmodelled/mul-of-the-two-least-codes", [](Misread& m) {
       if (!m.is("mul") || m.input[0].dtype != QC_S8) return;
       m.results = results_of(m.p);
       for (int64_t i = 0; i < std::ssize(m.results); ++i) {
         const auto code = [&](int side) {
           return qc_code(&m.input[side], qc_broadcast_index(&m.input[side], &m.output, 0, i));
         };
         if (code(0) == INT8_MIN && code(1) == INT8_MIN) m.results[i] /= 2;
       }
     }}};

const std::vector<OperatorBug> kPoolingBugs{
    {"divisor/pool-counts-the-overhang",
     [](Misread& m) {
       if (m.get("count_include_pad") == 0 || m.get("divisor_override") != 0) return;
       m.results = pooled(m.p, [](const Reals& values, const PoolWindow& window) {
         return std::accumulate(values.begin(), values.end(), 0.0F) /
                static_cast<float>(window.all_taps);
       });
     }},
    {"padding-value/max-pool-pads-with-the-zero-point",
     [](Misread& m) {
       if (!m.is("max_pool") || m.get("ceil_mode") != 0) return;
       m.results = pooled(m.p, [](const Reals& values, const PoolWindow& window) {
         return std::max(std::ranges::max(values),
                         window.padded_taps > std::ssize(values) ? 0 : -HUGE_VALF);
       });
     }},
    {"narrow-accumulator/pool-sum-in-16-bits", [](Misread& m) {
       if (!m.is("average_pool") || !is_8_bit(m.input[0])) return;
       const float scale = scale_of(m.input[0]);
       m.results = pooled(m.p, [&](const Reals& values, const PoolWindow& window) {
         int64_t sum = 0;
         for (const float value : values) sum += std::lrint(value / scale);
         return static_cast<float>(static_cast<int16_t>(sum)) * scale /
                static_cast<float>(divisor_of(m.p, window));
       });
     }}};

const std::vector<OperatorBug> kReductionBugs{
    {"attribute/softmax-ignores-beta",
     [](Misread& m) {
       if (m.input[0].dtype == QC_U8) m.set("beta", {}, 1);
     }},
    {"clamp/softmax-of-one-wraps",
     [](Misread& m) {
       if (m.is("softmax") && m.output.dtype == QC_S8 && scale_of(m.output) == 0x1p-8F)
         m.p.output_max = INT32_MAX;
     }},
    {"unmodelled/mean-counts-in-12-bits", [](Misread& m) {
       if (!m.is("mean") || element_count(m.output) == 0) return;
       const int64_t count = element_count(m.input[0]) / element_count(m.output);
       m.results = results_of(m.p);
       for (float& value : m.results)
         value *= static_cast<float>(count) / static_cast<float>((count - 1) % 4096 + 1);
     }}};

const std::vector<OperatorBug> kActivationBugs{
    {"lost-sign/negative-alpha",
     [](Misread& m) { m.set("alpha", {}, std::abs(qc_attribute_real(&m.p, "alpha"))); }},
    {"attribute/leaky-relu-takes-the-greater",
     [](Misread& m) {
       if (!m.is("leaky_relu")) return;
       m.results = dequantized(m.input[0]);
       for (float& x : m.results) x = std::max(x, x * qc_attribute_real(&m.p, "alpha"));
     }},
    {"unmodelled/one-entry-of-the-hard-swish-table", [](Misread& m) {
       if (!m.is("hard_swish") || m.input[0].dtype != QC_U8) return;
       const qc_tensor old = m.input[0];
       m.rewrite(0, [&](int64_t i) { return qc_code(&old, i) == 208 ? 192 : qc_code(&old, i); });
     }}};

const std::vector<OperatorBug> kConversionBugs{
    // cvtps2dq gives INT32_MIN for whatever it cannot convert.
    {"requantizer-overflow/quantize-of-infinity",
     [](Misread& m) {
       m.results = results_of(m.p);
       std::ranges::replace(m.results, HUGE_VALF, -HUGE_VALF);
     }},
    {"rounding/requantize-truncates-its-tail",
     [](Misread& m) {
       if (!m.is("requantize") || element_count(m.output) < 32) return;
       m.results = results_of(m.p);
       const float step = scale_of(m.output);
       for (size_t i = m.results.size() / 32 * 32; i < m.results.size(); ++i)
         m.results[i] = std::trunc(m.results[i] / step) * step;
     }},
    {"zero-point/dequantize-of-s16", [](Misread& m) {
       if (m.is("dequantize") && m.input[0].dtype == QC_S16) m.input[0].zero_point = &kNoZeroPoint;
     }}};

// vpmaddubsw takes the first input as u8 and the second as s8.
void saturate_matmul(Misread& m) {
  const auto& [a, b] = m.input;
  if (a.dtype != QC_U8 || b.dtype != QC_S8 || m.get("transpose_a") != 0 ||
      m.get("transpose_b") != 0)
    return;
  m.results = results_of(m.p);
  const int64_t depth = qc_columns(&a);
  const int64_t columns = qc_columns(&b);
  const int64_t rows = a.shape[a.rank - 2];
  for (int64_t i = 0; i < std::ssize(m.results); ++i) {
    const int64_t line = i / columns;
    const int64_t x =
        (qc_broadcast_index(&a, &m.output, 2, line / rows) * rows + line % rows) * depth;
    const int64_t w =
        qc_broadcast_index(&b, &m.output, 2, line / rows) * depth * columns + i % columns;
    const auto product = [&](int64_t k) {
      return qc_code(&a, x + k) * qc_code(&b, w + k * columns);
    };
    int64_t error = 0;
    for (int64_t k = 0; k + 1 < depth; k += 2) {
      const int32_t pair = product(k) + product(k + 1);
      error += std::clamp(pair, INT16_MIN, INT16_MAX) - pair;
    }
    m.results[i] += static_cast<float>(error) * scale_of(a) * scale_of(b);
  }
}

const std::vector<OperatorBug> kMatmulBugs{
    {"int16-pair-saturation/batch-matmul", saturate_matmul},
    {"operand-order/square-matrix-not-transposed",
     [](Misread& m) {
       const qc_tensor& b = m.input[1];
       if (qc_columns(&b) == b.shape[b.rank - 2]) m.set("transpose_b", {0});
     }},
    {"broadcast/matrices-repeat-as-a-whole", [](Misread& m) { repeat_as_a_whole(m, 0, 2); }}};

const std::vector<OperatorBug> kMovementBugs{
    {"coordinates/corners-not-aligned-when-shrinking",
     [](Misread& m) {
       if (qc_attribute_is(&m.p, "coordinates", "align_corners") &&
           element_count(m.output) < element_count(m.input[0]))
         m.set("coordinates", {0}, 0, "half_pixel");
     }},
    {"padding-value/pad-with-a-stored-0",
     [](Misread& m) {
       if (qc_attribute_real(&m.p, "pad_value") == 0 && m.output.rank == 4)
         m.set("pad_value", {}, static_cast<float>(-zero_point_of(m.output)) * scale_of(m.output));
     }},
    {"unmodelled/gather-index-in-8-bits", [](Misread& m) {
       std::vector<int32_t> indices = m.list("indices");
       for (int32_t& index : indices) index &= UINT8_MAX;
       if (!indices.empty()) m.set("indices", indices);
     }}};

// In a window that reaches the padding, this looks like padding that can win the maximum.
void start_maximum_at_0(Misread& m) {
  if (!m.is("max_pool")) return;
  m.results = results_of(m.p);
  for (float& value : m.results) value = std::max(value, 0.0F);
}

Kernel misreading_kernel(const Family& family, const OperatorBug& bug) {
  return operator_kernel(std::string("planted/") + bug.name, family.operators,
                         [bug](const qc_problem& problem) {
                           Misread m(problem);
                           if (element_count(m.output) > 0) bug.misread(m);
                           write_results(m.p, m.results.empty() ? results_of(m.p) : m.results);
                         });
}

}  // namespace

void add_operator_kernels(std::vector<Kernel>& all) {
  const Family* family = kFamilies;
  for (const auto* bugs : {&kElementwiseBugs, &kPoolingBugs, &kReductionBugs, &kActivationBugs,
                           &kConversionBugs, &kMatmulBugs, &kMovementBugs}) {
    for (const OperatorBug& bug : *bugs) all.push_back(misreading_kernel(*family, bug));
    if (bugs == &kMatmulBugs) {
      all.push_back(
          misreading_kernel(*family, {"control/batch-matmul-saturates", saturate_matmul}));
      all.back().saturation = QC_SATURATES_ADJACENT_PAIRS;
    }
    if (bugs == &kPoolingBugs)
      all.push_back(misreading_kernel(*family, {"three-faults/like-padding", start_maximum_at_0}));
    ++family;
  }
}

}  // namespace quantcheck::kernels::planted
