#include "oracle/conditions/condition.h"

#include "cmake/tests/testing.h"
#include "corpus/store.h"

namespace quantcheck {
namespace {

Case grouped_conv() {
  Geometry geometry{.op = Op::conv, .rank = 2, .groups = 3, .group_inputs = 4, .group_outputs = 2};
  geometry.axes[0] = {{.stride = 2, .pad_end = 1}, 5, 3};
  Case test;
  set_geometry(test, geometry);
  test.input().data.assign(element_count(test.input().shape), 2);
  test.weights.data.assign(element_count(test.weights.shape), 5);
  return test;
}

TEST_CASE("conditions compare features") {
  const KernelIdentity kernel{"acme/avx512-vnni", "2.10.3", "avx2"};
  const Case test = grouped_conv();
  const Reference reference = reference_of(test);
  const Subject subject(kernel, test, "depthwise", &reference);
  for (const char* text : {"op == conv and groups % 2 == 1 and path == depthwise", "not depthwise",
                           "OP==Conv", "groups%2!=0", "groups == 1 or groups == 3 and batch == 1",
                           "not (groups == 1 or batch == 2)", "stride_h > stride_w",
                           "in_h + pad_end_h - kernel_h == 3", "1 + depth * 2 == 25", "uneven_pads",
                           "kernel == acme/avx512-vnni", "version == 2.10.*", "version > 2.9",
                           "isa != 'avx512'", "max_accumulator == 120", "min_weight > -1",
                           "input_type == output_type", "kernel_d == 1", "true"}) {
    CHECK_MESSAGE(Condition::parse(text).holds(subject), text);
    CHECK_FALSE(Condition::parse("not " + ("(" + std::string(text) + ")")).holds(subject));
  }
}

TEST_CASE("a conv reads padding exactly when one of its windows has a tap there") {
  const KernelIdentity kernel;
  const Condition reads_padding = Condition::parse("reads_padding");
  for (int64_t i = 0; i < 81; ++i) {
    Case test = grouped_conv();
    test.windows = {{.stride = 1 + i % 3, .pad_begin = i / 3 % 3, .pad_end = i / 9 % 3},
                    {.stride = 1 + i / 27, .pad_end = i % 2}};
    const Geometry geometry = geometry_of(test);
    Patches patches(geometry);
    bool has_tap_in_padding = false;
    for (int64_t row = 0; row < geometry.output_pixels(); ++row)
      has_tap_in_padding |= std::ranges::count(patches.sources(row), Patches::kPadding) > 0;
    CAPTURE(i);
    CHECK(reads_padding.holds(Subject(kernel, test, std::nullopt, nullptr)) == has_tap_in_padding);
  }
}

TEST_CASE("the first unmet term is given with its features' values") {
  const KernelIdentity kernel;
  const Case test = grouped_conv();
  const Subject subject(kernel, test, std::nullopt, nullptr);
  const auto explain = [&](const char* text) {
    return Condition::parse(text).explain_unmet(subject).value_or("none");
  };
  CHECK(explain("batch > 0 and max_input > 9") == "none");
  CHECK(explain("batch > 0 and groups % 2 == 0 and batch > 1") ==
        "groups % 2 == 0, and groups is 3");
  CHECK(explain("not (op == conv or depthwise)") ==
        "not (op == conv or depthwise), and op is conv, and depthwise is 0");
  CHECK(explain("same_or_valid_padding") ==
        "same_or_valid_padding, and same_or_valid_padding is 0");
}

TEST_CASE("a feature that is not known yet decides nothing") {
  const KernelIdentity kernel;
  const Case test = grouped_conv();
  const Subject unfilled(kernel, test, std::nullopt, nullptr);
  CHECK_FALSE(Condition::parse("not max_input > 1").evaluate(unfilled).has_value());
  CHECK(Condition::parse("path == x and groups == 1").evaluate(unfilled) == false);
  CHECK(Condition::parse("path == x or groups == 3").evaluate(unfilled) == true);
  CHECK(Condition::parse("path == x and groups == 1 and batch == 2").unmet_terms(unfilled) == 2);
}

TEST_CASE("the error for a bad condition names the wrong word") {
  const std::pair<std::string, std::string> rows[] = {{"grops > 1", "nearest feature is 'groups'"},
                                                      {"op == cnov", "not 'cnov'"},
                                                      {"groups = 1", "expected one of"},
                                                      {"groups > 1 and", "ends where"},
                                                      {"(groups > 1", "')' is missing"},
                                                      {"groups > 1 && batch > 1", "unexpected '&'"},
                                                      {"groups == conv", "'conv' is not a feature"},
                                                      {"op % 2 == 1", "is text"},
                                                      {"groups % 0 == 1", "remainder by 0"},
                                                      {"", "ends where"},
                                                      {std::string(100, '('), "nested deeper"}};
  for (const auto& row : rows) {
    const std::string error = testing::error_of([&] { Condition::parse(row.first); });
    CHECK_MESSAGE(testing::contains(error, row.second), row.first, " gave: ", error);
  }
}

TEST_CASE("the manual names every feature") {
  const std::string manual = read_file(QUANTCHECK_SOURCE_DIR "/docs/conditions.md");
  for (const Feature& feature : all_features()) {
    if (feature.name.ends_with("_h") || feature.name.ends_with("_d")) continue;
    CHECK_MESSAGE(testing::contains(manual, "`" + feature.name + "`"), feature.name);
  }
}

}  // namespace
}  // namespace quantcheck
