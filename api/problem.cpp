#include "api/problem.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "corpus/store.h"
#include "oracle/describe.h"
#include "oracle/form.h"
#include "oracle/geometry.h"
#include "oracle/layout.h"
#include "oracle/tolerance.h"

namespace quantcheck {
namespace {

// So that an output which the kernel does not write is unlikely to be right.
constexpr int kUnwritten = 0x5B;
constexpr std::string_view kReturns = ": the kernel returns status ";

void put(const qc_tensor& tensor, int64_t index, double value) {
  if (tensor.dtype == QC_F32) {
    const auto real = static_cast<float>(value);
    std::memcpy(static_cast<int32_t*>(tensor.data) + index, &real, sizeof real);
  } else if (tensor.dtype == QC_S32) {
    static_cast<int32_t*>(tensor.data)[index] = static_cast<int32_t>(value);
  } else {
    static_cast<uint8_t*>(tensor.data)[index] = static_cast<uint8_t>(static_cast<int32_t>(value));
  }
}

double get(const qc_tensor& tensor, size_t index) {
  if (tensor.dtype == QC_U8) return static_cast<const uint8_t*>(tensor.data)[index];
  if (tensor.dtype == QC_S8) return static_cast<const int8_t*>(tensor.data)[index];
  if (tensor.dtype == QC_S32) return static_cast<const int32_t*>(tensor.data)[index];
  float real = 0;
  std::memcpy(&real, static_cast<const int32_t*>(tensor.data) + index, sizeof real);
  return real;
}

// Channels last.
Values written(const Problem::Impl& impl, const Reference& reference) {
  Values values(reference.size());
  for (size_t i = 0; i < values.size(); ++i) values[i] = get(*impl.view.output, i);
  return data_from_layout(impl.test, reference.shape, std::move(values));
}

}  // namespace

qc_tensor& Problem::Impl::add(DType type, const Shape& shape, int64_t elements, int32_t slack) {
  qc_tensor& tensor = tensors.emplace_back(
      qc_tensor{static_cast<int32_t>(type), static_cast<int32_t>(shape.size())});
  std::ranges::copy(shape, tensor.shape);
  std::ranges::copy(row_major_strides(shape), tensor.strides);
  if (is_outline_) return tensor;
  // A block ends where its data does, so that a sanitizer sees an overrun of one byte. A block of
  // no bytes would have one.
  const size_t size = elements * size_of(type) + slack;
  const size_t lead = size == 0 ? alignment_ : 0;
  void* block = nullptr;
  if (posix_memalign(&block, alignment_, lead + size) != 0) throw std::bad_alloc();
  buffers_.emplace_back(block, std::free);
  tensor.data = std::memset(static_cast<char*>(block) + lead, kUnwritten, size);
  return tensor;
}

const qc_tensor* Problem::Impl::add(const Tensor& t, int32_t slack) {
  qc_tensor& tensor = add(t.dtype, to_layout(test, t.shape), memory_extent(t), slack);
  std::ranges::copy(t.strides, tensor.strides);
  tensor.qparam_count = static_cast<int32_t>(t.scale.size());
  tensor.scale = t.scale.data();
  tensor.zero_point = t.zero_point.data();
  if (is_outline_) return &tensor;
  const std::vector<int32_t> data = data_to_layout(test, t.shape, t.data);
  const std::vector<int64_t> offsets =
      t.strides.empty() ? std::vector<int64_t>{} : memory_offsets(t);
  for (int64_t i = 0; i < std::ssize(data); ++i)
    put(tensor, offsets.empty() ? i : offsets[i], data[i]);
  return &tensor;
}

Problem::Impl::Impl(Case given, const Contract& contract, bool is_outline)
    : test(std::move(given)),
      alignment_(std::max<size_t>(contract.alignment, sizeof(void*))),
      is_outline_(is_outline) {
  for (const Tensor& input : test.inputs) inputs.push_back(add(input, contract.overread_bytes));
  view = {.struct_size = sizeof view,
          .op = static_cast<int32_t>(test.op),
          .layout = static_cast<int32_t>(test.layout),
          .input_count = static_cast<int32_t>(inputs.size()),
          .inputs = inputs.data(),
          .weights = test.is_concat() ? nullptr : add(test.weights),
          .output_min = test.output.lower_clamp(),
          .output_max = test.output.upper_clamp(),
          .groups = static_cast<int32_t>(test.groups),
          .axis = static_cast<int32_t>(test.axis),
          .threads = static_cast<int32_t>(test.threads)};
  const Form form = form_of(test);
  if (form.op != Form::Operator::none) std::ranges::copy(name_of(form.op), view.model_operator);
  view.model_version = form.version;
  view.padding = static_cast<int32_t>(form.padding);
  view.activation = static_cast<int32_t>(form.activation);
  for (size_t i = 0; i < kMaxSpatialRank; ++i) {
    const Window window = i < test.windows.size() ? test.windows[i] : Window{};
    view.strides[i] = static_cast<int32_t>(window.stride);
    view.dilations[i] = static_cast<int32_t>(window.dilation);
    view.pads_begin[i] = static_cast<int32_t>(window.pad_begin);
    view.pads_end[i] = static_cast<int32_t>(window.pad_end);
    view.output_padding[i] = static_cast<int32_t>(window.output_padding);
  }
  if (test.bias) {
    view.bias = &add(test.bias->dtype, {test.output_channels()}, test.output_channels());
    for (int64_t c = 0; c < test.output_channels() && !is_outline; ++c)
      put(*view.bias, c, test.bias->data[c]);
  }
  const Shape shape = output_shape(test);
  qc_tensor& output = add(test.output.dtype, to_layout(test, shape), element_count(shape));
  if (test.output.scale) {
    output.qparam_count = 1;
    output.scale = &*test.output.scale;
    output.zero_point = &test.output.zero_point;
  }
  view.output = &output;
}

void Problem::Impl::copy_output_of(const Impl& other) {
  std::memcpy(view.output->data, other.view.output->data,
              element_count(output_shape(test)) * size_of(test.output.dtype));
}

Problem::Problem(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Problem::~Problem() = default;

Problem::Problem(const Problem& other) : impl_(std::make_unique<Impl>(other.impl_->test)) {
  impl_->copy_output_of(*other.impl_);
}

Problem& Problem::operator=(const Problem& other) {
  if (this != &other) impl_ = std::move(Problem(other).impl_);
  return *this;
}

Problem Problem::load(const std::string& case_file) {
  Case test = read_case(case_file).test;
  test.earlier_calls.clear();
  return Problem(std::make_unique<Impl>(std::move(test)));
}

void Problem::save(const std::string& case_file) const {
  write_file(case_file, format_case({impl_->test}));
}

std::string Problem::save_finding(const std::string& corpus, const qc_kernel& kernel,
                                  const Check& failure) const {
  const Kind kind =
      failure.message.find(kReturns) == std::string::npos ? Kind::mismatch : Kind::error;
  return save_case(corpus, {.test = impl_->test,
                            .finding = FindingRecord{kernel.name, std::string(name_of(kind))},
                            .note = failure.message});
}

std::optional<Check> Problem::run(const qc_kernel& kernel) const {
  Impl own(impl_->test, contract_of(kernel));
  if (kernel.select(&kernel, &own.view) == nullptr) return std::nullopt;
  void* state = nullptr;
  int32_t status = kernel.prepare != nullptr ? kernel.prepare(&kernel, &own.view, &state) : QC_OK;
  if (status == QC_OK) {
    status = kernel.run(&kernel, &own.view, state);
    if (kernel.release != nullptr) kernel.release(&kernel, state);
  }
  if (status == QC_UNSUPPORTED) return std::nullopt;
  if (status != QC_OK) return Check{fmt::format("{}{}{}", describe(), kReturns, status)};
  impl_->copy_output_of(own);
  return judge(static_cast<qc_rounding>(kernel.rounding));
}

const qc_problem& Problem::operator*() const { return impl_->view; }

std::string Problem::describe() const { return quantcheck::describe(impl_->test); }

std::vector<double> Problem::reference() const {
  const Reference reference = reference_of(impl_->test);
  Values real(reference.size());
  for (size_t i = 0; i < real.size(); ++i) real[i] = reference.real(i);
  return data_to_layout(impl_->test, reference.shape, std::move(real));
}

std::vector<double> Problem::dequantized() const {
  const Output& output = impl_->test.output;
  const Reference reference = reference_of(impl_->test);
  Values real = written(*impl_, reference);
  for (size_t i = 0; i < real.size(); ++i)
    real[i] = (real[i] - output.zero_point) * reference.step(i, output);
  return data_to_layout(impl_->test, reference.shape, std::move(real));
}

Check Problem::judge(qc_rounding rounding) const {
  const Case& test = impl_->test;
  const Reference reference = reference_of(test);
  const Values got = written(*impl_, reference);
  const std::vector<size_t> wrong =
      quantcheck::judge(test, reference, got, static_cast<Rounding>(rounding)).wrong();
  if (wrong.empty()) return {};
  const size_t i = wrong.front();
  return {fmt::format(
      "{}: {} of {} outputs are wrong; {}: got {}, exact {:.10g}", describe(), wrong.size(),
      got.size(),
      to_string(to_layout(test, coordinates_of(static_cast<int64_t>(i), reference.shape))), got[i],
      reference.in_steps(i, test.output) + test.output.zero_point)};
}

Check check_quantized_results_close(std::span<const double> dequantized,
                                    std::span<const double> reference, bool symmetric,
                                    double atol_scale) {
  const Closeness result =
      check_quantized_results_close(dequantized, reference, CloseOptions{symmetric, atol_scale});
  if (result) return {};
  const size_t i = result.wrong.front();
  return {fmt::format(
      "{} of {} values are off by more than {:.6g}; [{}]: got {:.10g}, expected {:.10g}",
      result.wrong.size(), reference.size(), result.atol, i, dequantized[i], reference[i])};
}

}  // namespace quantcheck
