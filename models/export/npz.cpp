// NumPy's archive: a zip of .npy files, stored without compression.
#include <zip.h>

#include <bit>
#include <memory>
#include <tuple>

#include "models/export/common.h"
#include "oracle/layout.h"

namespace quantcheck {
namespace {

std::string little(uint64_t value, int size) {
  std::string bytes;
  for (int i = 0; i < size; ++i) bytes += static_cast<char>(value >> (8 * i));
  return bytes;
}

class Archive {
 public:
  void add(const std::string& name, DType type, const Shape& shape, const Values& values) {
    if (type == DType::bf16) type = DType::f32;  // NumPy has no such type.
    const char kind = is_float(type) ? 'f' : (lowest(type) == 0 ? 'u' : 'i');
    add_array(name, fmt::format("{}{}{}", size_of(type) == 1 ? '|' : '<', kind, size_of(type)),
              shape, pack(type, values));
  }

  void add_integer(const std::string& name, int64_t value) {
    add(name, DType::s32, {}, {static_cast<double>(value)});
  }

  void add_doubles(const std::string& name, const Shape& shape, const Values& values) {
    std::string bytes;
    for (const double value : values) bytes += little(std::bit_cast<uint64_t>(value), 8);
    add_array(name, "<f8", shape, bytes);
  }

  void add_text(const std::string& name, std::string_view text) {
    std::string bytes;
    for (const char letter : text) bytes += little(letter, 4);
    add_array(name, fmt::format("<U{}", text.size()), {}, bytes);
  }

  void add_tensor(const std::string& name, const Case& test, const Tensor& t) {
    add(name, t.dtype, to_layout(test, t.shape), values_in_layout(test, t));
    if (is_float(t.dtype)) return;
    Shape count = t.scale.size() == 1 ? Shape{} : Shape{std::ssize(t.scale)};
    if (t.block > 0) {
      add_integer(name + "_block", t.block);
      count = {t.shape[0], t.blocks_per_channel()};
    }
    if (!t.offset.empty())
      add(name + "_offset", DType::f32, count, {t.offset.begin(), t.offset.end()});
    add(name + "_scale", DType::f32, count, {t.scale.begin(), t.scale.end()});
    add(name + "_zero_point", t.dtype, count, values_of(t.zero_point));
    if (t.strides.empty()) return;
    add(name + "_strides", DType::s32, {std::ssize(t.strides)},
        {t.strides.begin(), t.strides.end()});
  }

  std::string finish() const {
    const std::unique_ptr<zip_source_t, void (*)(zip_source_t*)> memory(
        zip_source_buffer_create(nullptr, 0, 0, nullptr), zip_source_free);
    std::unique_ptr<zip_t, void (*)(zip_t*)> zip(
        zip_open_from_source(memory.get(), ZIP_TRUNCATE, nullptr), zip_discard);
    require(zip != nullptr, "libzip cannot start an archive");
    zip_source_keep(memory.get());
    const auto need = [&](bool holds) {
      if (!holds) throw Error(fmt::format("libzip: {}", zip_strerror(zip.get())));
    };
    for (const auto& [name, bytes] : files_) {
      constexpr zip_uint16_t kFirstDay = 0x21;  // 1980-01-01, so that a case always gives one file.
      const zip_int64_t index = zip_file_add(
          zip.get(), name.c_str(), zip_source_buffer(zip.get(), bytes.data(), bytes.size(), 0), 0);
      need(index >= 0 && zip_set_file_compression(zip.get(), index, ZIP_CM_STORE, 0) == 0 &&
           zip_file_set_dostime(zip.get(), index, 0, kFirstDay, 0) == 0);
    }
    need(zip_close(zip.get()) == 0);
    std::ignore = zip.release();
    zip_stat_t facts;
    require(zip_source_stat(memory.get(), &facts) == 0 && zip_source_open(memory.get()) == 0,
            "libzip cannot read its archive back");
    std::string bytes(facts.size, '\0');
    require(zip_source_read(memory.get(), bytes.data(), bytes.size()) == std::ssize(bytes),
            "libzip cannot read its archive back");
    return bytes;
  }

 private:
  void add_array(const std::string& name, std::string_view type, const Shape& shape,
                 const std::string& data) {
    std::string header = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': (", type);
    for (const int64_t extent : shape) header += fmt::format("{},", extent);
    header += ")}";
    constexpr size_t kPreamble = 10;
    header.append(63 - (kPreamble + header.size()) % 64, ' ') += '\n';
    files_.emplace_back(name + ".npy",
                        "\x93NUMPY" + little(1, 2) + little(header.size(), 2) + header + data);
  }

  std::vector<std::pair<std::string, std::string>> files_;
};

void add_call(Archive& archive, const std::string& prefix, const Case& call) {
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    const std::string name = call.is_concat() ? fmt::format("input_{}", i) : "input";
    archive.add_tensor(prefix + name, call, call.inputs[i]);
  }
  const Output& output = call.output;
  if (output.scale) {
    archive.add(prefix + "output_scale", DType::f32, {}, {*output.scale});
    archive.add(prefix + "output_zero_point", output.dtype, {}, {1.0 * output.zero_point});
  }
  if (!is_float(output.dtype) || output.min)
    archive.add_integer(prefix + "output_min", output.lower_clamp());
  if (!is_float(output.dtype) || output.max)
    archive.add_integer(prefix + "output_max", output.upper_clamp());
  const RightAnswer answer = answer_of(call);
  archive.add(prefix + "expected", output.dtype, answer.shape, answer.expected);
  archive.add(prefix + "low", output.dtype, answer.shape, answer.low);
  archive.add(prefix + "high", output.dtype, answer.shape, answer.high);
  archive.add_doubles(prefix + "real", answer.shape, answer.real);
}

}  // namespace

Export export_npz(const Case& test) {
  Archive archive;
  archive.add_text("op", name_of(test.op));
  for (const auto& [key, name] : format_names(test)) archive.add_text(key, name);
  archive.add_integer("threads", test.threads);
  if (test.gaps != RowGaps{}) {
    archive.add_integer("input_gap", test.gaps.input);
    archive.add_integer("output_gap", test.gaps.output);
  }
  if (test.is_concat()) {
    archive.add_integer("axis", test.axis);
  } else {
    archive.add_tensor("weights", test, test.weights);
  }
  if (test.bias) archive.add("bias", test.bias->dtype, {test.output_channels()}, test.bias->data);
  if (test.is_conv()) {
    archive.add_text("layout", name_of(test.layout));
    archive.add_integer("groups", test.groups);
    for (const auto& [name, member] : kWindowFields) {
      archive.add(std::string(name), DType::s32, {std::ssize(test.windows)},
                  per_axis(test, member));
    }
  }
  const std::vector<Case> calls = calls_of(test);
  for (size_t i = 0; i < calls.size(); ++i)
    add_call(archive, i + 1 < calls.size() ? fmt::format("earlier_{}_", i) : "", calls[i]);
  return {archive.finish(), {}};
}

}  // namespace quantcheck
