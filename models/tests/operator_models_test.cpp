// Tests the oracle on models of one operator, whose right and observed outputs were recorded
// without quantcheck.
#include <nlohmann/json.hpp>

#include "models/tests/test_support.h"

namespace quantcheck {
namespace {

using namespace testing;

// Each clause has the loosest value that a supported library declares for 8-bit inputs.
constexpr std::string_view kLoosestAccuracy =
    "double_rounding; zero_point_apart if op == mean; multiplier_bits = 21; "
    "multiplier_fraction_bits = 8 if op == leaky_relu or op == requantize; intermediate_bits = 16; "
    "exponential_bits = 19; resize_weight_bits = 11; resize_step_bits = 10";

Case case_of_model(const std::filesystem::path& model, const nlohmann::json& facts) {
  Case test = only_layer(read_file(model));
  REQUIRE(test.inputs.size() == facts.at("inputs").size());
  for (size_t i = 0; i < test.inputs.size(); ++i) {
    Tensor& input = test.inputs[i];
    input.data = data_from_layout(test, input.shape,
                                  facts.at("inputs")[i].at("values").get<std::vector<int32_t>>());
    REQUIRE(std::ssize(input.data) == element_count(input.shape));
  }
  return test;
}

TEST_CASE("the oracle gives each model's right output, and no accuracy hides a recorded bug") {
  const Accuracy loosest(Rounding::unspecified, kLoosestAccuracy);
  int models = 0;
  int wrong_runs = 0;
  for (const auto& entry : std::filesystem::directory_iterator(shared_path("operators"))) {
    if (entry.path().extension() != ".json") continue;
    INFO(entry.path().filename().string());
    const auto facts = nlohmann::json::parse(read_file(entry.path()));
    const Case test = case_of_model(std::filesystem::path(entry.path()).replace_extension(), facts);
    const Reference reference = reference_of(test);
    const auto outputs = [&](const nlohmann::json& list) {
      REQUIRE(list.size() == reference.size());
      return data_from_layout(test, reference.shape, list.get<Values>());
    };
    const Values right = outputs(facts.at("output").at("right"));
    const Values ours = right_outputs(test);
    CHECK(ours == right);
    const auto wrong_in = facts.value("wrong_in", Lines());
    for (const auto& run : facts.at("observed").items()) {
      if (!run.value().is_array()) continue;  // The runtime crashed.
      const bool is_wrong = std::ranges::count(wrong_in, run.key()) > 0;
      CHECK_MESSAGE(judge(test, reference, outputs(run.value()), loosest).passed() != is_wrong,
                    run.key());
      wrong_runs += is_wrong ? 1 : 0;
    }
    ++models;
  }
  CHECK(models >= 17);
  CHECK(wrong_runs >= 5);
}

}  // namespace
}  // namespace quantcheck
