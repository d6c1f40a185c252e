// How often a kind of failure is looked into, as the looks stop finding anything new.
#pragma once

#include <algorithm>
#include <cstdint>

namespace quantcheck {

// Every second shrink that finds nothing new doubles the failures passed over before the next.
class ShrinkRation {
 public:
  bool allows() { return to_skip_-- <= 0; }
  void note(bool was_fruitful) {
    fruitless_ = was_fruitful ? 0 : fruitless_ + 1;
    to_skip_ = (int64_t{1} << std::min(fruitless_ / 2, 20)) - 1;
  }

 private:
  int fruitless_ = 0;
  int64_t to_skip_ = 0;
};

// A sketch is cheap, so only every twelfth that finds nothing new adds one to those passed over.
class SketchRation {
 public:
  bool allows() { return to_skip_-- <= 0; }
  void note(bool was_fruitful) {
    if (!was_fruitful) ++fruitless_;
    to_skip_ = fruitless_ / 12;
  }

 private:
  int64_t fruitless_ = 0;
  int64_t to_skip_ = 0;
};

}  // namespace quantcheck
