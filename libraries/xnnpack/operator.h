// Wraps one XNNPACK operator, in any version of the operator API.
//
// Every operator is created, set up and run. In February 2022, `setup` took the sizes and the
// buffers. Since 2023, `reshape` takes the sizes and may ask for a workspace. Other arguments have
// come and gone, such as the caches of `create`. Each call below asks the compiler which of these
// the function has, so the rest of the adapter is written once.
#pragma once

#include <quantcheck/helpers.h>
#include <xnnpack.h>

#include <algorithm>
#include <concepts>
#include <cstdlib>
#include <memory>
#include <tuple>

#include "kernels/adapter.h"
#include "kernels/layer.h"
#include "libraries/xnnpack/threads.h"

// The header has no version number. This macro came with the last operator that we need, qb4w.
#ifdef XNN_MIN_BLOCKSIZE
#define QUANTCHECK_XNNPACK_IS_CURRENT 1
#define XNN_FUNCTIONS(name) Functions(xnn_create_##name, xnn_reshape_##name, xnn_setup_##name)
#else
#define QUANTCHECK_XNNPACK_IS_CURRENT 0
#define XNN_FUNCTIONS(name) Functions(xnn_create_##name, nullptr, xnn_setup_##name)
#endif

namespace quantcheck::kernels::xnnpack {

inline constexpr bool kIsCurrent = QUANTCHECK_XNNPACK_IS_CURRENT;

template <class Create, class Reshape, class Setup>
struct Functions {
  Functions(Create a, Reshape b, Setup c) : create(a), reshape(b), setup(c) {}

  Create create;
  Reshape reshape;
  Setup setup;
};

inline void check(xnn_status status, std::string_view step) {
  if (status == xnn_status_success) return;
  const std::string message = std::string(step) + " returned status " + std::to_string(status);
  if (status == xnn_status_unsupported_parameter || status == xnn_status_unsupported_hardware)
    throw Unsupported(message);
  throw std::runtime_error(message);
}

// Calls the function with the first of these tuples of arguments that it takes.
template <class Function, class... First, class... Others>
xnn_status call_any(Function function, std::tuple<First...> first, Others... others) {
  if constexpr (std::invocable<Function, First...>) {
    return std::apply(function, first);
  } else {
    static_assert(sizeof...(Others) > 0, "a function of XNNPACK has arguments that are new to us");
    return call_any(function, others...);
  }
}

class Operator {
 public:
  // `arguments` end before the flags. The code cache and the weights cache are null.
  explicit Operator(auto create, auto... arguments) {
    check(call_any(create, std::tuple(arguments..., 0, &handle_),
                   std::tuple(arguments..., 0, nullptr, &handle_),
                   std::tuple(arguments..., 0, nullptr, nullptr, &handle_)),
          "create");
  }
  Operator(const Operator&) = delete;
  Operator& operator=(const Operator&) = delete;
  ~Operator() { xnn_delete_operator(handle_); }

  xnn_operator_t handle() const { return handle_; }
  void run() const { check(xnn_run_operator(handle_, kPool), "run"); }

  // Runs a conv, a transposed conv or an FC. A dynamic one also takes its input's `parameters`.
  template <qc_op kOp>
  void run_layer(const auto& functions, const Layer& layer, auto input, auto output,
                 auto... parameters) const {
    const auto sizes = sizes_of<kOp>(layer);
    const auto with_sizes = [&](auto... rest) {
      return std::tuple_cat(sizes, std::tuple(rest...));
    };
    std::unique_ptr<void, decltype(&std::free)> workspace(nullptr, std::free);
    if constexpr (std::is_null_pointer_v<decltype(functions.reshape)>) {
      check(call_any(functions.setup, with_sizes(input, output, kPool)), "setup");
    } else {
      size_t bytes = 0;
      size_t alignment = 0;
      if constexpr (kOp == QC_FULLY_CONNECTED) {
        check(call_any(functions.reshape, with_sizes(kPool), with_sizes(&bytes, kPool)), "reshape");
      } else if constexpr (kOp == QC_CONV) {
        check(call_any(functions.reshape, with_sizes(&bytes, nullptr, nullptr, kPool),
                       with_sizes(&bytes, &alignment, nullptr, nullptr, kPool)),
              "reshape");
      } else {
        check(call_any(functions.reshape, with_sizes(nullptr, nullptr, kPool)), "reshape");
      }
      workspace.reset(allocate_workspace(bytes, alignment));
      if constexpr (kOp == QC_CONV) {
        check(functions.setup(handle_, workspace.get(), input, output, parameters...), "setup");
      } else {
        check(call_any(functions.setup, std::tuple(handle_, input, output, parameters...),
                       std::tuple(handle_, input, output, workspace.get(), parameters...)),
              "setup");
      }
    }
    run();
  }

 private:
  template <qc_op kOp>
  auto sizes_of(const Layer& layer) const {
    const Extent& h = layer.h();
    const Extent& w = layer.w();
    if constexpr (kOp == QC_FULLY_CONNECTED) {
      return std::tuple(handle_, layer.batch);
    } else if constexpr (kOp == QC_CONV) {
      return std::tuple(handle_, layer.batch, h.in, w.in);
    } else {
      return std::tuple(handle_, layer.batch, h.in, w.in, h.output_padding, w.output_padding);
    }
  }

  // A workspace is aligned for the widest vector, and has the spare bytes that every tensor gets.
  static void* allocate_workspace(size_t bytes, size_t alignment) {
    void* workspace = nullptr;
    if (bytes > 0 &&
        posix_memalign(&workspace, std::max<size_t>(alignment, 64), bytes + XNN_EXTRA_BYTES) != 0)
      throw std::bad_alloc();
    return workspace;
  }

  xnn_operator_t handle_ = nullptr;
};

// Creates a conv, a transposed conv or an FC. `rest` are the arguments after the geometry.
template <qc_op kOp>
std::shared_ptr<Operator> create_layer(auto create, const qc_problem& p, int64_t input_stride,
                                       auto... rest) {
  const Layer layer(p);
  const int64_t output_stride = qc_row_stride(p.output);
  if constexpr (kOp == QC_FULLY_CONNECTED) {
    return std::make_shared<Operator>(create, layer.inputs(), layer.outputs(), input_stride,
                                      output_stride, rest...);
  } else {
    const Extent& h = layer.h();
    const Extent& w = layer.w();
    return std::make_shared<Operator>(create, h.pad_begin, w.pad_end, h.pad_end, w.pad_begin,
                                      h.kernel, w.kernel, h.stride, w.stride, h.dilation,
                                      w.dilation, layer.groups, layer.group_inputs,
                                      layer.group_outputs, input_stride, output_stride, rest...);
  }
}

// Returns the kind of microkernel that the library chooses for a layer, or an empty text if the
// library does not take the geometry.
std::string microkernel_of(const qc_problem& p);

// These two serve the operators whose input and output are floats.
std::string select_float(const qc_problem& p);
Run prepare_float(const qc_problem& p);

}  // namespace quantcheck::kernels::xnnpack
