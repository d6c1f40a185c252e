// Random is a seeded source of choices. It gives the same choices with every standard library,
// which the standard distributions do not.
#pragma once

#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <numbers>
#include <utility>

namespace quantcheck {

// The generator is SplitMix64 (Steele, Lea and Flood, 2014).
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}
  // Each index gives an independent stream, so that work can be shared out in any order.
  Random(uint64_t seed, uint64_t index) : state_(Random(Random(seed).next() ^ index).next()) {}

  // As in QuickCheck, generators draw smaller cases for a smaller size. It scales their bounds on
  // work.
  double size = 1;

  uint64_t next() {
    uint64_t z = state_ += 0x9E3779B97F4A7C15;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
    return z ^ (z >> 31);
  }

  // Both ends are included. The range may hold at most 2^32 values.
  int64_t between(int64_t low, int64_t high) {
    return low +
           static_cast<int64_t>(((next() >> 32) * static_cast<uint64_t>(high - low + 1)) >> 32);
  }
  size_t below(size_t count) { return between(0, static_cast<int64_t>(count) - 1); }
  double fraction() { return static_cast<double>(next() >> 11) * 0x1p-53; }
  double uniform(double low, double high) { return low + (high - low) * fraction(); }
  bool chance(double probability) { return fraction() < probability; }
  double sign() { return chance(0.5) ? 1 : -1; }

  double normal() {
    const double radius = std::sqrt(-2 * std::log(1 - fraction()));
    return radius * std::cos(2 * std::numbers::pi * fraction());
  }

  template <class T>
  T pick(std::initializer_list<T> options) {
    return options.begin()[below(options.size())];
  }

  template <class Range>
  const auto& element(const Range& options) {
    return options[below(std::size(options))];
  }

  template <class T>
  T weighted(std::initializer_list<std::pair<int, T>> options) {
    int64_t total = 0;
    for (const auto& option : options) total += option.first;
    int64_t ticket = between(0, total - 1);
    for (const auto& option : options) {
      ticket -= option.first;
      if (ticket < 0) return option.second;
    }
    return options.begin()->second;
  }

 private:
  uint64_t state_;
};

}  // namespace quantcheck
