// These are the scalar kernels for the operators without weights. They dequantize to float32,
// compute in float32 and quantize, as the simplest real libraries do. They share no arithmetic with
// the oracle.
#pragma once

#include "kernels/adapter.h"
#include "kernels/layer.h"

namespace quantcheck::kernels {

using Reals = std::vector<float>;

// These are the seven families of operators, each with the names of its members.
struct Family {
  std::string_view name;
  std::string_view operators;
};
inline constexpr Family kFamilies[] = {
    {"elementwise", "add sub mul"},
    {"pooling", "average_pool max_pool"},
    {"reductions", "mean sum softmax"},
    {"activations", "sigmoid tanh hard_swish leaky_relu gelu relu"},
    {"conversions", "quantize dequantize requantize"},
    {"batch-matmul", "batch_matmul"},
    {"movement", "resize pad rearrange"}};

Reals dequantized(const qc_tensor& tensor);
// Returns the real value of each output, in the problem's layout.
Reals results_of(const qc_problem& problem);
void write_results(const qc_problem& problem, const Reals& results);
inline void run_operator(const qc_problem& problem) { write_results(problem, results_of(problem)); }

// Returns a kernel for every case of these operators. A planted bug passes another `run`.
Kernel operator_kernel(std::string name, std::string_view operators, Run run = run_operator);

// Calls `visit(window)` for each output pixel of a pool. The offsets are those of channel 0.
struct PoolWindow {
  int64_t output = 0;
  std::vector<int64_t> pixels;  // These are the taps inside the image.
  int64_t padded_taps = 0;      // This counts the taps inside the padded image.
  int64_t all_taps = 0;
};
void for_each_window(const qc_problem& problem,
                     const std::function<void(const PoolWindow&)>& visit);
int64_t divisor_of(const qc_problem& problem, const PoolWindow& window);

// `pool(values, window)` gives one output from the real values of one channel's pixels.
Reals pooled(const qc_problem& problem,
             const std::function<float(const Reals&, const PoolWindow&)>& pool);
Reals pooled(const qc_problem& problem);
Reals resized(const qc_problem& problem);
Reals padded(const qc_problem& problem);
Reals rearranged(const qc_problem& problem);

}  // namespace quantcheck::kernels
