// A case as a list of named arrays. An .npz file and a C file have the same names, which this class
// decides, and each format says how to store them.
#pragma once

#include "models/export/answer.h"

namespace quantcheck {

class NamedArrays {
 public:
  virtual ~NamedArrays() = default;

  void add_case(const Case& test);

  Accuracy accuracy;  // The bounds of the right answer allow for this.

 protected:
  virtual void add_text(const std::string& name, std::string_view text) = 0;
  // An empty shape means a scalar.
  virtual void add(const std::string& name, DType type, const Shape& shape,
                   const Values& values) = 0;
  // Adds the elements of an input or of the weights.
  virtual void add_data(const std::string& name, const Case& test, const Tensor& tensor) = 0;
  // Adds a tensor's scales, zero points or offsets.
  virtual void add_parameters(const std::string& name, DType type, const Shape& shape,
                              const Values& values) = 0;
  // Adds the output's zero point and the right answer, under names that start with `prefix`.
  virtual void add_answer(const std::string& prefix, const Case& call) = 0;

  void add_integer(const std::string& name, int64_t value) {
    add(name, DType::s32, {}, {static_cast<double>(value)});
  }
  void add_integers(const std::string& name, const Shape& values) {
    add(name, DType::s32, {std::ssize(values)}, {values.begin(), values.end()});
  }

 private:
  void add_attributes(const Case& test);
  void add_tensor(const std::string& name, const Case& test, const Tensor& tensor);
  void add_call(const std::string& prefix, const Case& call);
};

}  // namespace quantcheck
