#include "models/arrays/npz.h"

#include <zip.h>

#include <memory>
#include <tuple>

#include "models/errors.h"

namespace quantcheck {
namespace {

using Zip = std::unique_ptr<zip_t, void (*)(zip_t*)>;

// A few bytes of a zip file can claim any size.
constexpr zip_uint64_t kLargestUnpackedArray = zip_uint64_t{1} << 31;

Zip open_npz(const std::filesystem::path& path) {
  Zip zip(zip_open(path.c_str(), ZIP_RDONLY, nullptr), zip_discard);
  require(zip != nullptr, "{}: it is missing, truncated or not an archive of np.savez",
          path.string());
  return zip;
}

}  // namespace

std::string format_npz(const NpyFiles& files) {
  const std::unique_ptr<zip_source_t, void (*)(zip_source_t*)> memory(
      zip_source_buffer_create(nullptr, 0, 0, nullptr), zip_source_free);
  Zip zip(zip_open_from_source(memory.get(), ZIP_TRUNCATE, nullptr), zip_discard);
  require(zip != nullptr, "libzip cannot start an archive");
  zip_source_keep(memory.get());
  const auto need = [&](bool holds) {
    if (!holds) throw Error(fmt::format("libzip: {}", zip_strerror(zip.get())));
  };
  for (const auto& [name, bytes] : files) {
    // The date is always 1980-01-01, so that a case always gives the same bytes.
    constexpr zip_uint16_t kFirstDay = 0x21;
    const zip_int64_t index =
        zip_file_add(zip.get(), (name + ".npy").c_str(),
                     zip_source_buffer(zip.get(), bytes.data(), bytes.size(), 0), 0);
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

std::vector<std::string> names_in_npz(const std::filesystem::path& path) {
  const Zip zip = open_npz(path);
  std::vector<std::string> names;
  for (zip_int64_t i = 0; i < zip_get_num_entries(zip.get(), 0); ++i) {
    const char* stored = zip_get_name(zip.get(), i, ZIP_FL_ENC_RAW);
    std::string& name = names.emplace_back(stored == nullptr ? "" : stored);
    require(name.ends_with(".npy"), "{}: it is a zip file, but not an archive of np.savez",
            path.string());
    name.erase(name.rfind('.'));
  }
  return names;
}

Array read_from_npz(const std::filesystem::path& path, size_t index) {
  const Zip zip = open_npz(path);
  try {
    zip_stat_t facts;
    const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file(
        zip_fopen_index(zip.get(), index, 0), zip_fclose);
    require(file != nullptr && zip_stat_index(zip.get(), index, 0, &facts) == 0, "{}",
            zip_strerror(zip.get()));
    require(facts.size <= kLargestUnpackedArray, "it is larger than the limit of 2 GiB");
    std::string bytes(facts.size, '\0');
    // libzip compares the checksum only when a read reaches the end.
    char past_end = 0;
    require(zip_fread(file.get(), bytes.data(), bytes.size()) == std::ssize(bytes) &&
                zip_fread(file.get(), &past_end, 1) == 0,
            "it is damaged");
    return parse_npy(bytes);
  } catch (const Error& error) {
    throw Error(fmt::format("{}: array {}: {}", path.string(), index, error.what()));
  }
}

}  // namespace quantcheck
