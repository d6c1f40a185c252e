// These are the SIMD kernels for add, pooling and requantize, on 8-bit codes. They are written with
// the compiler's vector types, which become AVX2 on x86-64 and NEON on AArch64.
#include <cmath>
#include <cstring>

#include "kernels/builtin/operators.h"
#include "kernels/builtin/simd.h"

#ifdef __x86_64__
#define QC_VECTORS __attribute__((target("avx2")))
#else
#define QC_VECTORS
#endif

namespace quantcheck::kernels::simd {
namespace {

constexpr int64_t kCodeLanes = 8;
using Bytes = uint8_t __attribute__((vector_size(kCodeLanes)));
using Integers = int32_t __attribute__((vector_size(4 * kCodeLanes)));
using Floats = float __attribute__((vector_size(4 * kCodeLanes)));

// A Codes reads a tensor's codes, less their zero point.
class Codes {
 public:
  explicit Codes(const qc_tensor& tensor)
      : bytes_(static_cast<const uint8_t*>(tensor.data)),
        flip_(tensor.dtype == QC_S8 ? 0x80 : 0),
        zero_(tensor.zero_point[0] + flip_) {}

  // Loads `count` codes, or with a step of 0 one code into every lane.
  QC_VECTORS Integers load(int64_t first, int64_t count, int64_t step = 1) const {
    Bytes bytes{};
    if (step == 0) {
      bytes += bytes_[first];
    } else if (count >= kCodeLanes) {
      std::memcpy(&bytes, bytes_ + first, kCodeLanes);
    } else {
      std::memcpy(&bytes, bytes_ + first, count);
    }
    return (__builtin_convertvector(bytes, Integers) ^ flip_) - zero_;
  }

 private:
  const uint8_t* bytes_;
  int32_t flip_;  // This turns an s8 into a u8.
  int32_t zero_;
};

QC_VECTORS void store_steps(const qc_problem& p, int64_t first, int64_t count, Integers steps) {
  Integers codes = steps + p.output->zero_point[0];
  codes = codes < p.output_min ? p.output_min : codes;
  codes = codes > p.output_max ? p.output_max : codes;
  const Bytes bytes = __builtin_convertvector(codes, Bytes);
  std::memcpy(static_cast<uint8_t*>(p.output->data) + first, &bytes, std::min(count, kCodeLanes));
}

// Adding 1.5 * 2^23 rounds a small float to an integer, with ties to even.
QC_VECTORS Integers scaled(Integers values, float multiplier) {
  Floats steps = __builtin_convertvector(values, Floats) * multiplier;
  steps = steps < -512.0F ? -512.0F : steps;
  steps = steps > 512.0F ? 512.0F : steps;
  return __builtin_convertvector(steps + 0x1.8p23F, Integers) - (3 << 22);
}

float ratio_of(const qc_problem& p, int input) {
  return p.inputs[input]->scale[0] / p.output->scale[0];
}

// The two multipliers share a shift, which gives the larger one 21 bits.
QC_VECTORS void add_codes(const qc_problem& p) {
  const int shift = 20 - std::ilogb(std::max(ratio_of(p, 0), ratio_of(p, 1)));
  const auto fixed = [&](int input) {
    return static_cast<int32_t>(std::lrint(std::ldexp(ratio_of(p, input), shift)));
  };
  const int32_t times[] = {fixed(0), qc_is_op(&p, "sub") ? -fixed(1) : fixed(1)};
  const Codes codes[] = {Codes(*p.inputs[0]), Codes(*p.inputs[1])};
  const int64_t columns = qc_columns(p.output);
  for (int64_t row = 0; row < element_count(*p.output); row += columns) {
    const int64_t starts[] = {qc_broadcast_index(p.inputs[0], p.output, 0, row),
                              qc_broadcast_index(p.inputs[1], p.output, 0, row)};
    for (int64_t i = 0; i < columns; i += kCodeLanes) {
      Integers sum = Integers{} + (1 << (shift - 1));
      for (int input = 0; input < 2; ++input) {
        const int64_t step = qc_columns(p.inputs[input]) == 1 ? 0 : 1;
        sum += codes[input].load(starts[input] + i * step, columns - i, step) * times[input];
      }
      store_steps(p, row + i, columns - i, sum >> shift);
    }
  }
}

QC_VECTORS void pool_window(const qc_problem& p, const PoolWindow& window) {
  const Codes codes(*p.inputs[0]);
  const bool averages = qc_is_op(&p, "average_pool");
  const float multiplier =
      ratio_of(p, 0) / static_cast<float>(averages ? divisor_of(p, window) : 1);
  const int64_t channels = qc_columns(p.output);
  for (int64_t c = 0; c < channels; c += kCodeLanes) {
    Integers result = Integers{} + (averages ? 0 : INT32_MIN);
    for (const int64_t pixel : window.pixels) {
      const Integers values = codes.load(pixel + c, channels - c);
      result = averages ? result + values : (values > result ? values : result);
    }
    store_steps(p, window.output + c, channels - c, scaled(result, multiplier));
  }
}

QC_VECTORS void requantize_codes(const qc_problem& p) {
  const Codes codes(*p.inputs[0]);
  const float multiplier = ratio_of(p, 0);
  for (int64_t i = 0, count = element_count(*p.output); i < count; i += kCodeLanes)
    store_steps(p, i, count - i, scaled(codes.load(i, count - i), multiplier));
}

}  // namespace

std::vector<Kernel> operator_kernels_for(const std::string& isa) {
  const auto kernel = [&](const std::string& name, std::string domain, Run run) {
    return Kernel{.name = "builtin/" + isa + "-" + name,
                  .isa = isa,
                  .unavailable = missing_isa(isa),
                  .domain = std::move(domain),
                  .select = [](const qc_problem&) { return "vectors"; },
                  .prepare = unprepared(std::move(run))};
  };
  std::vector all{
      kernel("add", "(op == add or op == sub) and scale_ratio < 256 and scale_ratio * 1024 >= 1",
             add_codes),
      kernel("pool", "(op == average_pool or op == max_pool) and layout == NHWC",
             [](const qc_problem& p) {
               for_each_window(p, [&](const PoolWindow& w) { pool_window(p, w); });
             }),
      kernel("requantize", "op == requantize", requantize_codes)};
  all[0].accuracy = "multiplier_bits = 21";
  return all;
}

}  // namespace quantcheck::kernels::simd
