#include "models/export/source_text.h"

#include "models/export/export.h"
#include "models/reading.h"
#include "oracle/describe.h"

namespace quantcheck {

bool is_export(std::string_view bytes) {
  using namespace std::string_view_literals;
  const auto has_at = [&](size_t offset, std::string_view text) {
    return bytes.substr(std::min(offset, bytes.size())).starts_with(text);
  };
  const auto has = [&](std::string_view text) {
    return bytes.find(text) != std::string_view::npos;
  };
  if (has_at(2, "\x12\nquantcheck")) return true;  // This is ONNX's producer_name.
  if (has_at(0, kFirstLineOfReport)) return true;
  if (has_at(4, "TFL3")) return has("\n\0\0\0quantcheck\0"sv);
  if (has_at(0, "PK")) return has_at(30, "op.npy") && has("expected.npy") && has("real.npy");
  for (size_t line = 0; has_at(line, "// ") || has_at(line, "# ");
       line = std::min(bytes.find('\n', line), bytes.size()) + 1) {
    if (has_at(line, kLastCommentOfC) || has_at(line, kLastCommentOfScript) ||
        has_at(line, kLastCommentOfProgram))
      return true;
  }
  return false;
}

std::string heading_of(const CaseFile& file, std::string_view comment) {
  std::string text = fmt::format("{} {}\n", comment, describe(file.test));
  const auto add = [&](const std::string& line) {
    std::string safe = safe_text(line, 400);
    // A backslash or a trigraph could splice the next line into the comment, and Python needs valid
    // UTF-8.
    std::ranges::replace_if(
        safe, [](unsigned char c) { return c == '\\' || c == '?' || c > '~'; }, '_');
    if (!safe.empty()) text += fmt::format("{} {}\n", comment, safe);
  };
  if (file.finding) {
    const FindingRecord& finding = *file.finding;
    if (!finding.kind.empty())
      add(fmt::format("Seen on {} {} ({}).", finding.kernel, finding.version, finding.kind));
    if (finding.known) add(finding.known->reason);
  }
  add(file.note);
  return text;
}

std::string indented(std::string_view text) {
  std::string result;
  for (const char c : text)
    result.append((result.empty() || result.back() == '\n') && c != '\n' ? "  " : "") += c;
  return result;
}

std::string_view c_type_of(DType type) {
  if (is_float(type)) return is_half(type) ? "uint16_t" : "float";
  if (size_of(type) == 1) return lowest(type) == 0 ? "uint8_t" : "int8_t";
  if (type == DType::s16) return "int16_t";
  return type == DType::s32 ? "int32_t" : "int64_t";
}

std::string float_literal(double value) {
  const std::string text = fmt::format("{}", static_cast<float>(value));
  return text + (text.find_first_of(".e") == std::string::npos ? ".0f" : "f");
}

std::string wrapped_list(const std::vector<std::string>& items, std::string_view indent) {
  constexpr size_t kWidth = 96;
  std::string text;
  size_t line_start = 0;
  for (const std::string& item : items) {
    if (!text.empty() && text.size() - line_start + item.size() > kWidth) {
      line_start = text.size();
      text.append(",\n").append(indent);
    } else if (!text.empty()) {
      text += ", ";
    }
    text += item;
  }
  return text;
}

std::string float_list(const std::vector<float>& values) {
  std::vector<std::string> items(values.size());
  std::ranges::transform(values, items.begin(), float_literal);
  return "{" + wrapped_list(items, "    ") + "}";
}

Shape axis_values(const Case& test, int64_t Axis::* member) {
  Shape values;
  const Geometry geometry = geometry_of(test);
  for (int i = 0; is_conv(test) && i < geometry.rank; ++i)
    values.push_back(geometry.axes[i].*member);
  return values;
}

}  // namespace quantcheck
