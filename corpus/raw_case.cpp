#include "corpus/raw_case.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "oracle/error.h"
#include "oracle/operator.h"
#include "oracle/validate.h"

namespace quantcheck {
namespace {

constexpr std::string_view kMagic = "\x89QCF";
constexpr uint8_t kVersion = 3;

class Writer {
 public:
  template <class Stored, class T>
  void number(const T& value) {
    const auto stored = static_cast<Stored>(value);
    bytes_.append(reinterpret_cast<const char*>(&stored), sizeof stored);
  }
  template <class Enum>
  void choice(Enum value) {
    number<uint8_t>(value);
  }
  template <class Stored, class List>
  void numbers(const List& values) {
    number<uint32_t>(values.size());
    const std::vector<Stored> stored(values.begin(), values.end());
    bytes_.append(reinterpret_cast<const char*>(stored.data()), stored.size() * sizeof(Stored));
  }
  template <class T, class Each>
  void list(const std::vector<T>& items, const Each& each) {
    number<uint32_t>(items.size());
    for (const T& item : items) each(item);
  }
  template <class T, class Each>
  void optional(const std::optional<T>& item, const Each& each) {
    number<uint8_t>(item.has_value());
    if (item) each(*item);
  }

  std::string take() { return std::move(bytes_); }

 private:
  std::string bytes_ = std::string(kMagic) + static_cast<char>(kVersion);
};

class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  template <class Stored, class T>
  void number(T& value) {
    value = next<Stored>();
  }
  template <class Enum>
  void choice(Enum& value) {
    const auto index = next<uint8_t>();
    if (index >= names_of(value).size()) throw Error("holds an unknown operator, layout or type");
    value = static_cast<Enum>(index);
  }
  template <class Stored, class List>
  void numbers(List& values) {
    const size_t count = next<uint32_t>();
    const char* source = take(count * sizeof(Stored));
    std::vector<Stored> stored(count);
    std::copy_n(source, count * sizeof(Stored), reinterpret_cast<char*>(stored.data()));
    values.assign(stored.begin(), stored.end());
  }
  template <class T, class Each>
  void list(std::vector<T>& items, const Each& each) {
    for (auto left = next<uint32_t>(); left > 0; --left) {
      if (std::ssize(items) == kMaxListLength) throw Error("holds a list that is too long");
      each(items.emplace_back());
    }
  }
  template <class T, class Each>
  void optional(std::optional<T>& item, const Each& each) {
    item.reset();
    if (next<uint8_t>() != 0) each(item.emplace());
  }

  bool is_at_end() const { return rest_.empty(); }

 private:
  const char* take(size_t size) {
    if (size > rest_.size()) throw Error("ends early");
    const char* start = rest_.data();
    rest_.remove_prefix(size);
    return start;
  }
  template <class Stored>
  Stored next() {
    Stored stored{};
    std::memcpy(&stored, take(sizeof stored), sizeof stored);
    return stored;
  }

