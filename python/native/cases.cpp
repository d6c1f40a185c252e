// Binds a case: the ways to make one, to store it, and to judge a result of it.
#include <nlohmann/json.hpp>

#include "corpus/case_file.h"
#include "corpus/raw_case.h"
#include "generators/values/overflow.h"
#include "libraries/problem_case.h"
#include "oracle/describe.h"
#include "oracle/validate.h"
#include "python/native/bindings.h"
#include "python/native/verdict.h"

namespace quantcheck::python {
namespace {

// The Python side has left only dicts, lists, text, flags, numbers, None and arrays of doubles.
nlohmann::json json_of(nb::handle value) {
  if (value.is_none()) return nullptr;
  if (nb::isinstance<nb::bool_>(value)) return nb::cast<bool>(value);
  if (nb::isinstance<nb::str>(value)) return nb::cast<std::string>(value);
  if (int64_t integer = 0; nb::try_cast(value, integer, false)) return integer;
  if (nb::isinstance<nb::float_>(value)) {
    // A case file spells an infinity as text. The reader quotes any text that it refuses.
    const auto real = nb::cast<double>(value);
    return std::isfinite(real) ? nlohmann::json(real) : nlohmann::json(fmt::to_string(real));
  }
  nlohmann::json all = nlohmann::json::array();
  if (nb::isinstance<nb::dict>(value)) {
    all = nlohmann::json::object();
    for (const auto& [key, item] : nb::borrow<nb::dict>(value))
      all[nb::cast<std::string>(key)] = json_of(item);
  } else if (nb::isinstance<nb::list>(value)) {
    for (const nb::handle item : value) all.push_back(json_of(item));
  } else {
    const auto array = nb::cast<Doubles>(value);
    const auto* bytes = std::bit_cast<const uint8_t*>(array.data());
    all = nlohmann::json::binary(std::vector(bytes, bytes + array.nbytes()));
  }
  return all;
}

// A Python function gets one call at a time, so a case keeps only its last.
std::unique_ptr<ProblemView> view_of(Case test) {
  test.earlier_calls.clear();
  return std::make_unique<ProblemView>(std::move(test));
}

}  // namespace

void bind_cases(nb::module_& module) {
  nb::class_<Contract>(module, "Contract").def("__init__", [](Contract* self, uintptr_t kernel) {
    new (self) Contract(contract_of(struct_at<qc_kernel>(kernel)));
  });

  nb::class_<ProblemView>(module, "Case")
      .def_static("from_document",
                  [](const nb::dict& document) {
                    return view_of(read_case_document(json_of(document)).test);
                  })
      .def_static("parse",
                  [](const nb::bytes& bytes, const std::string& name) {
                    return view_of(parse_case({bytes.c_str(), bytes.size()}, name).test);
                  })
      .def_static(
          "from_problem",
          [](uintptr_t address) { return view_of(whole_case_of(struct_at<qc_problem>(address))); })
      .def_prop_ro("address",
                   [](const ProblemView& self) { return std::bit_cast<uintptr_t>(&self.view); })
      .def_prop_ro("value_count", [](const ProblemView& self) { return value_count(self.test); })
      .def("describe", [](const ProblemView& self) { return describe(self.test); })
      .def("text", [](const ProblemView& self) { return format_case({self.test}); })
      .def("raw",
           [](const ProblemView& self) {
             const std::string bytes = format_raw_case("", self.test);
             return nb::bytes(bytes.data(), bytes.size());
           })
      .def("conformed",
           [](const ProblemView& self, const Contract& contract) {
             Case test = self.test;
             conform_weights(test, contract);
             if (test != self.test) test.tolerance = Tolerance::steps;
             return std::make_unique<ProblemView>(std::move(test), contract);
           })
      .def("judge",
           [](const ProblemView& self, const Doubles& got, const Contract& contract) {
             return describe_wrong_outputs(self.test, {got.data(), got.data() + got.size()},
                                           contract.accuracy);
           })
      .def("answer", [](const ProblemView& self, const Contract& contract) {
        RightAnswer answer = accepted_answer(self.test, contract.accuracy);
        std::vector<NewDoubles> arrays;
        for (Values* values : {&answer.expected, &answer.low, &answer.high, &answer.real})
          arrays.push_back(to_numpy(std::move(*values), answer.shape));
        return arrays;
      });
}

}  // namespace quantcheck::python
