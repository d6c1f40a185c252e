#include "generators/corners.h"

#include <algorithm>

#include "generators/generator.h"

namespace quantcheck {

Corner::Corner(std::string_view corner_name, std::string_view condition_text, Push corner_push)
    : name(corner_name),
      condition(Condition::parse(condition_text)),
      push(std::move(corner_push)) {}

Corner::Push edits(std::function<void(Random&, Case&)> edit) {
  return [edit = std::move(edit)](Random& random, CaseShape& shape) {
    shape.edit_sample([&](Case& test) { edit(random, test); });
  };
}

Corner::Push sets(std::string variable, int64_t low, int64_t high) {
  return edits([=, name = std::move(variable)](Random& random, Case& test) {
    if (const auto found = find_variable(test, name))
      found->set(test, random.between(low, high), Keep::start);
  });
}

std::string on_any_axis(std::string_view condition) {
  std::string all;
  for (const char letter : {'w', 'h', 'd'}) {
    std::string one(condition);
    std::ranges::replace(one, '#', letter);
    all += (all.empty() ? "((" : " or (") + one + ")";
  }
  return all + ")";
}

bool is_in(const Corner& corner, const CaseShape& shape) {
  return corner.condition.holds(generator_of(shape.op()).subject_of(shape));
}

Corners corners_of(const CaseShape& shape) {
  const OperatorGenerator& generator = generator_of(shape.op());
  const Subject subject = generator.subject_of(shape);
  Corners corners;
  for (const Corner& corner : generator.corners()) {
    if (corner.condition.holds(subject)) corners.push_back(&corner);
  }
  return corners;
}

bool has_empty_batch(const Corners& corners) {
  return !corners.empty() && corners.front()->name == kEmptyBatch;
}

bool push_into(const Corner& corner, Random& random, CaseShape& shape) {
  corner.push(random, shape);
  shape.origin = CaseShape::Origin::pushed;
  generator_of(shape.op()).limit_work(random, shape);
  return is_in(corner, shape);
}

void push_into_any_corners(int64_t most, Random& random, CaseShape& shape) {
  const std::span<const Corner> corners = generator_of(shape.op()).corners();
  // With few corners, many pushes would put every case into most of them.
  most = std::min(most, (std::ssize(corners) + 4) / 5);
  for (int64_t pushes = most > 0 ? random.between(1, most) : 0; pushes > 0; --pushes)
    push_into(random.element(corners), random, shape);
}

}  // namespace quantcheck
