// This module serves FC, conv and transposed conv, which this project calls layers. Each output of
// a layer is a sum of products of inputs and weights, plus a bias. The three differ only in which
// inputs an output reads, and Geometry holds that difference. They also share the files in layer/.
#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "oracle/formats/float_sums.h"
#include "oracle/operator.h"
#include "oracle/operators/layer/checks.h"
#include "oracle/operators/layer/sums.h"

namespace quantcheck {
namespace {

std::vector<const Attribute*> layer_attributes(Op op) {
  using namespace attributes;
  std::vector<const Attribute*> all;
  if (op != Op::fully_connected)
    all = {&kLayout, &kGroups, &kStrides, &kDilations, &kPadsBegin, &kPadsEnd};
  if (op == Op::conv_transpose) all.push_back(&kOutputPadding);
  for (const Attribute* attribute : {&kInputGap, &kOutputGap, &kQuantizer, &kSums})
    all.push_back(attribute);
  return all;
}

class Layer final : public Operator {
 public:
  explicit Layer(Op op)
      : Operator({.has_weights = true, .has_windows = op != Op::fully_connected},
                 layer_attributes(op)),
        op_(op) {}

  void validate(const Case& test, Validator& validator) const override {
    validate_layer(test, validator);
  }

  Geometry geometry(const Case& test, const Tensor& input) const override {
    Geometry g;
    g.op = test.op;
    g.vector_input = input.shape.size() == 1;
    g.rank = std::max(static_cast<int>(input.shape.size()) - 2, 0);
    g.batch = g.vector_input ? 1 : input.shape.front();
    g.groups = test.groups;
    g.group_inputs = test.weights.shape.back();
    g.group_outputs = test.output_channels() / test.groups;
    for (int i = 0; i < g.rank; ++i) {
      Axis& axis = g.axes[i];
      axis.size = input.shape[i + 1];
      if (!operands.has_windows) continue;
      static_cast<Window&>(axis) = test.windows[i];
      axis.kernel = test.weights.shape[i + 1];
    }
    return g;
  }

  Shape output_shape(const Case& test, const Tensor& input) const override {
    return geometry(test, input).output_shape();
  }

  Reference reference(const Case& test, const Tensor& input) const override {
    Reference result{.shape = output_shape(test, input), .scalings = scalings_of(test, input)};
    if (test.has_float_sums()) {
      add_float_sums(test, input, result);
    } else {
      result.sums = sums_of_products(test, input);
    }
    return result;
  }

  double multiply_adds(const Case& test) const override {
    return geometry(test, test.input()).multiply_adds();
  }

  bool has_better_name_for(std::string_view feature) const override {
    constexpr std::string_view kConvWords[] = {"batch",         "input_channels", "group_inputs",
                                               "group_outputs", "input_pixels",   "output_pixels"};
    return op_ == Op::fully_connected && std::ranges::count(kConvWords, feature) > 0;
  }

  std::vector<Trait> traits() const override {
    if (op_ == Op::fully_connected) return {{"fc", "op == fully_connected"}};
    if (op_ == Op::conv) return {{"conv", "op == conv"}};
    // The traits that several layers share are listed once, after the last layer's own.
    return {{"transposed", "op == conv_transpose"},
            {"1d", "(op == conv or op == conv_transpose) and rank == 1"},
            {"2d", "(op == conv or op == conv_transpose) and rank == 2"},
            {"3d", "(op == conv or op == conv_transpose) and rank == 3"},
            {"depth-over-1024",
             "depth > 1024 and (op == fully_connected or op == conv or op == conv_transpose)"}};
  }

  std::optional<std::string> find_breach(const Contract& contract, const Case& test,
                                         std::span<const Reference> references) const override {
    return find_layer_breach(contract, test, references);
  }

  std::string noun(const Case& test) const override {
    if (op_ != Op::conv) return op_ == Op::conv_transpose ? "transposed conv" : "FC";
    if (test.groups == 1) return "conv";
    return test.weights.shape.back() == 1 ? "depthwise" : "grouped conv";
  }

  std::vector<std::string> locate(const Case& test, std::span<const size_t> wrong) const override {
    std::vector<std::string> phrases;
    const Geometry g = geometry_of(test);
    Patches patches(g);
    std::set<int64_t> rows;
    std::set<int64_t> channels;
    std::set<int64_t> groups;
    std::set<int64_t> items;
    int64_t first_in_group = g.group_outputs;
    for (const size_t i : wrong) {
      const int64_t row = static_cast<int64_t>(i) / g.output_channels();
      const int64_t channel = static_cast<int64_t>(i) % g.output_channels();
      rows.insert(row);
      items.insert(row / g.output_pixels());
      channels.insert(channel);
      groups.insert(channel / g.group_outputs);
      first_in_group = std::min(first_in_group, channel % g.group_outputs);
    }
    const auto touches_padding = [&](int64_t row) {
      return std::ranges::count(patches.sources(row), Patches::kPadding) > 0;
    };
    if (std::ranges::all_of(rows, touches_padding) &&
        !std::ranges::all_of(std::views::iota(int64_t{0}, g.output_pixels()), touches_padding))
      phrases.emplace_back("only where the window touches padding");
    if (operands.has_windows) add_subset(phrases, "batch item", items, g.batch);
    if (!operands.has_windows) add_subset(phrases, "row", rows, g.rows());
    add_subset(phrases, "group", groups, g.groups);
    if (g.group_outputs > 1) add_subset(phrases, "channel", channels, g.output_channels());
    const int64_t width = g.group_outputs > 1 ? g.group_outputs : g.groups;
    const int64_t first = g.group_outputs > 1 ? first_in_group : *channels.begin();
    for (int64_t tile = 64; tile >= 2; tile /= 2) {
      if (width < tile || width % tile == 0 || first != width / tile * tile) continue;
      phrases.push_back(fmt::format("the channel tail after a multiple of {}", tile));
      break;
    }
    if (operands.has_windows && g.output_pixels() > 1)
      add_subset(phrases, "output pixel", rows, g.rows());
    if (test.threads == 1 || g.rows() < test.threads) return phrases;
    std::set<int64_t> shares;
    for (const int64_t row : rows) shares.insert(row * test.threads / g.rows());
    add_subset(phrases, "thread's share", shares, test.threads);
    return phrases;
  }

 private:
  Op op_;
};

template <Op op>
const Operator& layer() {
  static const Layer module(op);
  return module;
}

}  // namespace

const Operator& fully_connected_operator() { return layer<Op::fully_connected>(); }
const Operator& conv_operator() { return layer<Op::conv>(); }
const Operator& conv_transpose_operator() { return layer<Op::conv_transpose>(); }

}  // namespace quantcheck
