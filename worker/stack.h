// Where a kernel was when it stopped. Names are looked up only as they are asked for.
#pragma once

#include <string>
#include <vector>

#include "worker/c/wire.h"

namespace quantcheck {

class Stack {
 public:
  // From the innermost outwards. It leaves out the worker, and all that called it.
  void add(const wire_frame& frame);

  bool empty() const { return frames_.empty(); }
  // The innermost place that is the kernel's own, since abort() and memcpy() are where many faults
  // end: "gemm at gemm.c:12". Empty if there is none.
  std::string place() const;
  std::vector<std::string> lines() const;
  // Without the frames of libc and the C++ library, such as those of std::vector.
  std::vector<std::string> own_lines() const;

  struct Frame {
    std::string binary;  // Empty for generated code.
    uint64_t offset = 0;
    int64_t size = 0;  // Of the binary.
  };

 private:
  std::vector<Frame> frames_;
  bool is_whole_ = false;
};

struct Stacks {
  Stack stopped;
  Stack allocated;  // These two are of the heap block that the kernel has damaged or leaked.
  Stack freed;
};

// A line of a sanitizer's report, with the names for its "(/path/lib.so+0x1a2b)".
std::string with_source_names(const std::string& line);

}  // namespace quantcheck
