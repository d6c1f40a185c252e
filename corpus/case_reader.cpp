#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "corpus/case_file.h"
#include "corpus/json_field.h"
#include "corpus/known.h"
#include "corpus/raw_case.h"
#include "corpus/store.h"
#include "oracle/conditions/condition.h"
#include "oracle/error.h"
#include "oracle/formats/encoding.h"
#include "oracle/layout.h"
#include "oracle/operators/form.h"
#include "oracle/validate.h"

namespace quantcheck {
namespace {

DType read_dtype(const Field& field) {
  // These are the names that NumPy, PyTorch, ONNX and C give the types.
  using enum DType;
  static constexpr std::pair<DType, std::array<std::string_view, 4>> kAliases[] = {
      {u8, {"uint8", "quint8", "uint8_t"}},
      {s8, {"int8", "qint8", "int8_t", "i8"}},
      {s32, {"int32", "qint32", "int32_t", "i32"}},
      {f32, {"float32", "float", "fp32"}},
      {s16, {"int16", "int16_t", "i16"}},
      {s64, {"int64", "int64_t", "i64"}},
      {f16, {"float16", "half", "fp16"}},
      {bf16, {"bfloat16"}},
      {u4, {"uint4"}},
      {s4, {"int4", "i4"}},
      {u2, {"uint2"}},
      {s2, {"int2", "i2"}},
      {e2m1, {"fp4", "float4_e2m1fn"}},
      {e4m3, {"fp8_e4m3", "float8_e4m3fn"}},
      {e5m2, {"fp8_e5m2", "float8_e5m2"}},
      {e8m0, {"float8_e8m0fnu"}}};
  std::string text = lower_case(field.text());
  if (text.starts_with("torch.")) text.erase(0, text.find('.') + 1);
  for (const auto& [type, aliases] : kAliases) {
    if (!text.empty() && find_name(aliases, text)) return type;
  }
  return field.name<DType>();
}

// Reads a scale or an offset, which is rounded to `type`. The types with tables have too few values
// for that to be harmless, so validation refuses a number that they do not hold.
float read_parameter(const Field& field, DType type = DType::f32, bool may_vanish = false) {
  const auto value =
      static_cast<float>(round_to(is_float(type) ? type : DType::f32, field.number()));
  if (!std::isfinite(value) || (value == 0 && field.number() != 0 && !may_vanish))
    field.fail(fmt::format("{} is outside the range of {}", field.number(), name_of(type)));
  return value;
}

std::vector<Field> one_or_many(const Field& field) {
  std::vector<Field> items = field.is_list() ? field.items() : std::vector{field};
  if (items.empty()) field.fail("is an empty list");
  return items;
}

// The parameters of blocks may be nested, with a list of `each` entries for each row.
std::vector<Field> parameters_of(const Field& field, int64_t each) {
  std::vector<Field> items = one_or_many(field);
  if (each == 0 || !items.front().is_list()) return items;
  std::vector<Field> flat;
  for (const Field& row : items) {
    const std::vector<Field> blocks = row.items();
    if (std::ssize(blocks) != each)
      row.fail(fmt::format("has {} entries for {} blocks", blocks.size(), each));
    flat.insert(flat.end(), blocks.begin(), blocks.end());
  }
  return flat;
}

// An encoding gives the defaults of the keys that it settles.
void read_tensor_format(const Field& field, Tensor& tensor) {
  if (const auto name = field.find("encoding")) tensor.encoding = name->name<Encoding>();
  if (tensor.encoding != Encoding::none) {
    set_encoding(tensor, tensor.encoding);
    tensor.zero_point = {info_of(tensor.encoding).zero_point};
  }
  if (tensor.encoding == Encoding::none || field.find("dtype"))
    tensor.dtype = read_dtype(field.at("dtype"));
  if (const auto block = field.find("block")) {
    const bool is_row = block->is_text() && lower_case(block->text()) == "row";
    tensor.block = is_row ? kWholeRow : block->integer(1, kMaxElements);
  }
  if (const auto type = field.find("scale_dtype")) {
    tensor.scale_type = read_dtype(*type);
    if (!is_scale_type(tensor.scale_type)) type->fail("must be f32, f16, bf16, e8m0 or ue4m3");
  }
}

Tensor read_tensor_shape(const Case& test, const Field& field) {
  field.allow_keys({"dtype", "shape", "scale", "zero_point", "data", "strides", "block", "offset",
                    "scale_dtype", "encoding", "super_scale", "super_offset"});
  Tensor tensor;
  read_tensor_format(field, tensor);
  tensor.shape = from_layout(test, field.at("shape").integers());
  const EncodingInfo& info = info_of(tensor.encoding);
  const int64_t blocks = tensor.block > 0 && !tensor.shape.empty() ? tensor.blocks_per_row() : 0;
  const auto read_list = [&](std::string_view key, bool is_required, int64_t each, DType type,
                             std::vector<float>& list) {
    if (!is_required && !field.find(key)) return;
    list.clear();
    for (const Field& item : parameters_of(field.at(key), each))
      list.push_back(read_parameter(item, type, /*may_vanish=*/key == "offset"));
  };
  read_list("scale", !is_float(tensor.dtype), blocks, tensor.scale_type, tensor.scale);
  read_list("offset", info.has_offsets, blocks, tensor.scale_type, tensor.offset);
  const int64_t superblocks = blocks * tensor.block / info.superblock;
  read_list("super_scale", info.has_two_levels(), superblocks, info.stored_scales,
            tensor.super_scale);
  read_list("super_offset", info.has_two_levels() && info.has_offsets, superblocks,
            info.stored_scales, tensor.super_offset);
  if (const auto zero_points = field.find("zero_point")) {
    tensor.zero_point.clear();
    for (const Field& item : parameters_of(*zero_points, blocks))
      tensor.zero_point.push_back(static_cast<int32_t>(item.integer()));
  }
  if (const auto strides = field.find("strides")) tensor.strides = strides->integers();
  return tensor;
}

template <class T>
void repeat_each(std::vector<T>& list, size_t count) {
  const std::vector<T> coarse = list;
  list.resize(count);
  for (size_t i = 0; i < count; ++i) list[i] = coarse[i * coarse.size() / count];
}

// The parameters of blocks may be given once for the tensor, or once for each row.
void spread_over_blocks(const Field& field, std::string_view row, Tensor& t) {
  // If the shape is past these limits, validation reports it later.
  if (!t.has_block_scales() || t.shape.empty() || std::ranges::min(t.shape) < 0 ||
      t.shape.back() == 0 ||
      12.0 * static_cast<double>(nonempty_element_count(t.shape)) > kMaxBytesToJudge)
    return;
  const Shape grid = t.block_grid();
  const auto spread = [&](auto& list, std::string_view key, int64_t count, std::string_view unit) {
    const int64_t given = std::ssize(list);
    if (given == 0 || count == 0) return;
    if (given != 1 && given != grid[0] && given != count)
      field.at(key).fail(fmt::format("has {} entries; give 1, one per {} ({}) or one per {} ({})",
                                     given, row, grid[0], unit, count));
    repeat_each(list, count);
  };
  spread(t.scale, "scale", element_count(grid), "block");
  spread(t.zero_point, "zero_point", element_count(grid), "block");
  spread(t.offset, "offset", element_count(grid), "block");
  if (!info_of(t.encoding).has_two_levels()) return;
  const int64_t superblocks = grid[0] * (t.shape.back() / info_of(t.encoding).superblock);
  spread(t.super_scale, "super_scale", superblocks, "superblock");
  spread(t.super_offset, "super_offset", superblocks, "superblock");
}

Tensor read_input_shape(const Case& test, const Field& field) {
  Tensor input = read_tensor_shape(test, field);
  spread_over_blocks(field, "row", input);
  return input;
}

// A scale and a zero point may be given at different granularities; a kernel gets the finer one.
void match_granularities(const Field& field, Case& test) {
  Tensor& weights = test.weights;
  if (weights.block > 0) return spread_over_blocks(field, "output channel", weights);
  if (weights.shape.empty()) return;
  const size_t count =
      std::max({weights.scale.size(), weights.zero_point.size(), weights.offset.size()});
  const auto spread = [&](auto& list, std::string_view key) {
    const int64_t given = std::ssize(list);
    if (given != 1 && given != test.groups && given != test.output_channels())
      field.at(key).fail(
          fmt::format("has {} entries; give 1, one per group ({}) or one per output channel ({})",
                      given, test.groups, test.output_channels()));
    repeat_each(list, count);
  };
  spread(weights.scale, "scale");
  spread(weights.zero_point, "zero_point");
  if (!weights.offset.empty()) spread(weights.offset, "offset");
}

Output read_output_parameters(const Field& field) {
  field.allow_keys({"dtype", "shape", "scale", "zero_point", "min", "max", "data"});
  Output output{read_dtype(field.at("dtype")), std::nullopt, 0, {}, {}};
  if (const auto scale = field.find("scale")) output.scale = read_parameter(*scale);
  if (const auto zero = field.find("zero_point"))
    output.zero_point = static_cast<int32_t>(zero->integer());
  if (const auto min = field.find("min")) output.min = min->integer();
  if (const auto max = field.find("max")) output.max = max->integer();
  return output;
}

// Lists the attributes' keys inside the object `parent`, or at the top level if that is empty.
std::vector<std::string_view> attribute_keys(std::string_view parent) {
  std::vector<std::string_view> keys;
  for (const Attribute* attribute : all_attributes()) {
    if (parent.empty())
      keys.push_back(attribute->parent().empty() ? attribute->key : attribute->parent());
    if (!parent.empty() && attribute->parent() == parent) keys.push_back(attribute->leaf());
  }
  return keys;
}

void read_attribute(const Field& root, const Attribute& attribute, Case& test) {
  const std::optional<Field> parent =
      attribute.parent().empty() ? root : root.find(attribute.parent());
  if (!parent) return;
  if (!attribute.parent().empty()) parent->allow_keys(attribute_keys(attribute.parent()));
  const bool is_own = operator_of(test).has(attribute);
  const std::optional<Field> field = is_own && attribute.in_file == Attribute::InFile::required
                                         ? parent->at(attribute.leaf())
                                         : parent->find(attribute.leaf());
  if (!field) return;
  if (attribute.kind == Attribute::Kind::single) {
    if (attribute.most == 1 && attribute.choices.empty() && field->is_flag())
      return attribute.set(test, field->flag() ? 1 : 0);
    return attribute.set(test, attribute.choices.empty()
                                   ? field->integer(attribute.least, attribute.most)
                                   : field->choice(attribute.choices));
  }
  if (!is_own && attribute.kind != Attribute::Kind::per_axis)
    field->fail(fmt::format("{} has none", name_of(test.op)));
  if (attribute.kind == Attribute::Kind::real)
    return attribute.set_real(test, read_parameter(*field));
  const auto axis_in = [rank = std::ssize(test.input().shape)](const Field& item) {
    return (item.integer(-rank, rank - 1) + rank) % rank;
  };
  if (attribute.kind == Attribute::Kind::axis) return attribute.set(test, axis_in(*field));
  if (attribute.is_list()) {
    Shape values;
    for (const Field& item : one_or_many(*field))
      values.push_back(attribute.kind == Attribute::Kind::axes ? axis_in(item) : item.integer());
    return attribute.set_list(test, std::move(values));
  }
  const Shape values = field->integers();
  if (values.size() != test.windows.size()) {
    field->fail(fmt::format("has {} entries, and this {} has {} spatial axes", values.size(),
                            name_of(test.op), test.windows.size()));
  }
  for (size_t i = 0; i < values.size(); ++i) attribute.set(test, values[i], i);
}

void refuse_keys(const Field& root, Op op, std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) {
    if (const auto field = root.find(key)) field->fail(fmt::format("{} has none", name_of(op)));
  }
}

std::vector<Field> earlier_calls_of(const Field& root) {
  const auto calls = root.find("earlier_calls");
  return calls ? calls->items() : std::vector<Field>{};
}

std::vector<Field> inputs_of(const Field& root, const Case& test) {
  return operator_of(test).operands.has_input_list ? root.at("inputs").items()
                                                   : std::vector{root.at("input")};
}

Case read_unfilled_case(const Field& root) {
  Case test;
  test.op = root.at("op").name<Op>();
  const Operator::Operands& operands = operator_of(test).operands;
  // The single values are read first, because the tensors depend on the layout and the groups. The
  // other attributes depend on the input's rank.
  for (const Attribute* attribute : all_attributes()) {
    if (attribute->kind == Attribute::Kind::single) read_attribute(root, *attribute, test);
  }
  if (!operands.has_windows) test.layout = Layout::nhwc;
  if (const auto field = root.find(operands.has_input_list ? "input" : "inputs")) {
    field->fail(fmt::format("{} has {} instead", name_of(test.op),
                            operands.has_input_list ? "a list of `inputs`" : "one `input`"));
  }
  for (const Field& input : inputs_of(root, test))
    test.inputs.push_back(read_input_shape(test, input));
  if (!operands.has_weights) {
    refuse_keys(root, test.op, {"weights", "bias"});
  } else {
    test.weights = read_tensor_shape(test, root.at("weights"));
    match_granularities(root.at("weights"), test);
    if (const auto bias = root.find("bias")) {
      bias->allow_keys({"dtype", "shape", "data"});
      test.bias = Bias{read_dtype(bias->at("dtype")), {}};
    }
  }
  // If the operator cannot have this rank, validation reports it later.
  const int64_t rank = test.inputs.empty() ? 0 : std::ssize(test.input().shape);
  if (rank >= (operands.has_windows ? 3 : 1) && rank <= kMaxRank) {
    test.windows.resize(operands.has_windows ? rank - 2 : 0);
    for (const Attribute* attribute : all_attributes()) {
      if (attribute->kind != Attribute::Kind::single) read_attribute(root, *attribute, test);
    }
  }
  test.output = read_output_parameters(root.at("output"));
  for (const Field& call : earlier_calls_of(root)) {
    call.allow_keys({"input", "output"});
    test.earlier_calls.push_back(
        {read_input_shape(test, call.at("input")), read_output_parameters(call.at("output"))});
  }
  return test;
}

// Refuses a form that is not true of the case, whose shapes must be valid.
void check_form(const Field& field, const Case& test) {
  const Form& form = test.form;
  const Form holds = form_of(test);
  if (holds.op != form.op) field.at("operator").fail("cannot express this case");
  if (holds.version != form.version) field.at("version").fail("needs an operator");
  if (holds.padding != form.padding)
    field.at("padding").fail("does not give this case's pads_begin and pads_end");
  if (holds.activation != form.activation)
    field.at("activation").fail("does not give this case's output.min and output.max");
}

void read_tensor_data(const Case& test, const Field& field, Tensor& tensor) {
  const Field data = field.at("data");
  // A tensor that is given as one number is converted only once. The largest cases of a corpus are
  // written that way, and every command reads them.
  // A file has the codes of a table, and not its values.
  Tensor codes{.dtype = tensor.dtype};
  if (has_table(tensor.dtype)) codes.dtype = bits_of(tensor.dtype) == 4 ? DType::u4 : DType::u8;
  const std::vector<double> values =
      data.data(data.is_list() ? to_layout(test, tensor.shape) : Shape{1}, codes.dtype);
  codes.data.resize(values.size());
  for (size_t i = 0; i < values.size(); ++i) codes.set_value(i, values[i]);
  tensor.data = std::move(codes.data);
  tensor.data = data.is_list() ? data_from_layout(test, tensor.shape, std::move(tensor.data))
                               : std::vector(element_count(tensor.shape), tensor.data.front());
}

// A bias or an output may state its shape, which must then match the shape that the rest of the
// case gives.
void check_derived_shape(const Field& field, const Shape& derived) {
  const auto shape = field.find("shape");
  if (shape && shape->integers() != derived) {
    shape->fail(fmt::format("is {}, and the case gives {}", to_string(shape->integers()),
                            to_string(derived)));
  }
}

std::optional<Values> read_recorded(const Case& test, const Field& output, const Shape& shape) {
  check_derived_shape(output, to_layout(test, shape));
  const auto data = output.find("data");
  if (!data) return std::nullopt;
  return data_from_layout(test, shape, data->data(to_layout(test, shape), test.output.dtype));
}

void read_data(const Field& root, CaseFile& file) {
  Case& test = file.test;
  const std::vector<Field> inputs = inputs_of(root, test);
  for (size_t i = 0; i < inputs.size(); ++i) read_tensor_data(test, inputs[i], test.inputs[i]);
  if (test.has_weights()) read_tensor_data(test, root.at("weights"), test.weights);
  if (test.bias) {
    check_derived_shape(root.at("bias"), {test.output_channels()});
    test.bias->data = root.at("bias").at("data").data({test.output_channels()}, test.bias->dtype);
  }
  const std::vector<Field> calls = earlier_calls_of(root);
  for (size_t i = 0; i < calls.size(); ++i) {
    Tensor& input = test.earlier_calls[i].input;
    read_tensor_data(test, calls[i].at("input"), input);
    file.recorded.push_back(read_recorded(test, calls[i].at("output"), output_shape(test, input)));
  }
  file.recorded.push_back(read_recorded(test, root.at("output"), output_shape(test)));
}

Known read_known(const Field& field) {
  field.allow_keys({"reason", "where", "kernels", "excuses"});
  Known known{field.at("reason").text(), field.at("where").text(), {}};
  if (known.reason.empty()) field.at("reason").fail("is empty");
  try {
    Condition::parse(known.where);
  } catch (const Error& error) {
    field.at("where").fail(error.what());
  }
  if (const auto kernels = field.find("kernels")) {
    for (const Field& glob : one_or_many(*kernels)) known.kernels.push_back(glob.text());
  }
  if (const auto excuses = field.find("excuses")) {
    for (const Field& item : one_or_many(*excuses)) {
      known.excuses.push_back(lower_case(item.text()));
      if (from_name<Kind>(item.text()) || find_name(kBufferNames, item.text()) ||
          known.excuses.back() == kModelsExcuse)
        continue;
      item.fail(fmt::format("'{}' is not a kind of failure ({}), a buffer ({}) or '{}'",
                            item.text(), list_names(names_of(Kind{})), list_names(kBufferNames),
                            kModelsExcuse));
    }
  }
  return known;
}

// Other keys are allowed here: people add what they know about where a finding was seen.
FindingRecord read_finding(const Field& field) {
  const auto text = [&](std::string_view key) {
    const auto value = field.find(key);
    return value ? value->text() : "";
  };
  FindingRecord finding{text("kernel"), text("kind"), text("cause"),     text("version"),
                        text("isa"),    text("path"), text("condition"), std::nullopt};
  if (const auto reproducible = field.find("reproducible"))
    finding.reproducible = reproducible->flag();
  finding.site = text("site");
  finding.access = from_name<Access>(text("access")).value_or(Access::unknown);
  finding.build = text("build");
  finding.cpu = text("cpu");
  finding.symptom = text("symptom");
  finding.detail = text("detail");
  finding.run = from_name<FailedRun>(text("run")).value_or(FailedRun::ordinary);
  if (const auto kernels = field.find("kernels"); kernels && kernels->is_list()) {
    for (const Field& name : kernels->items()) finding.kernels.push_back(name.text());
  }
  if (const auto rate = field.find("rate")) {
    finding.rate = rate->number();
    if (finding.rate < kLeastRate || finding.rate > 1)
      rate->fail(fmt::format("{} is outside {} to 1", finding.rate, kLeastRate));
  }
  field.refuse_misspelling_of("known");
  if (const auto known = field.find("known")) {
    finding.known = read_known(*known);
    finding.kernel = field.at("kernel").text();
  }
  return finding;
}

enum class Part : uint8_t { whole, variant, step };

// `bytes` adds up the memory needed to judge the file's cases so far. `part` limits the depth of
// the recursion.
CaseFile read_part(const Field& root, Part part, double& bytes) {
  if (const auto format = root.find("format"); format && format->integer(1) > kCaseFormat) {
    format->fail(fmt::format("{} is newer than this quantcheck, which reads format {}",
                             format->integer(), kCaseFormat));
  }
  std::vector<std::string_view> keys = attribute_keys("");
  keys.insert(keys.end(), {"format", "op", "input", "inputs", "weights", "bias", "output",
                           "earlier_calls", "finding", "note", "history", "variants"});
  root.allow_keys(keys);
  if (part == Part::whole) root.at("format");
  CaseFile file;
  file.test = read_unfilled_case(root);
  if (const auto flaw = find_shape_flaw(file.test)) root.fail(flaw->field + ": " + flaw->message);
  bytes += bytes_to_judge(file.test);
  if (bytes > kMaxBytesToJudge)
    root.fail(
        fmt::format("the file's cases would take over {} GiB to judge", kMaxBytesToJudge / 0x1p30));
  if (const auto form = root.find("form")) check_form(*form, file.test);
  read_data(root, file);
  if (const auto flaw = find_flaw(file.test)) root.fail(flaw->field + ": " + flaw->message);
  if (const auto finding = root.find("finding")) file.finding = read_finding(*finding);
  if (const auto note = root.find("note")) file.note = note->text();
  if (const auto history = root.find("history")) {
    if (part == Part::step) history->fail("a step of a history has none");
    for (const Field& step : history->items()) {
      step.allow_keys({"times", "case"});
      const auto times = step.find("times");
      file.history.push_back(
          {std::make_shared<Case>(read_part(step.at("case"), Part::step, bytes).test),
           times ? times->integer(1, kMaxTimes) : 1});
    }
  }
  if (const auto variants = root.find("variants")) {
    if (part != Part::whole) variants->fail("only the file's own case has them");
    for (const Field& variant : variants->items())
      file.variants.push_back(read_part(variant, Part::variant, bytes));
  }
  return file;
}

}  // namespace

