// Prints how many entries each bug of the planted libraries gets.
// Usage: entries [SEEDS [CASES]]
#include <fmt/format.h>

#include <thread>

#include "benchmarks/detection.h"

int main(int argc, char** argv) try {
  using namespace quantcheck;
  size_t files = 0;
  int faults = 0;
  int as_variants = 0;
  int missed = 0;
  for (uint64_t seed = 1; seed <= (argc > 1 ? std::stoull(argv[1]) : 3); ++seed) {
    for (int library = 0; library < 4; ++library) {
      const Entries entries =
          count_entries(fmt::format("planted/library-{}", library),
                        {.seed = seed,
                         .cases = argc > 2 ? std::stoll(argv[2]) : 10'000,
                         .jobs = static_cast<int>(std::thread::hardware_concurrency())});
      fmt::print("library {}, seed {}: {} entries\n", library, seed, entries.files);
      files += entries.files;
      for (const auto& [fault, counts] : entries.by_fault) {
        const auto [own, variants] = counts;
        if (own != 1) fmt::print("  {}: {} entries, {} variants\n", fault, own, variants);
        ++faults;
        as_variants += own == 0 && variants > 0 ? 1 : 0;
        missed += own + variants == 0 ? 1 : 0;
      }
      std::fflush(stdout);
    }
  }
  fmt::print("{} entries for {} bugs, of which {} are only variants and {} were missed\n", files,
             faults, as_variants, missed);
  return missed + as_variants == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "entries: %s\n", error.what());
  return 2;
}
