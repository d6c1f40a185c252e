#include "corpus/raw_case.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "oracle/error.h"
#include "oracle/validate.h"

namespace quantcheck {
namespace {

constexpr std::string_view kMagic = "\x89QCF";
constexpr uint8_t kVersion = 2;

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
    const size_t start = bytes_.size();
    bytes_.resize(start + values.size() * sizeof(Stored));
    char* target = &bytes_[start];
    for (const auto value : values) {
      const auto stored = static_cast<Stored>(value);
      std::memcpy(target, &stored, sizeof stored);
      target += sizeof stored;
    }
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
    values.resize(count);
    for (auto& value : values) {
      Stored stored{};
      std::memcpy(&stored, source, sizeof stored);
      value = stored;  // NOLINT(bugprone-signed-char-misuse): an s8 value keeps its sign.
      source += sizeof stored;
    }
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

// The layout, stated once for both directions.
template <class Coder, class Name, class Test>
void code(Coder& c, Name& kernel, Test& test) {
  const auto integer = [&](auto& value) { c.template number<int32_t>(value); };
  const auto tensor = [&](auto& t) {
    c.choice(t.dtype);
    c.template numbers<int32_t>(t.shape);
    c.template numbers<int32_t>(t.strides);
    c.template numbers<float>(t.scale);
    c.template numbers<int32_t>(t.zero_point);
    if (lowest(t.dtype) == 0) return c.template numbers<uint8_t>(t.data);
    if (size_of(t.dtype) == 1) return c.template numbers<int8_t>(t.data);
    c.template numbers<int32_t>(t.data);
  };
  const auto output = [&](auto& o) {
    c.choice(o.dtype);
    c.optional(o.scale, [&](auto& scale) { c.template number<float>(scale); });
    integer(o.zero_point);
    c.optional(o.min, integer);
    c.optional(o.max, integer);
  };
  c.template numbers<char>(kernel);
  c.choice(test.op);
  c.choice(test.tolerance);
  integer(test.threads);
  c.list(test.inputs, tensor);
  output(test.output);
  if (test.is_concat()) return integer(test.axis);
  if (test.is_conv()) c.choice(test.layout);
  integer(test.groups);
  c.list(test.windows, [&](auto& w) {
    for (auto* value : {&w.stride, &w.dilation, &w.pad_begin, &w.pad_end, &w.output_padding})
      integer(*value);
  });
  tensor(test.weights);
  c.optional(test.bias, [&](auto& bias) {
    c.choice(bias.dtype);
    c.template numbers<double>(bias.data);
  });
  c.list(test.earlier_calls, [&](auto& call) {
    tensor(call.input);
    output(call.output);
  });
}

// Since format 2.
template <class Coder, class Test>
void code_additions(Coder& c, Test& test) {
  auto& form = test.form;
  c.choice(form.op);
  c.template number<int32_t>(form.version);
  c.choice(form.padding);
  c.choice(form.activation);
  c.template number<int32_t>(test.gaps.input);
  c.template number<int32_t>(test.gaps.output);
  if (test.is_concat()) return;
  c.choice(test.quantizer);
  c.template number<int32_t>(test.weights.block);
  c.choice(test.weights.scale_type);
  c.template numbers<float>(test.weights.offset);
}

}  // namespace

bool is_raw_case(std::string_view bytes) { return bytes.starts_with(kMagic); }

std::string format_raw_case(const std::string& kernel, const Case& test) {
  Writer writer;
  code(writer, kernel, test);
  code_additions(writer, test);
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
  code(reader, raw.kernel, raw.test);
  if (version >= 2) code_additions(reader, raw.test);
  if (!reader.is_at_end()) throw Error("goes on past its end");
  if (const std::optional<Flaw> flaw = find_flaw(raw.test))
    throw Error(fmt::format("has a bad {}: {}", flaw->field, flaw->message));
  return raw;
} catch (const Error& error) {
  throw Error(fmt::format("this input of the fuzzer {}", error.what()));
}

}  // namespace quantcheck
