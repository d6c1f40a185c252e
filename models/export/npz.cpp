// Writes a case as NumPy's archive, which is a zip of .npy files without compression.
#include <zip.h>

#include <memory>
#include <tuple>

#include "models/export/export.h"
#include "models/export/named_arrays.h"
#include "oracle/layout.h"

namespace quantcheck {
namespace {

class Archive final : public NamedArrays {
 public:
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
      // The date is always 1980-01-01, so that a case always gives the same bytes.
      constexpr zip_uint16_t kFirstDay = 0x21;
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
  void add_text(const std::string& name, std::string_view text) override {
    add_array(name, fmt::format("<U{}", text.size()), {}, bytes_as<char32_t>(text));
  }

  void add(const std::string& name, DType type, const Shape& shape, const Values& values) override {
    if (type == DType::bf16) type = DType::f32;  // NumPy has no such type.
    const char kind = is_float(type) ? 'f' : (lowest(type) == 0 ? 'u' : 'i');
    add_array(name, fmt::format("{}{}{}", size_of(type) == 1 ? '|' : '<', kind, size_of(type)),
              shape, bytes_of(type, values));
  }

  void add_data(const std::string& name, const Case& test, const Tensor& t) override {
    add(name, t.dtype, to_layout(test, t.shape), values_in_layout(test, t));
  }

  void add_parameters(const std::string& name, DType type, const Shape& shape,
                      const Values& values) override {
    add(name, type, shape, values);
  }

  void add_answer(const std::string& prefix, const Case& call) override {
    const Output& output = call.output;
    if (output.scale)
      add(prefix + "output_zero_point", output.dtype, {}, {1.0 * output.zero_point});
    const RightAnswer answer = answer_of(call, accuracy);
    add(prefix + "expected", output.dtype, answer.shape, answer.expected);
    add(prefix + "low", output.dtype, answer.shape, answer.low);
    add(prefix + "high", output.dtype, answer.shape, answer.high);
    add_array(prefix + "real", "<f8", answer.shape, bytes_as<double>(answer.real));
  }

  void add_array(const std::string& name, std::string_view type, const Shape& shape,
                 const std::string& data) {
    std::string header = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': (", type);
    for (const int64_t extent : shape) header += fmt::format("{},", extent);
    header += ")}";
    constexpr size_t kVersion = 1;
    constexpr size_t kPreamble = 10;
    header.append(63 - (kPreamble + header.size()) % 64, ' ') += '\n';
    files_.emplace_back(
        name + ".npy",
        "\x93NUMPY" + bytes_as<uint16_t>(std::array{kVersion, header.size()}) + header + data);
  }

  std::vector<std::pair<std::string, std::string>> files_;
};

}  // namespace

Export export_npz(const Case& test, const Accuracy& accuracy) {
  Archive archive;
  archive.accuracy = accuracy;
  archive.add_case(test);
  return {archive.finish(), {}};
}

}  // namespace quantcheck
