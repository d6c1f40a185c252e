// What the writers of JSON results share.
#pragma once

#include <nlohmann/json.hpp>

namespace quantcheck {

// Broken UTF-8, which a name from a kernel or a model may hold, is replaced.
inline std::string json_text(const nlohmann::ordered_json& json, int indent = 2) {
  return json.dump(indent, ' ', false, nlohmann::ordered_json::error_handler_t::replace) + "\n";
}

inline nlohmann::ordered_json or_null(std::string_view text) {
  return text.empty() ? nlohmann::ordered_json() : nlohmann::ordered_json(text);
}

}  // namespace quantcheck
