// An Operator holds what the oracle knows about one operator.
//
// Shared code never asks which operator a case has. It asks the case's Operator, which lives in
// oracle/operators/ and is registered in oracle/operators/list.inc. A module must say which cases
// are valid, what shape their output has and what the right output is. Everything else has a
// default that suits an operator with one input and no weights.
//
// generators/operators/ has the other half of each operator: the cases to try.
#pragma once

#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "oracle/attribute.h"
#include "oracle/formats/parameters.h"
#include "oracle/operators/geometry.h"
#include "oracle/precision.h"
#include "oracle/reference.h"

namespace quantcheck {

class FeatureList;
class Validator;
struct Contract;
struct Formats;

// A report counts the cases that have each trait, and the fuzzer seeks new pairs of traits.
struct Trait {
  std::string_view name;
  std::string_view condition;
};

class Operator {
 public:
  struct Operands {
    bool has_input_list = false;  // A case file has `inputs`.
    bool has_strides = false;     // The inputs need not be row-major.
    // A case has weights and may have a bias. The kernel prepares them once, so a case may have
    // earlier calls too, and each output is one accumulator, to which the rounding models apply.
    bool has_weights = false;
    bool has_windows = false;     // A case has a layout, and one Window for each spatial axis.
    bool has_clamp = true;        // The output may have a fused clamp.
    bool has_infinities = false;  // A float input may be infinite.
  };

  // `own` lists the operator's attributes, besides the common ones.
  Operator(Operands given, std::vector<const Attribute*> own);
  virtual ~Operator() = default;

  const Operands operands;
  const std::vector<const Attribute*> attributes;

  bool has(const Attribute& attribute) const;

  // Checks the shapes and types, without reading any data. The caller has checked that there is an
  // input, that there is a window for each spatial axis, and that each attribute is in its range.
  virtual void validate(const Case& test, Validator& validator) const = 0;
  // In these three, `input` is the case's first input, or else the input of an earlier call.
  virtual Shape output_shape(const Case& test, const Tensor& input) const = 0;
  virtual Reference reference(const Case& test, const Tensor& input) const = 0;
  // Gives the sizes that features such as `batch` and `input_channels` read. By default, the first
  // dimension is the batch and the last one is the channels.
  virtual Geometry geometry(const Case& test, const Tensor& input) const;
  // Counts the multiply-adds, or else the additions, of the last call. It reads no data.
  virtual double multiply_adds(const Case&) const { return 0; }

  // Says how far below and above the reference a right kernel's result may lie before its last
  // rounding, in output steps. The judge asks this only of an operator without weights, and only
  // about outputs that are not plainly right. The default is for one sum and one multiplier.
  virtual Interval error_range(const Case& test, const Reference& reference, size_t index,
                               const Precision& precision) const;

  // These two are the rules that TFLite specifies for the output's parameters, and that integer
  // kernels elsewhere expect too. The oracle itself takes any parameters.
  virtual bool should_keep_parameters() const { return false; }
  virtual std::optional<Parameters> fixed_parameters(DType /*input*/, DType /*output*/) const {
    return std::nullopt;
  }

  // Adds the features that only some operators have. They are 0 in other operators' cases.
  virtual void add_features(FeatureList&) const {}
  // Says whether another feature states the same in this operator's own words, as `depth` does for
  // an FC's `group_inputs`. `fails if` then prefers that one.
  virtual bool has_better_name_for(std::string_view feature) const;
  virtual std::vector<Trait> traits() const { return {}; }

  // Names what the case has and the formats lack, such as "f16 inputs". It reads no data.
  virtual std::optional<std::string> find_unknown_format(const Formats& formats,
                                                         const Case& test) const;
  // Says why the case's data breaks the contract, if it does.
  virtual std::optional<std::string> find_breach(const Contract&, const Case&,
                                                 std::span<const Reference>) const {
    return std::nullopt;
  }

  // Names the case's kind in the title of a finding, such as "grouped conv".
  virtual std::string noun(const Case& test) const;
  // Says where the wrong outputs of the last call lie, in phrases such as "channel 3 of 8".
  virtual std::vector<std::string> locate(const Case& test, std::span<const size_t> wrong) const;

 protected:
  // Adds a phrase that says which of `count` things hold errors, unless all of them do.
  static void add_subset(std::vector<std::string>& phrases, std::string_view name,
                         const std::set<int64_t>& wrong, int64_t count);
};

#define OPERATOR(name) const Operator& name##_operator();
#include "oracle/operators/list.inc"
#undef OPERATOR

std::vector<Op> all_operators();
const Operator& operator_of(Op op);
inline const Operator& operator_of(const Case& test) { return operator_of(test.op); }

// Lists every operator's attributes, each once.
std::span<const Attribute* const> all_attributes();

// In these functions, `input` is the input of one of the case's calls. The default is the last
// call's input.
Geometry geometry_of(const Case& test, const Tensor& input);
Geometry geometry_of(const Case& test);
Shape output_shape(const Case& test, const Tensor& input);
Shape output_shape(const Case& test);

inline double multiply_adds(const Case& test) { return operator_of(test).multiply_adds(test); }
// Estimates the last call's time, as its multiply-adds plus the sizes of its inputs and its
// output.
double work_of(const Case& test);

}  // namespace quantcheck