  std::string_view rest_;
};

// A Coder is a Writer or a Reader, so these functions state the layout once for both directions.

template <class Coder, class AnyTensor>
void code_tensor(Coder& c, AnyTensor& t) {
  c.choice(t.dtype);
  c.template numbers<int32_t>(t.shape);
  c.template numbers<int32_t>(t.strides);
  c.template numbers<float>(t.scale);
  c.template numbers<int32_t>(t.zero_point);
  if (lowest(t.dtype) == 0) return c.template numbers<uint8_t>(t.data);
  if (size_of(t.dtype) == 1) return c.template numbers<int8_t>(t.data);
  c.template numbers<int32_t>(t.data);
}

template <class Coder, class AnyOutput>
void code_output(Coder& c, AnyOutput& o) {
  const auto integer = [&](auto& value) { c.template number<int32_t>(value); };
  c.choice(o.dtype);
  c.optional(o.scale, [&](auto& scale) { c.template number<float>(scale); });
  integer(o.zero_point);
  c.optional(o.min, integer);
  c.optional(o.max, integer);
}

template <class Coder, class Test>
void code_last_call(Coder& c, Test& test) {
  c.list(test.inputs, [&](auto& input) { code_tensor(c, input); });
  code_output(c, test.output);
}

template <class Coder, class Test>
void code_prepared_part(Coder& c, Test& test) {
  code_tensor(c, test.weights);
  c.optional(test.bias, [&](auto& bias) {
    c.choice(bias.dtype);
    c.template numbers<double>(bias.data);
  });
  c.list(test.earlier_calls, [&](auto& call) {
    code_tensor(c, call.input);
    code_output(c, call.output);
  });
}

template <class Coder, class AnyTensor>
void code_blocks(Coder& c, AnyTensor& weights) {
  c.template number<int32_t>(weights.block);
  c.choice(weights.scale_type);
  c.template numbers<float>(weights.offset);
}

template <class Coder, class Test>
void code_tensors(Coder& c, Test& test) {
  code_last_call(c, test);
  if (!test.has_weights()) return;
  code_prepared_part(c, test);
  code_blocks(c, test.weights);
  c.choice(test.weights.encoding);
  c.template numbers<float>(test.weights.super_scale);
  c.template numbers<float>(test.weights.super_offset);
  const auto code_format = [&](auto& input) {
    code_blocks(c, input);
    c.choice(input.encoding);
  };
  for (auto& input : test.inputs) code_format(input);
  for (auto& call : test.earlier_calls) code_format(call.input);
}

// Format 3 ends with the key and the values of each attribute that is not at its usual value, and
// then an empty key.
void read_attributes(Reader& reader, Case& test) {
  const Operator& op = operator_of(test);
  if (op.operands.has_windows && !test.inputs.empty())
    test.windows.resize(std::clamp<size_t>(test.input().shape.size(), 2, kMaxRank) - 2);
  for (std::string key; reader.numbers<char>(key), !key.empty();) {
    Shape values;
    reader.numbers<int32_t>(values);
    const auto found = std::ranges::find(op.attributes, key, &Attribute::key);
    if (found == op.attributes.end() ||
        (!(*found)->is_list() && values.size() != (*found)->count(test)))
      throw Error("holds an attribute that its operator does not have");
    for (size_t i = 0; i < values.size(); ++i) {
      if (values[i] < (*found)->least || values[i] > (*found)->most)
        throw Error(fmt::format("has a bad {}: {}", key, values[i]));
      if (!(*found)->is_list()) (*found)->set(test, values[i], i);
    }
    if ((*found)->is_list()) (*found)->set_list(test, std::move(values));
  }
}

// Formats 1 and 2 have a fixed place for each attribute, between the tensors.
void read_early_format(Reader& r, int version, Case& test) {
  const auto integer = [&](auto& value) { r.number<int32_t>(value); };
  r.choice(test.tolerance);
  integer(test.threads);
  code_last_call(r, test);
  if (test.has_weights()) {
    if (operator_of(test).operands.has_windows) r.choice(test.layout);
    integer(test.groups);
    r.list(test.windows, [&](Window& w) {
      for (auto* value : {&w.stride, &w.dilation, &w.pad_begin, &w.pad_end, &w.output_padding})
        integer(*value);
    });
    code_prepared_part(r, test);
  } else {
    integer(test.axis);
  }
  if (version == 1) return;
  r.choice(test.form.op);
  integer(test.form.version);
  r.choice(test.form.padding);
  r.choice(test.form.activation);
  integer(test.gaps.input);
  integer(test.gaps.output);
  if (!test.has_weights()) return;
  r.choice(test.quantizer);
  code_blocks(r, test.weights);
}

}  // namespace

bool is_raw_case(std::string_view bytes) { return bytes.starts_with(kMagic); }

std::string format_raw_case(const std::string& kernel, const Case& test) {
  Writer writer;
  writer.numbers<char>(kernel);
  writer.choice(test.op);
  code_tensors(writer, test);
  for_each_attribute(test, [&](const Attribute& attribute, std::span<const int64_t> values) {
    if (attribute.is_usual(values)) return;
    writer.numbers<char>(attribute.key);
    writer.numbers<int32_t>(values);
  });
  writer.numbers<char>(std::string_view());
  return writer.take();
}

RawCase parse_raw_case(std::string_view bytes) try {
  if (!is_raw_case(bytes)) throw Error("does not start as one does");
  Reader reader(bytes.substr(kMagic.size()));
  int version = 0;
  reader.number<uint8_t>(version);
  if (version < 1 || version > kVersion)
    throw Error(fmt::format("has format {}, and this release reads 1 to {}", version, kVersion));
  RawCase raw;
  reader.numbers<char>(raw.kernel);
  reader.choice(raw.test.op);
  if (version < 3) {
    read_early_format(reader, version, raw.test);
  } else {
    code_tensors(reader, raw.test);
    read_attributes(reader, raw.test);
  }
  if (!reader.is_at_end()) throw Error("goes on past its end");
  if (const std::optional<Flaw> flaw = find_flaw(raw.test))
    throw Error(fmt::format("has a bad {}: {}", flaw->field, flaw->message));
  return raw;
} catch (const Error& error) {
  throw Error(fmt::format("this input of the fuzzer {}", error.what()));
}

}  // namespace quantcheck
