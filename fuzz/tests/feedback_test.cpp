#include "fuzz/feedback.h"

#include "cmake/tests/testing.h"
#include "generators/cases.h"
#include "generators/edits/edits.h"

namespace quantcheck {
namespace {

struct Recorder {
  Feedback::News record(const Case& test, const Trace& trace = {}, const std::string& path = "a",
                        double error = 0) {
    Verdict verdict;
    verdict.largest_error = error;
    return feedback.record(Trial::on_path(kernel, test, path), verdict, trace, path, 1);
  }

  static Case zeros(int64_t depth) {
    Case test;
    set_geometry(test, {.op = Op::fully_connected, .group_inputs = depth});
    test.input().data = test.weights.data = std::vector<int32_t>(depth);
    return test;
  }

  const KernelIdentity kernel{"k"};
  std::vector<uint8_t> counters = std::vector<uint8_t>(FEEDBACK_COUNTERS);
  Feedback feedback{counters};
};

TEST_CASE_FIXTURE(Recorder, "a case is news once for each path") {
  const Feedback::News first = record(zeros(35));
  CHECK(first.any);
  CHECK_FALSE(first.edge);
  for (const uint32_t index : first.counted) CHECK(counters[index] > 0);
  CHECK_FALSE(record(zeros(35)).any);
  CHECK(record(zeros(35), {}, "b").any);
}

TEST_CASE_FIXTURE(Recorder, "a size is news if its tail or its magnitude is") {
  record(zeros(35));
  CHECK_FALSE(record(zeros(35 + 16)).any);
  CHECK(record(zeros(36)).any);
  CHECK(record(zeros(35 + 64)).any);
}

TEST_CASE_FIXTURE(Recorder, "two traits that have each come up are news together") {
  Case threaded = zeros(4);
  Case biased = threaded;
  threaded.threads = 2;
  biased.bias = Bias{DType::s32, {0}};
  record(threaded);
  record(biased);
  biased.threads = 2;
  CHECK(record(biased).any);
}

TEST_CASE_FIXTURE(Recorder, "the data and the kernel's error are news when their size is") {
  Case test = zeros(4);
  record(test);
  test.input().data[0] = test.weights.data[0] = 200;
  CHECK(record(test).any);
  test.input().data[0] = 201;
  CHECK_FALSE(record(test).any);
  CHECK(record(test, {}, "a", 0.51).any);
}

TEST_CASE_FIXTURE(Recorder, "a rounding tie is news") {
  Case test = zeros(4);
  test.output.scale = 2;
  test.weights.data[0] = 1;
  test.input().data[0] = 20;
  record(test);
  test.input().data[0] = 22;
  CHECK_FALSE(record(test).any);
  test.input().data[0] = 21;
  CHECK(record(test).any);
}

TEST_CASE_FIXTURE(Recorder, "an edge is news when it is first taken, and when its count grows") {
  const auto with_hits = [&](uint32_t hits) {
    Trace trace;
    trace.edges = {{7, hits}};
    return record(zeros(4), trace);
  };
  record(zeros(4));
  CHECK(with_hits(4).edge);
  CHECK_FALSE(with_hits(7).any);
  const Feedback::News more = with_hits(8);
  CHECK(more.any);
  CHECK_FALSE(more.edge);
}

TEST_CASE_FIXTURE(Recorder, "a comparison is news when its two sides come nearer") {
  const auto comparing = [&](int64_t seen) {
    Trace trace;
    trace.comparisons = {{.seen = seen, .wanted = 1000, .site = 3, .bytes = 4, .is_constant = 1}};
    return record(zeros(4), trace).any;
  };
  comparing(0);
  CHECK_FALSE(comparing(1));
  CHECK(comparing(990));
}

TEST_CASE_FIXTURE(Recorder, "every operator's dimensions are news, with no code for it here") {
  Random random(1);
  for (const Op op : all_operators()) {
    Case test = draw_case(random, {.op = op});
    record(test);
    const std::vector<Variable> variables = variables_of(test);
    const Variable& extent = *std::ranges::find_if(variables, &Variable::is_extent);
    extent.set(test, extent.value + 1, Keep::start);
    CHECK_MESSAGE(record(test).any, std::string(name_of(op)));
  }
}

}  // namespace
}  // namespace quantcheck
