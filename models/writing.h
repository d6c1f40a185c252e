// Declares what all file writers share. The adapters for ONNX Runtime and TFLite link the writers
// of those two formats, so nothing here may need more than the oracle.
#pragma once

#include "models/elements.h"
#include "models/errors.h"
#include "oracle/operators/form.h"

namespace quantcheck {

struct Export {
  std::string bytes;
  // Each note tells the user how the file differs from the case. The arithmetic never differs.
  std::vector<std::string> notes;
};

// True for an FC, a conv and a transposed conv.
inline bool is_fc_or_conv(const Case& test) {
  return test.op == Op::fully_connected || is_conv(test);
}

inline bool has_input_list(const Case& test) { return operator_of(test).operands.has_input_list; }

// Refuses the parts of a format that only .npz and .c files can hold: tables, codes of an odd
// number of bits, 8-bit scales, an input's own blocks and sums in f16.
void require_plain_codes(const Case& test, std::string_view format);
void require_static_8_bit(const Case& test, std::string_view format);

// True if the output has the first input's type, scale and zero point.
bool keeps_parameters(const Case& test);
// Returns the index at which a slice ends on an axis, as Python would write it. `before_start`
// stands for the place before the first element.
int64_t slice_end(const Case& test, size_t axis, int64_t before_start);

// Refuses what no model can hold, and returns notes on what a model leaves to its runtime.
Export begin_model(const Case& test, std::string_view format);

// Returns "input", or for a list of inputs "input_0", "input_1" and so on.
std::string input_name(const Case& test, size_t index);

// Returns the weights in the order of ONNX and PyTorch: [outputs, inputs per group, taps...], or
// for a transposed conv [inputs, outputs per group, taps...]. The parameters are left as they are.
Tensor channels_first_weights(const Case& test);

// Returns the entry of the weights' scales or zero points that each output channel uses.
template <class T>
std::vector<T> per_channel(const Case& test, const std::vector<T>& parameters) {
  std::vector<T> values(test.output_channels());
  for (int64_t c = 0; c < test.output_channels(); ++c)
    values[c] = parameters[test.parameter_index(c)];
  return values;
}

// No file format has parameters per group, so this repeats them for each output channel.
Case without_group_parameters(Case test);

// Returns an integer bias's parameters, without data: its scale is input scale x weight scale.
Tensor bias_parameters(const Case& test, DType type);

template <class T>
std::vector<T> transposed(const std::vector<T>& matrix, size_t rows) {
  std::vector<T> result(matrix.size());
  const size_t columns = matrix.size() / rows;
  for (size_t i = 0; i < matrix.size(); ++i) result[i % columns * rows + i / columns] = matrix[i];
  return result;
}

}  // namespace quantcheck
