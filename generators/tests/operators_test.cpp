// These tests run on every operator in the registry, so a new operator is tested without a new line
// here.
#include <set>

#include "cmake/tests/testing.h"
#include "corpus/case_file.h"
#include "corpus/raw_case.h"
#include "generators/cases.h"
#include "generators/explore/explorer.h"
#include "generators/generator.h"
#include "generators/shrink/shrinker.h"
#include "generators/values/fill.h"
#include "oracle/conditions/traits.h"
#include "oracle/describe.h"
#include "oracle/validate.h"

namespace quantcheck {
namespace {

template <class Check>
void for_each_operator(const Check& check) {
  for (const Op op : all_operators()) {
    INFO(std::string(name_of(op)));
    Random random(1);
    check(op, generator_of(op), random);
  }
}

TEST_CASE("a push reaches every corner, and any push leaves a valid and affordable case") {
  std::map<const Corner*, int> reached;
  for_each_operator([&](Op op, const OperatorGenerator& generator, Random& random) {
    for (const Corner& corner : generator.corners()) {
      INFO(std::string(corner.name));
      for (int i = 0; i < 80; ++i) {
        CaseShape shape = draw_shape(random, op);
        push_into(random.element(generator.corners()), random, shape);
        reached[&corner] += push_into(corner, random, shape) ? 1 : 0;
        const Case unfilled = draw_unfilled_case(random, shape, {});
        REQUIRE_FALSE(find_shape_flaw(unfilled));
        REQUIRE(work_of(unfilled) < 1e7);
        // The fuzzer asks the same conditions about whole cases.
        if (corner.condition.text().find("output_type") != std::string::npos) continue;
        CHECK(corner.condition.holds({{}, unfilled, std::nullopt, nullptr}) ==
              is_in(corner, shape));
      }
    }
  });
  for (const auto& [corner, count] : reached) CHECK_MESSAGE(count >= 15, std::string(corner->name));
}

TEST_CASE("a long walk of mutations and blends keeps a shape valid, and changes it") {
  for_each_operator([](Op op, const OperatorGenerator& generator, Random& random) {
    CaseShape shape = draw_shape(random, op);
    std::set<std::string> seen;
    for (int step = 0; step < 1000; ++step) {
      mutate_shape(random, {}, shape);
      CaseShape donor = shape;
      redraw_dimensions(random, donor, false);
      generator.blend_dimensions(random, donor, 0.2, shape);
      generator.blend_options(random, donor, 0.2, shape);
      generator.limit_work(random, shape);
      Case test = draw_unfilled_case(random, shape, {});
      fill(random, {}, test);
      REQUIRE_FALSE(find_flaw(test));
      REQUIRE(reference_of(test).shape == output_shape(test));
      seen.insert(describe(test));
    }
    CHECK(seen.size() > 800);
  });
}

TEST_CASE("every operator has cases that outgrow a cache, and cases past a narrow limit") {
  for_each_operator([](Op op, const OperatorGenerator& generator, Random& random) {
    int large = 0;
    int past_16_bits = 0;
    for (int i = 0; i < 200; ++i) {
      CaseShape shape = draw_shape(random, op);
      const bool is_for_cache = i % 2 == 0;
      if (!(is_for_cache ? generator.grow_past_cache(random, shape)
                         : generator.grow_past_limit(random, shape)))
        continue;
      const Case test = draw_unfilled_case(random, shape, {});
      REQUIRE_FALSE(find_shape_flaw(test));
      large += is_for_cache && work_of(test) > 128 << 10 ? 1 : 0;
      past_16_bits += !is_for_cache && work_of(test) > 1 << 16 ? 1 : 0;
    }
    CHECK(large > 20);
    CHECK(past_16_bits > 10);
  });
}

TEST_CASE("a shape that has grown and been pushed into corners can be made cheap again") {
  for_each_operator([](Op op, const OperatorGenerator& generator, Random& random) {
    for (int i = 0; i < 300; ++i) {
      CaseShape shape = draw_shape(random, op);
      generator.grow_past_cache(random, shape);
      for (int push = 0; push < 4; ++push) random.element(generator.corners()).push(random, shape);
      if (shape.sample && i % 2 == 0) {
        // This takes it far past the limits of a valid case, as a rare draw does.
        Case vast = *shape.sample;
        for (const Variable& v : generator.dimensions(vast)) {
          if (v.is_extent) v.set(vast, v.value * 64, Keep::start);
        }
        shape.set_sample(vast);
      }
      generator.limit_work(random, shape);
      const Case test = draw_unfilled_case(random, shape, {});
      REQUIRE_MESSAGE(work_of(test) < 1e7, describe(test));
    }
  });
}

TEST_CASE("`passes if` has no words for an edit that leaves its feature as it was") {
  Case test{.op = Op::concat,
            .inputs = {{.shape = {2, 2}, .data = {1, 2, 3, 4}, .strides = {3, 1}}}};
  for (const Edit& edit : edits_of(test)) {
    if (edit.subject != "contiguous") continue;
    const std::optional<Case> edited = apply_edit(edit, test, {});
    REQUIRE(edited);
    CHECK(subject_as_applied(edit, test, *edited).has_value() == (edit.value == "1"));
  }
}

TEST_CASE("an empty tensor that grows very large gets no data") {
  Tensor tensor{.shape = {0, 1 << 10}};
  resize(tensor, {1 << 17, 1 << 10});
  CHECK(tensor.data.empty());
}

TEST_CASE("setting a variable keeps a case valid, and mostly gives the variable its value") {
  for_each_operator([](Op op, const OperatorGenerator&, Random& random) {
    int exact = 0;
    for (int i = 0; i < 300; ++i) {
      Case test = draw_case(random, {.op = op});
      const std::vector<Variable> variables = variables_of(test);
      const Variable& variable = random.element(variables);
      const int64_t value = std::min(variable.least + random.between(0, 4), variable.most);
      INFO(describe(test), ": ", variable.name, " = ", value);
      variable.set(test, value,
                   random.pick({Keep::start, Keep::end, Keep::both_ends, Keep::start_and_last}));
      REQUIRE_FALSE(find_flaw(test));
      exact += find_variable(test, variable.name)->value == value ? 1 : 0;
    }
    CHECK(exact > 220);
  });
}

TEST_CASE("every edited case survives the case file and the raw format") {
  for_each_operator([](Op op, const OperatorGenerator&, Random& random) {
    int stored = 0;
    for (int i = 0; i < 400; ++i) {
      const Case test = draw_case(random, {.op = op});
      const std::vector<Edit> edits = edits_of(test);
      const std::optional<Case> edited = apply_edit(random.element(edits), test, {});
      if (!edited || value_count(*edited) > 3000) continue;
      const std::string text = format_case({*edited});
      CHECK(format_case(parse_case(text, "case")) == text);
      CHECK(format_case({parse_raw_case(format_raw_case("k", *edited)).test}) == text);
      ++stored;
    }
    CHECK(stored > 100);
  });
}

TEST_CASE("a case that always fails shrinks to a few values with no options") {
  for_each_operator([](Op op, const OperatorGenerator&, Random& random) {
    for (int i = 0; i < 20; ++i) {
      const auto fails = [&](const Case& test) { return test.op == op; };
      Shrinker shrinker(draw_case(random, {.op = op}), {}, fails, 6000);
      shrinker.run();
      INFO(describe(shrinker.best()));
      CHECK(value_count(shrinker.best()) <= 2);
      for (const Variable& variable : variables_of(shrinker.best()))
        CHECK_MESSAGE(variable.value <= variable.least, variable.name);
    }
  });
}

TEST_CASE("the search near a bug keeps the bug's operator, and draws unlike cases") {
  for_each_operator([](Op op, const OperatorGenerator&, Random& random) {
    const Ask takes_all = [](const Case&) { return Answer{"path"}; };
    const Case found = draw_case(random, {.op = op});
    const Spot spot = spot_of(found, &found, "path");
    std::set<std::string> seen;
    for (int i = 0; i < 100; ++i) {
      const std::optional<Plan> plan = Explorer({}).near(random, takes_all, spot);
      if (!plan) continue;
      CHECK(plan->unfilled.op == op);
      seen.insert(describe(plan->unfilled));
    }
    CHECK(seen.size() > 70);
  });
}

TEST_CASE("a kernel gets a further operator only if its domain names it") {
  for_each_operator([](Op op, const OperatorGenerator&, Random& random) {
    const Case test = draw_case(random, {.op = op});
    Contract contract;
    CHECK(find_domain_breach(contract, test).has_value() == (op > Op::concat));
    contract.add_operators_named_by(Condition::parse(fmt::format("not op == {}", name_of(op))));
    CHECK(contract.operators == Contract::default_operators());
    contract.add_operators_named_by(
        Condition::parse(fmt::format("batch < 0 or OP == '{}'", name_of(op))));
    CHECK_FALSE(find_domain_breach(contract, test));
    CHECK_FALSE(traits_of({{}, test, std::nullopt, nullptr}).empty());
  });
}

}  // namespace
}  // namespace quantcheck
