// Measures the oracle beside its peers, the generator, and a whole search, and prints the ratios of
// docs/performance.md. Takes Google Benchmark's options.
#include <benchmark/benchmark.h>
#include <fmt/format.h>
#include <malloc.h>
#include <sys/resource.h>

#include <cmath>
#include <fstream>
#include <map>

#include "benchmarks/detection.h"
#include "benchmarks/speed_peers.h"
#include "corpus/store.h"
#include "generators/values/fill.h"
#include "generators/values/overflow.h"
#include "oracle/operators/layer/sums.h"
#include "properties/harness/harness.h"
#include "worker/catalog.h"

namespace quantcheck {
namespace {

Geometry square_conv(int64_t batch, int64_t size, int64_t groups, int64_t inputs, int64_t outputs) {
  const Axis axis{{1, 1, 1, 1, 0}, size, 3};
  return {Op::conv, 2, batch, groups, inputs, outputs, {axis, axis}};
}

// Draws data as Caffe2's generator does: it takes uniform values, and then repairs overflows.
void draw_and_repair(Random& random, Case& test) {
  for (Tensor* tensor : {&test.input(), &test.weights}) {
    tensor->data.resize(element_count(tensor->shape));
    const int32_t low = lowest(tensor->dtype);
    for (int32_t& value : tensor->data)
      value = static_cast<int32_t>(random.between(low, low + 255));
  }
  conform_weights(test, {.saturation = Saturation::adjacent});
}

Case case_of(const Geometry& geometry) {
  Case test;
  set_geometry(test, geometry);
  test.weights.dtype = DType::s8;
  test.input().zero_point = {77};
  Random random(1);
  draw_and_repair(random, test);
  return test;
}

void add(const std::string& name, std::function<std::function<void()>()> set_up) {
  benchmark::RegisterBenchmark(name.c_str(),
                               [set_up = std::move(set_up)](benchmark::State& state) {
                                 const std::function<void()> work = set_up();
                                 work();
                                 while (state.KeepRunning()) work();
                               })
      ->UseRealTime()
      ->Unit(benchmark::kMicrosecond);
}

void add_oracle(const std::string& name, const Geometry& geometry) {
  add("oracle/" + name,
      [=] { return [test = case_of(geometry)] { benchmark::DoNotOptimize(reference_of(test)); }; });
}

// This layer multiplies Q4_K weights by dense floats. If they are not exact, the bound needs a
// second product for what the quantizer may lose.
void add_q4_k_oracle(const std::string& name, const Geometry& geometry, bool is_exact) {
  add("oracle/" + name, [=] {
    Random random(1);
    const Choices choices{.input = DType::f32,
                          .output = DType::f32,
                          .quantizer = Quantizer::block_symmetric,
                          .signs = Signs::any,
                          .encoding = *from_name<Encoding>("q4_K")};
    Case test = draw_unfilled_case(random, {.geometry = geometry, .choices = choices}, {});
    fill_densely(random, {}, test);
    for (size_t i = 0; i < test.input().data.size() && !is_exact; ++i)
      test.input().set_value(i, random.normal());
    return [test = std::move(test)] { benchmark::DoNotOptimize(reference_of(test)); };
  });
}

void add_bare_product(const std::string& name, const Geometry& g) {
  add("eigen/" + name, [=] {
    return
        [=, left = Values(g.rows() * g.depth(), 3), right = Values(g.group_outputs * g.depth(), 5),
         result = Values(g.rows() * g.group_outputs)]() mutable {
          usable_inner_loops().front()->multiply(left.data(), right.data(), result.data(), g.rows(),
                                                 g.depth(), g.group_outputs);
        };
  });
}

// Returns the CPU time so far, under the names of the counters that show its parts.
std::map<std::string, double> cpu_seconds() {
  rusage own{};
  rusage workers{};
  getrusage(RUSAGE_SELF, &own);
  getrusage(RUSAGE_CHILDREN, &workers);
  const auto seconds = [](timeval t) {
    return static_cast<double>(t.tv_sec) + 1e-6 * static_cast<double>(t.tv_usec);
  };
  return {{"own%", seconds(own.ru_utime)},
          {"worker%", seconds(workers.ru_utime)},
          {"system%", seconds(own.ru_stime) + seconds(workers.ru_stime)}};
}

// Runs a search as `check --jobs 1` does, and reports the shares of its CPU time. The worker's
// share includes the kernel, its adapter and the guards.
void whole_search(benchmark::State& state, const std::string& name) {
  const std::vector<KernelInfo> kernels = Catalog().select({name});
  if (!kernels.front().unavailable.empty())
    return state.SkipWithError(kernels.front().unavailable.c_str());
  const Settings settings{.known = read_corpus(QUANTCHECK_SOURCE_DIR "/corpus/cases").known};
  const auto before = cpu_seconds();
  KernelReport report;
  while (state.KeepRunning())
    report = search_afresh(kernels, {.cases = 10'000, .settings = settings}).first.kernels.front();
  auto parts = cpu_seconds();
  double all = 0;
  for (auto& [part, seconds] : parts) {
    seconds -= before.at(part);
    all += seconds;
  }
  for (const auto& [part, seconds] : parts) state.counters[part] = std::round(100 * seconds / all);
  const auto cases = static_cast<double>(report.cases);
  state.counters["cases"] = {cases, benchmark::Counter::kIsRate};
  state.counters["outputs_each"] = static_cast<double>(report.outputs) / cases;
}

double status_megabytes(const std::string& key) {
  std::ifstream status("/proc/self/status");
  double kilobytes = 0;
  for (std::string word; status >> word;) {
    if (word == key) status >> kilobytes;
  }
  return kilobytes / 1024;
}

// Prints this process's peak memory from drawing a case to judging its output, and the ratio of
// that peak to the size of the case's tensors as doubles.
void print_memory(const std::string& name, const Geometry& geometry) {
  malloc_trim(0);
  std::ofstream("/proc/self/clear_refs") << 5;
  const double before = status_megabytes("VmRSS:");
  Case test = case_of(geometry);
  fit_output(test, reference_of(test), false);
  Worker worker(Catalog().select({"xnnpack/avx2"}).front(), std::nullopt);
  test.weights.dtype = DType::u8;
  test.weights.zero_point = {128};
  for (int32_t& weight : test.weights.data) weight += 128;
  if (!worker.kernel().unavailable.empty() || check(worker, test).state != Verdict::State::passed)
    return;
  const double tensors =
      static_cast<double>(value_count(test) + element_count(output_shape(test))) * 8 / (1 << 20);
  const double peak = status_megabytes("VmHWM:") - before;
  fmt::print("memory of a check, {:<29} {:.1f} MB, {:.2f}x the tensors as doubles\n", name, peak,
             peak / tensors);
}

class Reporter : public benchmark::ConsoleReporter {
 public:
  Reporter() : ConsoleReporter(OO_None) {}

  void ReportRuns(const std::vector<Run>& runs) override {
    ConsoleReporter::ReportRuns(runs);
    for (const Run& run : runs) {
      if (run.run_type != Run::RT_Iteration || run.error_occurred) continue;
      // The best of several repetitions counts, since noise only ever adds time.
      double& best = times_.try_emplace(run.run_name.function_name, HUGE_VAL).first->second;
      best = std::min(best, run.GetAdjustedRealTime());
    }
  }

  void print_ratio(const std::string& slower, const std::string& faster) const {
    if (!times_.contains(slower) || !times_.contains(faster)) return;
    fmt::print("{:<48} {:.2f}\n", slower + " / " + faster, times_.at(slower) / times_.at(faster));
  }

 private:
  std::map<std::string, double> times_;
};

}  // namespace
}  // namespace quantcheck

int main(int argc, char** argv) try {
  using namespace quantcheck;
  benchmark::Initialize(&argc, argv);
  keep_freed_memory();
  const std::map<std::string, PeerLayer> layers{
      {"dense", {56, 1, 64, 64}}, {"grouped", {56, 32, 4, 4}}, {"depthwise", {56, 144, 1, 1}}};
  Geometry tall = square_conv(1, 56, 1, 64, 64);
  tall.axes[0].size *= 10;
  const std::map<std::string, Geometry> tenfold{{"10x-batch", square_conv(10, 56, 1, 64, 64)},
                                                {"10x-image", tall},
                                                {"10x-inputs", square_conv(1, 56, 1, 640, 64)},
                                                {"10x-outputs", square_conv(1, 56, 1, 64, 640)}};
  for (const auto& [name, layer] : layers) {
    add_oracle(name, square_conv(1, layer.size, layer.groups, layer.inputs, layer.outputs));
#ifdef QUANTCHECK_PEERS
    add("conv_ref/" + name, [l = layer] { return fbgemm_conv_ref(l); });
    add("torch-f64/" + name, [l = layer] { return torch_conv2d_in_double(l); });
#endif
  }
  add_bare_product("dense", square_conv(1, 56, 1, 64, 64));
  const Geometry large_fc{
      .op = Op::fully_connected, .batch = 64, .group_inputs = 4096, .group_outputs = 4096};
  add_q4_k_oracle("q4_K-exact", large_fc, true);
  add_q4_k_oracle("q4_K-normal", large_fc, false);
  add_bare_product("q4_K", large_fc);
  for (const auto& [name, geometry] : tenfold) add_oracle(name, geometry);
  add("generate-and-repair", [] {
    return [unfilled = case_of(square_conv(2, 12, 2, 8, 8)), random = Random(1)]() mutable {
      draw_and_repair(random, unfilled);
    };
  });
  for (const std::string name : {"xnnpack/avx2", "builtin/avx2-fc", "onednn/v2-avx2-u8"}) {
    benchmark::RegisterBenchmark(("search/" + name).c_str(), whole_search, name)
        ->UseRealTime()
        ->Iterations(1)
        ->Unit(benchmark::kSecond);
  }

  Reporter reporter;
  benchmark::RunSpecifiedBenchmarks(&reporter);
  fmt::print("\nRatios of time, with the oracle on {}\n", usable_inner_loops().front()->isa);
  for (const std::string peer : {"eigen/", "conv_ref/", "torch-f64/"}) {
    for (const auto& [name, layer] : layers) reporter.print_ratio(peer + name, "oracle/" + name);
  }
  for (const char* name : {"oracle/q4_K-exact", "oracle/q4_K-normal"})
    reporter.print_ratio("eigen/q4_K", name);
  for (const auto& [name, geometry] : tenfold)
    reporter.print_ratio("oracle/" + name, "oracle/dense");
  for (const auto& [name, geometry] : tenfold) print_memory(name, geometry);
} catch (const std::exception& error) {
  std::fprintf(stderr, "speed: %s\n", error.what());
  return 2;
}
