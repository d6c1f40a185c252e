// Prints the best of nine times that the oracle takes on each case file, in milliseconds.
#include <fmt/format.h>

#include <chrono>

#include "corpus/case_file.h"
#include "oracle/operators/layer/sums.h"
#include "oracle/reference.h"

int main(int argc, char** argv) try {
  using namespace quantcheck;
  using Time = std::chrono::steady_clock;
  keep_freed_memory();
  for (int i = 1; i < argc; ++i) {
    const Case test = read_case(argv[i]).test;
    std::chrono::duration<double, std::milli> best(HUGE_VAL);
    for (int round = 0; round < 9; ++round) {
      const auto start = Time::now();
      const Reference reference = reference_of(test);
      best = std::min<decltype(best)>(best, Time::now() - start);
    }
    fmt::print("{}\n", best.count());
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "oracle_time: %s\n", error.what());
  return 2;
}
