// These hypotheses model kernels that do the right arithmetic on the wrong operands or parameters.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "generators/edits/setters.h"
#include "oracle/layout.h"
#include "properties/triage/hypothesis.h"

namespace quantcheck {
namespace {

// Adds a hypothesis that applies only to operators with weights.
void add_edit(Hypotheses& all, Cause cause, std::string what,
              const std::function<void(Case&)>& edit) {
  all.push_back({cause, std::move(what), model_of_case([=](Case& test) {
                   if (!test.has_weights()) return false;
                   edit(test);
                   return true;
                 })});
}

// Returns the error of a kernel that reads the value `padding` in the padding, and subtracts `zero`
// from every input.
int64_t input_error(const Products& p, int64_t padding, int64_t zero) {
  const size_t channels = p.inputs.size() / p.pixels.size();
  int64_t error = 0;
  for (size_t k = 0; k < p.inputs.size(); ++k) {
    const int64_t value = p.pixels[k / channels] < 0 ? padding : p.inputs[k];
    error += (value - zero) * (p.weights[k] - p.weight_zero) - p.centered(k);
  }
  return error;
}

void add_padding(Hypotheses& all) {
  const auto add = [&](std::string_view what, int64_t (*value)(const Products&)) {
    all.push_back(
        {Cause::padding_value,
         fmt::format("the padding counts as {}, not as the input's zero point", what),
         model_of_sums([=](const Products& p) { return input_error(p, value(p), p.input_zero); })});
  };
  add("a stored 0", [](const Products&) -> int64_t { return 0; });
  add("128", [](const Products&) -> int64_t { return 128; });
  add("-128", [](const Products&) -> int64_t { return -128; });
  add("the zero point - 128", [](const Products& p) { return p.input_zero - 128; });
  add("the zero point + 128", [](const Products& p) { return p.input_zero + 128; });
  add("the negated zero point", [](const Products& p) { return -p.input_zero; });
  add("twice the zero point", [](const Products& p) { return 2 * p.input_zero; });
  add("the weights' zero point", [](const Products& p) { return p.weight_zero; });
  add("the output's zero point",
      [](const Products& p) -> int64_t { return p.test.output.zero_point; });
}

void add_zero_points(Hypotheses& all) {
  for (const auto& [how, times] : {std::pair{"dropped", 0}, {"negated", -1}, {"doubled", 2}}) {
    add_edit(all, Cause::zero_point, fmt::format("the input's zero point is {}", how),
             [=](Case& test) {
               for (int32_t& zero : test.input().zero_point) zero *= times;
             });
    all.push_back({Cause::zero_point,
                   fmt::format("the input's zero point is {}, but not in the padding", how),
                   model_of_sums([=](const Products& p) {
                     return input_error(p, p.input_zero, times * p.input_zero);
                   })});
    add_edit(all, Cause::zero_point, fmt::format("the weights' zero point is {}", how),
             [=](Case& test) {
               for (int32_t& zero : test.weights.zero_point) zero *= times;
             });
    all.push_back(
        {Cause::zero_point, fmt::format("the output's zero point is {}", how),
         model_of_case([=](Case& test) { return (test.output.zero_point *= times), true; })});
    all.push_back({Cause::zero_point, fmt::format("the term depth * zx * zw is {}", how),
                   model_of_sums([=](const Products& p) {
                     return (times - 1) * std::ssize(p.inputs) * p.input_zero * p.weight_zero;
                   })});
    add_edit(all, Cause::bias, fmt::format("the bias is {}", how), [=](Case& test) {
      if (!test.bias) return;
      for (double& value : test.bias->data) value *= times;
    });
  }
  add_edit(all, Cause::bias, "the bias is cut to int16", [](Case& test) {
    if (!test.bias || test.bias->dtype != DType::s32) return;
    for (double& value : test.bias->data) value = static_cast<int16_t>(static_cast<int32_t>(value));
  });
  add_edit(all, Cause::bias, "the float bias is taken to be in accumulator units", [](Case& test) {
    if (!test.bias || test.bias->dtype != DType::f32) return;
    const std::vector<Scaling> scalings = scalings_of(test, test.input());
    for (size_t c = 0; c < scalings.size(); ++c) test.bias->data[c] *= scalings[c].unit;
  });
}

// `source(channel, channels per group)` is the channel whose entry is used.
void add_misindexed(Hypotheses& all, const std::string& whose,
                    const std::function<int64_t(int64_t, int64_t)>& source) {
  const auto reindex = [=](const Case& test, auto& list) {
    const auto old = list;
    const int64_t count = test.output_channels();
    const int64_t each = std::ssize(old) / count;
    for (int64_t c = 0; c < count; ++c)
      std::copy_n(&old[each * std::clamp<int64_t>(source(c, count / test.groups), 0, count - 1)],
                  each, &list[each * c]);
  };
  const auto add = [&](Cause cause, std::string_view what, bool scale, bool zero_point) {
    add_edit(all, cause, fmt::format("output channel c uses the {} of {}", what, whose),
             [=](Case& test) {
               if (test.weights.block == 0) set_granularity(test, Granularity::channel);
               if (scale) reindex(test, test.weights.scale);
               if (zero_point) reindex(test, test.weights.zero_point);
               if (!scale && !zero_point && test.bias) reindex(test, test.bias->data);
             });
  };
  add(Cause::scale, "scale", true, false);
  add(Cause::zero_point, "zero point", false, true);
  add(Cause::bias, "bias", false, false);
}

void add_indexing(Hypotheses& all) {
  add_misindexed(all, "channel 0", [](int64_t, int64_t) { return 0; });
  add_misindexed(all, "channel c - 1", [](int64_t c, int64_t) { return c - 1; });
  add_misindexed(all, "channel c + 1", [](int64_t c, int64_t) { return c + 1; });
  add_misindexed(all, "its place within the group", [](int64_t c, int64_t n) { return c % n; });
  add_misindexed(all, "its group's number", [](int64_t c, int64_t n) { return c / n; });
  add_misindexed(all, "its group's first channel", [](int64_t c, int64_t n) { return c / n * n; });
  for (int64_t tile = 4; tile <= 512; tile *= 2) {
    add_misindexed(all, fmt::format("channel c % {}", tile),
                   [=](int64_t c, int64_t) { return c % tile; });
    if (tile > 16) continue;
    add_misindexed(all, fmt::format("the first channel of its tile of {}", tile),
                   [=](int64_t c, int64_t) { return c / tile * tile; });
  }
}

void add_stale(Hypotheses& all) {
  for (const bool first : {true, false}) {
    const auto earlier = [first](const Case& test) -> Call {
      if (test.earlier_calls.empty()) return {test.input(), test.output};
      Call call = first ? test.earlier_calls.front() : test.earlier_calls.back();
      // The call may have had fewer rows, and so fewer parameters.
      if (call.input.has_block_scales()) resize(call.input, test.input().shape);
      return call;
    };
    const std::string from = first ? " is the first call's" : " is the previous call's";
    const auto add = [&](const std::string& what, void (*take)(Case&, const Call&)) {
      add_edit(all, Cause::stale_parameter, what + from,
               [=](Case& test) { take(test, earlier(test)); });
    };
    add("the output scale", [](Case& t, const Call& c) { t.output.scale = c.output.scale; });
    add("the output zero point",
        [](Case& t, const Call& c) { t.output.zero_point = c.output.zero_point; });
    add("the input scale", [](Case& t, const Call& c) { t.input().scale = c.input.scale; });
    add("the input zero point",
        [](Case& t, const Call& c) { t.input().zero_point = c.input.zero_point; });
    add("the input data", [](Case& t, const Call& c) {
      if (c.input.shape == t.input().shape) t.input().data = c.input.data;
    });
    add("the multiplier", [](Case& t, const Call& c) {
      if (t.output.scale)
        t.output.scale = c.output.scale.value_or(1) * t.input().scale[0] / c.input.scale[0];
    });
    add("the scale of the quantized bias", [](Case& t, const Call& c) {
      if (!t.bias) return;
      for (double& value : t.bias->data) value *= double{t.input().scale[0]} / c.input.scale[0];
    });
    const auto old_zero = [first](const Products& p) -> int64_t {
      const std::vector<Call>& calls = p.test.earlier_calls;
      return calls.empty() ? p.input_zero
                           : (first ? calls.front() : calls.back()).input.zero_point[0];
    };
    all.push_back({Cause::stale_parameter, "the zero point in the padding" + from,
                   model_of_sums([=](const Products& p) {
                     return input_error(p, old_zero(p), p.input_zero);
                   })});
    all.push_back({Cause::stale_parameter, "the zero point in the column offsets" + from,
                   model_of_sums([=](const Products& p) {
                     return input_error(p, p.input_zero, old_zero(p));
                   })});
  }
}

void add_halving(Hypotheses& all) {
  const auto add = [&](std::string_view how, int32_t (*halve)(int32_t)) {
    add_edit(all, Cause::halved_weights,
             fmt::format("the weights are halved, rounding {}, and the sum is doubled", how),
             [=](Case& test) {
               for (int32_t& weight : test.weights.data) weight = 2 * halve(weight);
             });
  };
  add("to even", [](int32_t w) { return static_cast<int32_t>(std::nearbyint(w / 2.0)); });
  add("away from zero", [](int32_t w) { return static_cast<int32_t>(std::round(w / 2.0)); });
  add("toward zero", [](int32_t w) { return w / 2; });
  add("down", [](int32_t w) { return w >> 1; });
  add("up", [](int32_t w) { return (w + 1) >> 1; });
}

void add_windows(Hypotheses& all) {
  const auto add = [&](std::string what, const std::function<void(std::vector<Window>&)>& edit) {
    add_edit(all, Cause::window_geometry, std::move(what), [=](Case& test) {
      const Geometry right = geometry_of(test);
      edit(test.windows);
      // The output keeps its size, so the end padding takes up the difference.
      const Geometry wrong = geometry_of(test);
      for (int i = 0; i < std::ssize(test.windows); ++i) {
        const Axis& a = wrong.axes[i];
        test.windows[i].pad_end =
            !right.is_transposed()
                ? (right.output_size(i) - 1) * a.stride + a.kernel_span() - a.size - a.pad_begin
                : a.pad_end + wrong.output_size(i) - right.output_size(i);
      }
    });
  };
  add("the end padding is used at the beginning", [](std::vector<Window>& windows) {
    for (Window& w : windows) w.pad_begin = w.pad_end;
  });
  add("the padding is split evenly", [](std::vector<Window>& windows) {
    for (Window& w : windows) w.pad_begin = (w.pad_begin + w.pad_end) / 2;
  });
  for (const auto& [name, member] : {std::pair{"stride", &Window::stride},
                                     {"dilation", &Window::dilation},
                                     {"padding", &Window::pad_begin}}) {
    add(fmt::format("the {} is ignored", name), [=](std::vector<Window>& windows) {
      for (Window& w : windows) w.*member = Window{}.*member;
    });
    for (const int form : {0, 1, 2}) {
      constexpr std::string_view kForms[] = {"height and width swap their {}",
                                             "the width uses the height's {}",
                                             "the height uses the width's {}"};
      add(fmt::format(fmt::runtime(kForms[form]), name), [=](std::vector<Window>& windows) {
        if (windows.size() < 2) return;
        int64_t& h = windows[windows.size() - 2].*member;
        int64_t& w = windows.back().*member;
        std::tie(h, w) = std::pair(form == 1 ? h : w, form == 2 ? w : h);
      });
    }
  }
}

void add_operand_order(Hypotheses& all) {
  // `source(geometry, output channel, tap, input channel)` is where that weight is read from.
  const auto add = [&](std::string what,
                       int64_t (*source)(const Geometry&, int64_t, int64_t, int64_t)) {
    add_edit(all, Cause::operand_order, std::move(what), [=](Case& test) {
      const Geometry g = geometry_of(test);
      const std::vector<int32_t> old = test.weights.data;
      for (int64_t i = 0; i < std::ssize(old); ++i) {
        test.weights.data[i] =
            old[source(g, i / g.depth(), i / g.group_inputs % g.taps(), i % g.group_inputs)];
      }
    });
  };
  add("the window's taps are read in reverse",
      [](const Geometry& g, int64_t o, int64_t tap, int64_t c) {
        return (o * g.taps() + g.taps() - 1 - tap) * g.group_inputs + c;
      });
  add("the weights' input and output axes are swapped",
      [](const Geometry& g, int64_t o, int64_t tap, int64_t c) {
        const int64_t n = g.group_outputs;
        return o / n * n * g.depth() + (c * g.taps() + tap) * n + o % n;
      });
  add("the weights are read channels first",
      [](const Geometry& g, int64_t o, int64_t tap, int64_t c) {
        return o * g.depth() + c * g.taps() + tap;
      });
  add("every group uses the first group's weights",
      [](const Geometry& g, int64_t o, int64_t tap, int64_t c) {
        return (o % g.group_outputs * g.taps() + tap) * g.group_inputs + c;
      });
  // `source(geometry, index)` is where that input is read from.
  const auto add_input = [&](std::string what, int64_t (*source)(const Geometry&, int64_t)) {
    add_edit(all, Cause::operand_order, std::move(what), [=](Case& test) {
      const Geometry g = geometry_of(test);
      std::vector<int32_t>& data = test.input().data;
      for (int64_t i = 0; i < std::ssize(data); ++i) data[i] = data[source(g, i)];
    });
  };
  add_input("every batch item uses the first one's input", [](const Geometry& g, int64_t i) {
    return i % (g.input_pixels() * g.input_channels());
  });
  add_input("every group uses the first group's input", [](const Geometry& g, int64_t i) {
    return i - i % g.input_channels() + i % g.group_inputs;
  });
}

// These are for operators without weights, which requantize their inputs.
void add_requantization(Hypotheses& all) {
  const auto add = [&](Cause cause, std::string what, void (*edit)(Tensor&, const Case&)) {
    all.push_back({cause, std::move(what), model_of_case([=](Case& test) {
                     const Case right = test;
                     for (Tensor& input : test.inputs) edit(input, right);
                     return !test.has_weights();
                   })});
  };
  add(Cause::missing_requantization,
      "an input is not requantized, though its parameters differ from the output's",
      [](Tensor& input, const Case& test) {
        input.scale = {test.output.scale.value_or(1)};
        input.zero_point = {test.output.zero_point};
      });
  add(Cause::scale, "an input is read with the first input's scale",
      [](Tensor& input, const Case& test) { input.scale = test.input().scale; });
  add(Cause::zero_point, "an input is read with the first input's zero point",
      [](Tensor& input, const Case& test) { input.zero_point = test.input().zero_point; });
  add(Cause::zero_point, "an input's zero point is dropped",
      [](Tensor& input, const Case&) { input.zero_point = {0}; });
  add(Cause::operand_order, "an input's strides are ignored", [](Tensor& input, const Case&) {
    const std::vector<int32_t> old = input.data;
    const std::vector<int64_t> offsets = memory_offsets(input);
    for (size_t i = 0; i < old.size(); ++i) {
      if (offsets[i] < std::ssize(old)) input.data[offsets[i]] = old[i];
    }
  });
}

}  // namespace

void add_operand_hypotheses(Hypotheses& all) {
  add_padding(all);
  add_zero_points(all);
  add_indexing(all);
  add_stale(all);
  add_halving(all);
  add_windows(all);
  add_operand_order(all);
  add_requantization(all);
}

}  // namespace quantcheck
