#include "models/sizes.h"

#include <algorithm>
#include <charconv>

#include "models/reading.h"
#include "oracle/validate.h"

namespace quantcheck {
namespace {

constexpr int64_t kUsualSizes[] = {16, 32, 64, 128, 224, 256};
constexpr int64_t kLargestSize = 512;
constexpr int64_t kMostOperatorsTried = 300'000;  // This takes a few seconds.

std::string shape_text(const Shape& shape) {
  std::string text;
  for (const int64_t extent : shape)
    text += (text.empty() ? "" : "x") + (extent == kUnknown ? "?" : std::to_string(extent));
  return text;
}

std::string symbol_of(const ModelInput& input, size_t axis) {
  if (axis < input.symbols.size() && !input.symbols[axis].empty()) return input.symbols[axis];
  return fmt::format("{}[{}]", input.name, axis);
}

class SizeChooser {
 public:
  SizeChooser(const std::vector<ModelInput>& inputs, const Shapes& given) : inputs_(inputs) {
    best_.shapes = given;
    best_.is_open = !given.empty();
    for (const ModelInput& input : inputs) {
      if (input.shape && given.contains(input.name)) take_given(input, given.at(input.name));
    }
    for (const ModelInput& input : inputs) {
      if (!input.shape || given.contains(input.name)) continue;
      bool is_chosen = false;
      for (size_t axis = 0; axis < input.shape->size(); ++axis) {
        if ((*input.shape)[axis] != kUnknown) continue;
        is_chosen = true;
        const bool is_batch = axis == 0 && input.shape->size() > 1;
        const std::string symbol = symbol_of(input, axis);
        if (!best_.symbols.try_emplace(symbol, is_batch ? 1 : kUsualSizes[0]).second) continue;
        groups_.push_back({symbol});
        if (!is_batch) groups_.front().push_back(symbol);
      }
      if (is_chosen) open_.push_back(&input);
    }
    set_shapes(best_);
  }

  Sizes choose(const std::function<Fit(const Sizes&)>& fit) {
    if (open_.empty()) return best_;
    best_.is_open = true;
    best_fit_ = fit(best_);
    for (int64_t before = -1; best_fit_.known > before;) {
      before = best_fit_.known;
      for (const std::vector<std::string>& group : groups_) sweep(group, fit);
    }
    for (const ModelInput* input : open_) {
      best_.note += fmt::format("{}{}={}", best_.note.empty() ? "" : ", ", safe_text(input->name),
                                shape_text(best_.shapes[input->name]));
    }
    best_.note =
        fmt::format("the model leaves sizes open; {} is used, and --shape sets others", best_.note);
    return best_;
  }

 private:
  void take_given(const ModelInput& input, const Shape& shape) {
    const auto agrees = [](int64_t stated, int64_t extent) {
      return stated == kUnknown || stated == extent;
    };
    const Shape stated = input.shape.value_or(Shape());
    require(std::ranges::equal(stated, shape, agrees), "--shape: {} is {} in the model, not {}",
            safe_text(input.name), shape_text(stated), shape_text(shape));
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (stated[axis] == kUnknown) best_.symbols[symbol_of(input, axis)] = shape[axis];
    }
  }

  void set_shapes(Sizes& sizes) const {
    for (const ModelInput* input : open_) {
      Shape& shape = sizes.shapes[input->name] = input->shape.value_or(Shape());
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        if (shape[axis] == kUnknown) shape[axis] = sizes.symbols[symbol_of(*input, axis)];
      }
    }
  }

  void sweep(const std::vector<std::string>& group, const std::function<Fit(const Sizes&)>& fit) {
    const int64_t usual = std::ssize(kUsualSizes);
    for (int64_t i = 0; i < usual + kLargestSize && !group.empty(); ++i) {
      if (best_fit_.misfits == 0 || work_ > kMostOperatorsTried) return;
      Sizes sizes = best_;
      for (const std::string& symbol : group)
        sizes.symbols[symbol] = i < usual ? kUsualSizes[i] : i - usual + 1;
      set_shapes(sizes);
      const Fit found = fit(sizes);
      work_ += found.operators + std::ssize(inputs_) + std::ssize(sizes.symbols);
      if (found.misfits > 0 && found.known <= best_fit_.known) continue;
      best_ = std::move(sizes);
      best_fit_ = found;
    }
  }

  const std::vector<ModelInput>& inputs_;
  std::vector<const ModelInput*> open_;
  // The symbols of a group are tried at the same size.
  std::vector<std::vector<std::string>> groups_{1};
  Sizes best_;
  Fit best_fit_;
  int64_t work_ = 0;
};

}  // namespace

Shapes parse_shapes(const std::vector<std::string>& texts) {
  Shapes shapes;
  for (const std::string& text : texts) {
    const size_t equals = text.rfind('=');
    const auto need = [&](bool holds) {
      require(holds, "--shape: '{}' is not like NAME=1x3x224x224, with sizes from 1 to {}",
              safe_text(text), kMaxElements);
    };
    need(equals != std::string::npos && equals > 0);
    Shape shape;
    const char* const end = text.data() + text.size();
    for (const char* at = &text[equals]; at != end;) {
      const auto [next, error] = std::from_chars(at + 1, end, shape.emplace_back());
      need(error == std::errc() && (next == end || *next == 'x') && shape.back() >= 1 &&
           shape.back() <= kMaxElements && shape.size() <= kMaxModelRank);
      at = next;
    }
    require(shapes.emplace(text.substr(0, equals), shape).second, "--shape: {} is given twice",
            safe_text(text.substr(0, equals)));
  }
  return shapes;
}

Sizes choose_sizes(const std::vector<ModelInput>& inputs, const Shapes& given,
                   const std::function<bool(const std::string&)>& has_tensor,
                   const std::function<Fit(const Sizes&)>& fit) {
  for (const auto& [name, shape] : given) {
    if (has_tensor(name)) continue;
    std::string names;
    for (const ModelInput& input : inputs) names += (names.empty() ? "" : ", ") + input.name;
    throw Error(fmt::format("--shape: the model has no input or result {}; its inputs are {}",
                            safe_text(name), safe_text(names)));
  }
  return SizeChooser(inputs, given).choose(fit);
}

}  // namespace quantcheck
