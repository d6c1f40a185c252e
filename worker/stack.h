// A Stack says where a kernel was when it stopped. Names are looked up only when they are asked
// for.
#pragma once

#include <string>
#include <vector>

#include "worker/c/wire.h"

namespace quantcheck {

class Stack {
 public:
  // Adds the next frame, going from the innermost outwards. The worker's frames, and all that
  // called the worker, are left out.
  void add(const wire_frame& frame);

  bool empty() const { return frames_.empty(); }
  // Returns the innermost place in the kernel's own code, such as "gemm at gemm.c:12", since many
  // different bugs end in abort() or memcpy(). The text is empty if there is no such place.
  std::string place() const;
  std::vector<std::string> lines() const;
  // Like lines(), this describes each frame, but it leaves out those of libc and the C++ library,
  // such as std::vector's.
  std::vector<std::string> own_lines() const;

  struct Frame {
    std::string binary;  // The path is empty for generated code.
    uint64_t offset = 0;
    int64_t size = 0;  // This is the binary's size in bytes.
  };

 private:
  std::vector<Frame> frames_;
  bool is_whole_ = false;
};

struct Stacks {
  Stack stopped;
  // `allocated` and `freed` belong to the heap block that the kernel has damaged or leaked.
  Stack allocated;
  Stack freed;
};

// Replaces "(/path/lib.so+0x1a2b)" in a line of a sanitizer's report with the function and source
// line.
std::string with_source_names(const std::string& line);

}  // namespace quantcheck
