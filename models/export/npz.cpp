// NumPy's archive: a zip of .npy files, stored without compression.
#include <array>
#include <bit>

#include "models/export/common.h"
#include "oracle/layout.h"

namespace quantcheck {
namespace {

uint32_t crc32(std::string_view bytes) {
  static const std::array<uint32_t, 256> table = [] {
    std::array<uint32_t, 256> entries{};
    for (uint32_t i = 0; i < entries.size(); ++i) {
      entries[i] = i;
      for (int bit = 0; bit < 8; ++bit)
        entries[i] = entries[i] >> 1 ^ (entries[i] & 1) * 0xEDB88320;
    }
    return entries;
  }();
  uint32_t sum = UINT32_MAX;
  for (const char byte : bytes) sum = table[(sum ^ static_cast<uint8_t>(byte)) & 0xFF] ^ sum >> 8;
  return ~sum;
}

std::string little(uint64_t value, int size) {
  std::string bytes;
  for (int i = 0; i < size; ++i) bytes += static_cast<char>(value >> (8 * i));
  return bytes;
}

class Archive {
 public:
  void add(const std::string& name, DType type, const Shape& shape, const Values& values) {
    constexpr std::string_view kTypes[] = {"|u1", "|i1", "<i4", "<f4"};
    add_array(name, kTypes[static_cast<int>(type)], shape, pack(type, values));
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
    add(name, t.dtype, to_layout(test, t.shape), values_of(data_to_layout(test, t.shape, t.data)));
    const Shape count = t.scale.size() == 1 ? Shape{} : Shape{std::ssize(t.scale)};
    add(name + "_scale", DType::f32, count, {t.scale.begin(), t.scale.end()});
    add(name + "_zero_point", t.dtype, count, values_of(t.zero_point));
    if (t.strides.empty()) return;
    add(name + "_strides", DType::s32, {std::ssize(t.strides)},
        {t.strides.begin(), t.strides.end()});
  }

  std::string finish() const {
    require_part(files_.size() < UINT32_MAX, ".npz", "4 GiB or more of tensors");
    return files_ + directory_ + "PK\x05\x06" + little(0, 4) + little(count_, 2) +
           little(count_, 2) + little(directory_.size(), 4) + little(files_.size(), 4) +
           little(0, 2);
  }

 private:
  void add_array(const std::string& name, std::string_view type, const Shape& shape,
                 const std::string& data) {
    std::string header = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': (", type);
    for (const int64_t extent : shape) header += fmt::format("{},", extent);
    header += ")}";
    constexpr size_t kPreamble = 10;
    header.append(63 - (kPreamble + header.size()) % 64, ' ') += '\n';
    add_file(name + ".npy", "\x93NUMPY" + little(1, 2) + little(header.size(), 2) + header + data);
  }

  void add_file(const std::string& name, const std::string& bytes) {
    constexpr int kZipVersion = 20;
    constexpr int kFirstDay = 0x21;  // 1980-01-01, so that the same case gives the same file.
    const std::string entry = little(kZipVersion, 2) + little(0, 6) + little(kFirstDay, 2) +
                              little(crc32(bytes), 4) + little(bytes.size(), 4) +
                              little(bytes.size(), 4) + little(name.size(), 2) + little(0, 2);
    directory_ += "PK\x01\x02" + little(kZipVersion, 2) + entry + std::string(10, '\0') +
                  little(files_.size(), 4) + name;
    files_ += "PK\x03\x04" + entry + name + bytes;
    ++count_;
  }

  std::string files_;
  std::string directory_;
  size_t count_ = 0;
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
  if (output.dtype != DType::f32) {
    archive.add_integer(prefix + "output_min", output.lower_clamp());
    archive.add_integer(prefix + "output_max", output.upper_clamp());
  }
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
  archive.add_integer("threads", test.threads);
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