Names names_of(Kind) {
  static constexpr std::string_view kNames[] = {"mismatch", "out_of_bounds", "crash",
                                                "timeout",  "error",         "clobber"};
  return kNames;
}

Names names_of(Access) {
  static constexpr std::string_view kNames[] = {"unknown", "read", "write"};
  return kNames;
}

Names names_of(FailedRun) {
  static constexpr std::string_view kNames[] = {"ordinary", "overlapped", "equivalent",
                                                "comparison"};
  return kNames;
}

CaseFile read_case_document(const nlohmann::json& document) {
  double bytes_so_far = 0;
  return read_part(Field(document, ""), Part::whole, bytes_so_far);
}

CaseFile parse_case(std::string_view bytes, std::string_view file_name) {
  if (bytes.starts_with("PK\x03\x04"))
    throw Error(
        fmt::format("{}: is an archive and no case; if it has a model's input, give it to `check "
                    "--model MODEL --input`",
                    file_name));
  try {
    if (is_raw_case(bytes)) {
      RawCase raw = parse_raw_case(bytes);
      return {std::move(raw.test), {}, FindingRecord{std::move(raw.kernel)}};
    }
    return read_case_document(parse_json(bytes));
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}", file_name, error.what()));
  }
}

bool has_remarks(std::string_view bytes) try {
  // Only a finding may have keys that quantcheck does not know. These are the ones that it knows.
  constexpr std::string_view kKeys[] = {
      "kernel", "kernels", "kind",      "site",   "cause", "version",      "isa",
      "path",   "threads", "condition", "rate",   "known", "reproducible", "access",
      "build",  "cpu",     "symptom",   "detail", "run"};
  const auto has_other_key = [&](const nlohmann::json& value, const auto& self) -> bool {
    for (const auto& item : value.items()) {
      if (lower_case(item.key()) == "finding") {
        for (const auto& inner : item.value().items()) {
          if (!find_name(kKeys, inner.key())) return true;
        }
      }
      if (item.value().is_structured() && self(item.value(), self)) return true;
    }
    return false;
  };
  return has_other_key(parse_json(bytes, false), has_other_key);
} catch (const Error&) {
  return true;
}

CaseFile read_case(const std::filesystem::path& path) {
  return parse_case(read_file(path), path.string());
}

}  // namespace quantcheck
