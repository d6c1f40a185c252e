#include "oracle/validate.h"
#include "python/native/bindings.h"

namespace quantcheck::python {
namespace {

// A message may quote a file that is not UTF-8.
nb::object message_of(const Error& error) {
  return nb::bytes(error.what()).attr("decode")("utf-8", "replace");
}

}  // namespace
}  // namespace quantcheck::python

NB_MODULE(_native, module) {
  using namespace quantcheck::python;
  nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    try {
      std::rethrow_exception(thrown);
    } catch (const quantcheck::Error& error) {
      PyErr_SetObject(PyExc_ValueError, message_of(error).ptr());
    }
  });
  // Cases in a user's globals are still alive when the interpreter ends, which is no leak.
  nb::set_leak_warnings(false);
  module.attr("version") = QUANTCHECK_VERSION;
  module.attr("most_elements") = quantcheck::kMaxElements;
  bind_arrays(module);
  bind_caffe2(module);
  bind_cases(module);
  bind_generator(module);
}
