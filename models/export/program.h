// A C++ program that runs a case on one library. It shares no code with that library's adapter, so
// it also confirms that a fault is the library's.
#pragma once

#include <functional>

#include "models/export/common.h"

namespace quantcheck {

// The library's part of it. The frame declares `w` and `bias`, and for each call `x` and `y`, in
// the case's layout; a concat has `x0`, `x1` and so on.
struct Program {
  explicit Program(const Case& given) : test(given), bias(given.bias) {}

  Case test;
  std::optional<Bias> bias;  // As the library wants it.
  std::string flags;         // For the compiler, with those that name the libraries to link.
  std::string head;          // Includes, and all else at file scope.
  std::string start;         // Once, at the start of main().
  std::string prepare;
  std::function<std::string(const Case& call)> call;
  std::function<RightAnswer(const Case& call)> answer = [](const Case& one) {
    return answer_of(one);
  };
  int64_t input_slack = 0;     // Bytes that the library may read past the input,
  int64_t weight_slack = 0;    // and past the weights.
  bool holds_weights = false;  // Then the frame declares no `w` or `bias`.
  std::vector<std::string> notes;
};

// The kernel that a library's program.cpp writes for.
struct ProgramTarget {
  std::string variant;  // The kernel's name after the slash.
  std::string version;
};

// For the line that builds a program.
struct ProgramPlace {
  std::string name;                // Of its source file.
  std::vector<std::string> flags;  // They tell the compiler where the library is; may be empty.
};

// Puts the library's part into the frame that guards its buffers and compares its outputs.
Export write_program(Program program, const CaseFile& file, const ProgramPlace& place);

std::string indented(std::string_view text);
// Converts from and to double. A code of under 8 bits has a byte to itself.
std::string_view element_type_of(DType type);
std::string float_literal(double value);
// In braces.
std::string float_list(const std::vector<float>& values);
std::string integer_list(const Shape& values);
// Of the weights, for each output channel.
std::vector<float> channel_scales_of(const Case& test);
Shape channel_zero_points_of(const Case& test);
Shape axis_values(const Case& test, int64_t Axis::* member);

}  // namespace quantcheck
