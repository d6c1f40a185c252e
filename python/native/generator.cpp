// Binds the drawing of cases, and the dials through which Hypothesis shrinks them.
#include "api/case_source.h"
#include "generators/shrink/dials.h"
#include "python/native/bindings.h"

namespace quantcheck::python {
namespace {

// These are the dials of one case. They must not outlive their source.
struct Panel {
  const CaseSource* source;
  Case original;
  std::vector<Dial> dials;

  std::vector<int64_t> tops() const {
    std::vector<int64_t> all(dials.size());
    std::ranges::transform(dials, all.begin(), &Dial::top);
    return all;
  }

  std::unique_ptr<ProblemView> turn(const std::vector<int64_t>& levels) const {
    Case test = turn_dials(original, source->contract(), dials, levels);
    if (!source->admits(test)) return nullptr;
    return std::make_unique<ProblemView>(std::move(test), source->contract());
  }
};

Panel dials_for(const CaseSource& source, const ProblemView& drawn) {
  const auto may_be = [&source](const Case& other) { return source.admits(other); };
  return {&source, drawn.test, dials_of(drawn.test, source.contract(), may_be)};
}

Panel value_dials_for(const CaseSource& source, const ProblemView& drawn) {
  return {&source, drawn.test, value_dials_of(drawn.test)};
}

}  // namespace

void bind_generator(nb::module_& module) {
  nb::class_<Panel>(module, "Panel").def_prop_ro("tops", &Panel::tops).def("turn", &Panel::turn);
  nb::class_<CaseSource>(module, "Generator")
      .def("__init__",
           [](CaseSource* self, const std::string& where, uintptr_t contract) {
             new (self) CaseSource(where, struct_at<qc_kernel>(contract));
           })
      .def("draw",
           [](const CaseSource& self, uint64_t seed) {
             return std::make_unique<ProblemView>(self.draw(seed), self.contract());
           })
      .def("dials", dials_for, nb::keep_alive<0, 1>())
      .def("value_dials", value_dials_for, nb::keep_alive<0, 1>());
}

}  // namespace quantcheck::python
