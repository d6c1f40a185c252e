// An .npy file has a signature, a version, the length of its header, the header and the elements.
// The header is a Python dictionary with the keys 'descr', 'fortran_order' and 'shape'.
#include "models/arrays/npy.h"

#include <charconv>
#include <numeric>

#include "models/mapped_file.h"
#include "models/reading.h"

namespace quantcheck {
namespace {

constexpr std::string_view kNpySignature = "\x93NUMPY";

// Returns the header from the start of the key's value on.
std::string_view header_value(std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  const size_t start = header.find_first_not_of(": ", colon);
  require(start != std::string_view::npos, "its header has no {}", key);
  return header.substr(start);
}

Shape parse_npy_shape(std::string_view text) {
  require(text.starts_with('(') && text.find(')') != std::string_view::npos,
          "its header has no shape");
  text = text.substr(1, text.find(')') - 1);
  Shape shape;
  // Python 2 wrote an L after each extent.
  for (size_t at = 0; (at = text.find_first_not_of(", L", at)) != std::string_view::npos;) {
    uint32_t extent = 0;
    const auto [end, error] = std::from_chars(&text[at], text.end(), extent);
    require(error == std::errc() && shape.size() < kMaxModelRank, "its shape is ({})",
            safe_text(text));
    shape.push_back(extent);
    at = end - text.begin();
  }
  return shape;
}

// `text` is what follows the byte order, such as "f4".
ElementType parse_npy_type(std::string_view text) {
  require(!text.starts_with('O'),
          "it holds Python objects, such as a dictionary or a ragged list; save one array of "
          "numbers, or several with np.savez");
  const ElementType type{text.empty() ? ' ' : text[0], text.size() == 2 ? text[1] - '0' : 0};
  require(element_type_named(type.name()) == type, "its elements, of type '{}', are not numbers",
          safe_text(text));
  return type;
}

}  // namespace

Array parse_npy(std::string_view bytes) {
  constexpr size_t kLengthAt = 8;
  require(bytes.starts_with(kNpySignature), "it is not a NumPy array; save it with np.save");
  require(bytes.size() >= kLengthAt + 4, "it is truncated");
  const bool is_version_1 = bytes[kNpySignature.size()] == 1;
  const size_t length = is_version_1 ? stored_as<uint16_t>(&bytes[kLengthAt], 0)
                                     : stored_as<uint32_t>(&bytes[kLengthAt], 0);
  bytes.remove_prefix(kLengthAt + (is_version_1 ? 2 : 4));
  require(length <= bytes.size(), "it is truncated");
  const std::string_view header = bytes.substr(0, length);
  bytes.remove_prefix(length);

  std::string_view type = header_value(header, "descr");
  require(type.size() > 2 && (type[0] == '\'' || type[0] == '"'),
          "its elements are records, and not numbers");
  const bool is_big_endian = type[1] == '>';
  type = type.substr(2, type.find(type[0], 2) - 2);
  Array array{parse_npy_type(type), parse_npy_shape(header_value(header, "shape"))};
  const double size = static_cast<double>(element_count(array.shape)) * array.type.size;
  require(nonempty_element_count(array.shape) < int64_t{1} << 40 &&
              size == static_cast<double>(bytes.size()),
          "it has {} bytes of data, and its shape {} needs {:.0f}", bytes.size(),
          to_string(array.shape), size);
  array.bytes = bytes;
  for (size_t i = 0; is_big_endian && i < bytes.size(); i += array.type.size)
    std::reverse(&array.bytes[i], &array.bytes[i] + array.type.size);
  if (!header_value(header, "fortran_order").starts_with("True")) return array;
  std::ranges::reverse(array.shape);
  std::vector<size_t> order(array.shape.size());
  std::iota(order.rbegin(), order.rend(), 0);
  return array.transposed(order);
}

Array read_npy(const std::filesystem::path& path) try {
  std::error_code code;
  require(std::filesystem::is_regular_file(path, code), "there is no such file");
  return parse_npy(MappedFile(path).bytes());
} catch (const Error& error) {
  throw Error(fmt::format("{}: {}", path.string(), error.what()));
}

std::string npy_header(std::string_view type, const Shape& shape) {
  std::string header = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': (", type);
  for (const int64_t extent : shape) header += fmt::format("{},", extent);
  header += ")}";
  constexpr size_t kVersion = 1;
  constexpr size_t kPreamble = 10;
  header.append(63 - (kPreamble + header.size()) % 64, ' ') += '\n';
  return std::string(kNpySignature) + bytes_as<uint16_t>(std::array{kVersion, header.size()}) +
         header;
}

std::string format_npy(const Array& array) {
  const auto [kind, size] = array.type;
  return npy_header(fmt::format("{}{}{}", size == 1 ? '|' : '<', kind, size), array.shape) +
         array.bytes;
}

}  // namespace quantcheck
