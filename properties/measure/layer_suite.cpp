#include "properties/measure/layer_suite.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <ranges>

#include "generators/operators/layer/number_formats.h"
#include "generators/values/fill.h"
#include "oracle/formats/adopt.h"
#include "oracle/formats/encoding.h"
#include "oracle/operators/form.h"
#include "oracle/validate.h"

namespace quantcheck {
namespace {

// Replaces each set of choices with one copy for every value of one more choice.
template <class Value, class Set>
void vary(std::vector<Choices>& all, const std::vector<Value>& values, const Set& set) {
  std::vector<Choices> longer;
  for (const Choices& choices : all) {
    for (const Value& value : values) set(longer.emplace_back(choices), value);
  }
  all = std::move(longer);
}

template <class Value>
void vary(std::vector<Choices>& all, Value Choices::* choice, const std::vector<Value>& values) {
  vary(all, values, [&](Choices& choices, const Value& value) { choices.*choice = value; });
}

// Libraries mostly use the input's type, so that goes first.
std::vector<DType> with_first(DType first, std::vector<DType> types) {
  std::ranges::stable_partition(types, [&](DType type) { return type == first; });
  return types;
}

// Returns block sizes, with 0 for a scale for each channel and -1 for a single scale.
std::vector<int64_t> scalings_for(const Formats& formats, DType weights) {
  if (!formats.has_blocks) return {0, -1};
  if (bits_of(weights) < 8) return {32, 128, 64, 256, 16, 0, -1};
  return {0, -1, 32, 128, 64, 256, 16};
}

bool asks_for_threads(const Settings& settings) {
  return settings.where &&
         std::ranges::count(settings.where->features(), "threads", &Feature::name) > 0;
}

// Lists the choices that have the input, the weights and the encoding of `kind`, the plainest
// first.
std::vector<Choices> candidates(const Harness& harness, Op op, const Choices& kind) {
  const DType input = kind.input;
  using enum ZeroPoint;
  const Formats& formats = harness.contract().formats;
  const bool is_encoded = kind.encoding != Encoding::none;
  std::vector<Choices> all{kind};
  all.front().output_zero = middle;
  all.front().pairs_input = formats.paired_input(kind.encoding) != Encoding::none;
  vary(all, &Choices::sums, formats.sums);
  if (!is_float(input) && !formats.input_scales.empty())
    vary(all, &Choices::input_scales, formats.input_scales);
  if (formats.has_input_blocks) vary(all, &Choices::input_block, {0, 32, 128, 256});
  if (asks_for_threads(harness.settings()))
    vary(all, &Choices::threads, {1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64});
  if (op != Op::fully_connected) vary(all, &Choices::layout, {Layout::nhwc, Layout::nchw});
  const std::vector<int64_t> scalings =
      is_encoded ? Shape{info_of(kind.encoding).block} : scalings_for(formats, kind.weights);
  vary(all, scalings, [](Choices& choices, int64_t size) {
    choices.blocks = {std::max<int64_t>(size, 0)};
    choices.granularity = size < 0 ? Granularity::tensor : Granularity::channel;
  });
  if (formats.has_offsets && !is_encoded) vary(all, &Choices::offsets, {false, true});
  if (is_float(input)) vary(all, &Choices::quantizer, formats.quantizers);
  vary(all, &Choices::output, with_first(input, formats.outputs));
  vary(all, &Choices::scales, with_first(input, formats.scales));
  vary(all, &Choices::weight_zero, {middle, zero, any});
  if (!is_float(input)) vary(all, &Choices::input_zero, {any, middle, zero});
  std::vector<std::optional<DType>> biases{std::nullopt};
  for (const DType type : with_first(input, formats.biases)) biases.emplace_back(type);
  vary(all, &Choices::bias, biases);
  // An inconsistent candidate would only turn into one of the others.
  std::erase_if(all, [&](const Choices& choices) {
    const Choices kept =
        with_consistent_format({.geometry = {.op = op}, .choices = choices}).choices;
    return kept.input != choices.input || kept.output != choices.output ||
           kept.bias != choices.bias || kept.quantizer != choices.quantizer ||
           kept.blocks.size != choices.blocks.size || kept.input_block != choices.input_block;
  });
  return all;
}

Case unfilled_case_of(const Geometry& geometry, const Choices& choices) {
  Random random(1);
  return draw_unfilled_case(random, {.geometry = geometry, .choices = choices}, {});
}

// A large layer has a million scales, so the candidates are first tried on a small layer whose
// sizes have the same remainders.
Geometry stand_in_for(Geometry geometry) {
  const auto cut = [](int64_t& size, int64_t unit) { size = std::min(size, unit + size % unit); };
  cut(geometry.group_inputs, 512);
  cut(geometry.group_outputs, 128);
  return geometry;
}

// `rows` has the choices in which the layer is to run. This adds one, unless the kernel takes one
// of those that have the input, the weights and the encoding of `kind`.
void add_row(Harness& harness, const NamedLayer& layer, const Choices& kind,
             std::vector<Choices>& rows) {
  if (layer.geometry.group_inputs % info_of(kind.encoding).superblock != 0) return;
  const auto is_taken = [&](const Case& test) { return harness.ask(test).path.has_value(); };
  for (const Choices& row : rows) {
    if (row.input != kind.input || row.weights != kind.weights || row.encoding != kind.encoding)
      continue;
    Case test = unfilled_case_of(layer.geometry, row);
    if (is_taken(test) || adopt_arithmetic(harness.contract().formats, is_taken, test)) return;
  }
  const Geometry stand_in = stand_in_for(layer.geometry);
  // Conditions get the layer's own sizes, since those may be just what they are about.
  const auto may_be_taken = [&](const Case& test) {
    Subject subject(harness.kernel(), test, std::nullopt, nullptr);
    subject.geometry = layer.geometry;
    const std::optional<Condition>& where = harness.settings().where;
    const std::optional<Condition>& domain = harness.contract().domain;
    if (where && where->evaluate(subject) == false) return false;
    if (domain && domain->evaluate(subject) == false) return false;
    return harness.worker().select(test) || unmet_domain_terms(harness.contract(), test) > 0;
  };
  for (const Choices& choices : candidates(harness, layer.geometry.op, kind)) {
    if (!may_be_taken(unfilled_case_of(stand_in, choices)) ||
        !is_taken(unfilled_case_of(layer.geometry, choices)))
      continue;
    rows.push_back(choices);
    return;
  }
}

// Splits "1x2:3" into {{1, 2}, {3}}. A size that is not a positive number becomes 0.
std::vector<Shape> split_sizes(std::string text) {
  std::ranges::replace(text, ',', 'x');
  std::vector<Shape> shapes;
  for (const auto part : std::views::split(std::string_view(text), ':')) {
    Shape& shape = shapes.emplace_back();
    for (const auto digits : std::views::split(part, 'x')) {
      int32_t size = 0;
      const bool is_number =
          std::from_chars(digits.begin(), digits.end(), size).ptr == digits.end();
      shape.push_back(is_number ? std::max(size, 0) : 0);
    }
  }
  return shapes;
}

}  // namespace

Geometry parse_layer(std::string_view text) {
  const std::vector<Shape> parts = split_sizes(lower_case(std::string(text)));
  const auto is_sized = [](const Shape& shape) {
    return !shape.empty() && std::ranges::count(shape, 0) == 0;
  };
  const bool has_sizes = !parts.empty() && std::ranges::all_of(parts, is_sized);
  if (has_sizes && parts.size() == 1 && parts[0].size() == 3)
    return {.op = Op::fully_connected,
            .batch = parts[0][0],
            .group_inputs = parts[0][1],
            .group_outputs = parts[0][2]};
  const bool has_stride = parts.size() == 3 && parts[2].size() == 1;
  const auto rank = has_sizes ? static_cast<int>(parts[0].size()) - 2 : 0;
  if (rank < 1 || rank > kMaxSpatialRank || (parts.size() != 2 && !has_stride) ||
      parts[1].size() != parts[0].size())
    throw Error(fmt::format(
        "--shape: '{}' is neither an FC's rows, depth and outputs, as in 1x4096x4096, nor a conv's "
        "NHWC input, OHWI weights and optional stride, as in 1x56x56x64:128x3x3x64:2",
        text));
  const Shape& input = parts[0];
  const Shape& weights = parts[1];
  const int64_t groups = input.back() / weights.back();
  if (input.back() % weights.back() != 0 || weights.front() % groups != 0)
    throw Error(fmt::format("--shape: '{}' does not divide the channels into equal groups", text));
  Geometry geometry{Op::conv, rank,           input.front(),
                    groups,   weights.back(), weights.front() / groups};
  for (int i = 0; i < rank; ++i) {
    Axis& axis = geometry.axes[i] = {{has_stride ? parts[2][0] : 1}, input[i + 1], weights[i + 1]};
    pad_to_same(axis, axis.size, axis.kernel, Form::Padding::same_upper);
  }
  return geometry;
}

std::vector<NamedLayer> language_model_layers() {
  struct Sizes {
    std::string_view name;
    int64_t width;
    int64_t key_width;
    int64_t hidden_width;
  };
  std::vector<NamedLayer> layers;
  for (const Sizes& model :
       {Sizes{"Llama 3.2 1B", 2048, 512, 8192}, Sizes{"Llama 3 8B", 4096, 1024, 14336}}) {
    for (const int64_t tokens : {1, 32}) {
      const auto add = [&](std::string_view part, int64_t depth, int64_t outputs) {
        layers.push_back({fmt::format("{}, {}", model.name, part),
                          {.op = Op::fully_connected,
                           .batch = tokens,
                           .group_inputs = depth,
                           .group_outputs = outputs}});
      };
      add("query", model.width, model.width);
      add("key", model.width, model.key_width);
      add("up", model.width, model.hidden_width);
      add("down", model.hidden_width, model.width);
    }
  }
  return layers;
}

Suite suite_of_layers(std::span<const NamedLayer> layers, std::span<const KernelInfo> kernels,
                      const Settings& settings) {
  for (const NamedLayer& layer : layers) {
    Case bare;
    set_geometry(bare, layer.geometry);
    if (const std::optional<Flaw> flaw = find_shape_flaw(bare))
      throw Error(fmt::format("{}: {}: {}", layer.name, flaw->field, flaw->message));
  }
  std::map<const NamedLayer*, std::vector<Choices>> rows;
  for (const KernelInfo& kernel : kernels) {
    if (!kernel.unavailable.empty()) continue;
    Harness harness(kernel, settings);
    for (const NamedLayer& layer : layers) {
      for (const DType input : kernel.contract.formats.inputs) {
        for (const DType weights : kernel.contract.formats.weights)
          add_row(harness, layer, {.input = input, .weights = weights}, rows[&layer]);
        for (const Encoding encoding : kernel.contract.formats.encodings)
          add_row(harness, layer, {.input = input, .encoding = encoding}, rows[&layer]);
      }
    }
  }
  std::vector<std::pair<NamedLayer, Choices>> all;
  for (const NamedLayer& layer : layers) {
    for (const Choices& choices : rows[&layer]) all.emplace_back(layer, choices);
  }
  if (all.empty())
    throw Error(
        fmt::format("no kernel takes {} in any format{}; `quantcheck list` shows their domains",
                    layers.size() == 1 ? layers.front().name : "these layers",
                    settings.where ? " that meets --where" : ""));
  return {.size = std::ssize(all),
          .unfilled =
              [all](int64_t index, Random&) {
                const auto& [layer, choices] = all[index % all.size()];
                return unfilled_case_of(layer.geometry, choices);
              },
          .fill = fill_densely,
          .origin = [all](int64_t index) { return all[index % all.size()].first.name; }};
}

}  // namespace quantcheck
