#include "properties/reach.h"

#include <fmt/format.h>

#include <algorithm>

#include "properties/tuning.h"

namespace quantcheck {

void Reach::widen(Channels& most, const Case& test) {
  // Without weights, the number of values stands for the channels.
  const bool has_channels = test.has_weights();
  most[0] = std::max(most[0],
                     has_channels ? test.input().shape.back() : element_count(output_shape(test)));
  most[1] = std::max(most[1], has_channels ? test.output_channels() : most[0]);
}

void Reach::note_excluded(const Contract& contract, const Case& unfilled, int unmet) {
  if (has_taken_any_ || unmet >= fewest_unmet_) return;
  fewest_unmet_ = unmet;
  nearest_breach_ = find_domain_breach(contract, unfilled).value_or("");
}

void Reach::note_declined(const Contract& contract, const Case& unfilled) {
  Channels most = most_turned_down_;
  widen(most, unfilled);
  if (has_taken_any_ && most == most_turned_down_) return;
  // The formats and the target's room limit a kernel too, and select() is not asked then.
  if (find_domain_breach(contract, unfilled)) return note_excluded(contract, unfilled, 1);
  most_turned_down_ = most;
  ++declined_;
}

void Reach::note_run(const Case& test, const Verdict& verdict) {
  if (verdict.state == Verdict::State::outside_contract) data_breach_ = verdict.reason;
  if (verdict.state == Verdict::State::refused) widen(most_turned_down_, test);
  if (verdict.ran() && verdict.outputs > 0) widen(most_run_, test);
  has_run_empty_case_ |= verdict.ran() && verdict.outputs == 0;
}

void Reach::add(const Reach& other) {
  for (size_t i = 0; i < most_run_.size(); ++i) {
    most_run_[i] = std::max(most_run_[i], other.most_run_[i]);
    most_turned_down_[i] = std::max(most_turned_down_[i], other.most_turned_down_[i]);
  }
  has_taken_any_ |= other.has_taken_any_;
  has_run_empty_case_ |= other.has_run_empty_case_;
  declined_ += other.declined_;
  if (other.fewest_unmet_ < fewest_unmet_) nearest_breach_ = other.nearest_breach_;
  fewest_unmet_ = std::min(fewest_unmet_, other.fewest_unmet_);
  if (data_breach_.empty()) data_breach_ = other.data_breach_;
}

std::string Reach::why_nothing_ran(bool has_condition) const {
  const std::string_view and_where = has_condition ? " and --where" : "";
  if (has_run_empty_case_) return "it takes only cases that have no output";
  if (!data_breach_.empty()) return "no data that was drawn suits it: " + data_breach_;
  if (has_taken_any_ && has_condition) return "no generated case that it takes meets --where";
  if (declined_ > 0 && !has_taken_any_)
    return fmt::format("its select() returned NULL for every case within its contract{}",
                       and_where);
  if (!nearest_breach_.empty())
    return fmt::format("no case in its `formats` meets its domain; for the nearest, {}",
                       nearest_breach_);
  return has_condition ? "no generated case that it takes meets --where"
                       : "it takes none of the cases";
}

std::optional<std::string> Reach::find_tiny_limit() const {
  std::string limits;
  for (size_t i = 0; i < most_run_.size(); ++i) {
    if (most_run_[i] > tuning::kMostTinyChannels ||
        most_turned_down_[i] <= 4 * tuning::kMostTinyChannels)
      continue;
    limits += fmt::format("{}{}_channels <= {}", limits.empty() ? "" : " and ",
                          i == 0 ? "input" : "output", most_run_[i]);
  }
  return limits.empty() ? std::nullopt : std::optional(limits);
}

std::vector<Condition> declared_conditions(const Contract& contract) {
  std::vector<Condition> all;
  const auto add = [&](const Condition& condition) {
    if (std::ranges::count(all, condition.text(), &Condition::text) == 0) all.push_back(condition);
  };
  const auto add_if = [&](bool is_declared, std::string_view text) {
    if (is_declared) add(Condition::parse(text));
  };
  const Formats& formats = contract.formats;
  const auto add_list = [&](std::string_view feature, const auto list) {
    for (const auto value : formats.*list)
      add_if(formats.*list != Formats{}.*list, fmt::format("{} == {}", feature, name_of(value)));
  };
  if (contract.domain) std::ranges::for_each(contract.domain->named_choices(), add);
  add_list("input_type", &Formats::inputs);
  add_list("weight_type", &Formats::weights);
  add_list("bias", &Formats::biases);
  add_list("output_type", &Formats::outputs);
  add_list("scale_type", &Formats::scales);
  add_list("quantizer", &Formats::quantizers);
  add_list("encoding", &Formats::encodings);
  add_list("input_scales", &Formats::input_scales);
  add_list("sums", &Formats::sums);
  add_if(formats.has_blocks, "block > 0");
  add_if(formats.has_offsets, "offsets");
  add_if(contract.takes_row_strides, "input_gap + output_gap > 0");
  add_if(contract.reuse_across_shapes || contract.reuse_across_parameters, "earlier_calls > 0");
  return all;
}

}  // namespace quantcheck
