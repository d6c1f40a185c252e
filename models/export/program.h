// Writes a C++ program that runs a case on one library.
//
// The library's program.cpp fills in a Program, and write_program() puts it into a frame that
// guards the buffers and compares the outputs. The calls of the library share no code with its
// adapter, so a program that fails also confirms that the bug is the library's.
#pragma once

#include <functional>

#include "models/export/answer.h"
#include "models/export/source_text.h"

namespace quantcheck {

// Holds the library's part of a program. That code may use the frame's variables `w` and `bias`,
// and in each call `x` and `y`, all in the case's layout. A list of inputs is `x0`, `x1` and so on.
struct Program {
  explicit Program(const Case& given) : test(given), bias(given.bias) {}

  Case test;
  std::optional<Bias> bias;  // The bias is in the type and the unit that the library wants.
  std::string flags;         // These are the compiler's flags, including the libraries to link.
  std::string head;          // This has the includes, and everything else at file scope.
  std::string start;         // This runs once, at the start of main().
  std::string prepare;
  std::function<std::string(const Case& call)> call;
  std::function<RightAnswer(const Case& call)> answer = [](const Case& one) {
    return answer_of(one);
  };
  int64_t input_slack = 0;     // The library may read this many bytes past the input.
  int64_t weight_slack = 0;    // It may read this many bytes past the weights.
  int64_t output_slack = 0;    // It may read this many bytes past the output.
  bool holds_weights = false;  // If this is set, the frame declares no `w` or `bias`.
  std::vector<std::string> notes;
};

// Names the kernel that a library's program.cpp writes for.
struct ProgramTarget {
  std::string variant;  // This is the kernel's name after the slash.
  std::string version;
};

// Holds what the build command in a program's first comment needs.
struct ProgramPlace {
  std::string name;  // This names the source file.
  // These tell the compiler where the library is, if that is known.
  std::vector<std::string> flags;
};

Export write_program(Program program, const CaseFile& file, const ProgramPlace& place);

// Returns the program's C++ type for an element, which converts from and to double. A code of under
// 8 bits has a byte to itself.
std::string_view element_type_of(DType type);

}  // namespace quantcheck
