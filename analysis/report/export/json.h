#pragma once

#include <nlohmann/json.hpp>

#include "analysis/verdict/summary.h"

// Helpers that the JSON writers share. The JSON library is slow to compile, so only they include
// this header.

namespace crosstalk::analysis {

using Json = nlohmann::ordered_json;

inline constexpr int kSchema = 1;

template <typename Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

inline Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

inline std::string dump(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

inline std::string compact_json(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

// These produce parts of summary.json that other documents repeat.
Json metric_json(const Metric& metric);
Json workloads_json(const Summary& summary);
Json topology_json(const Plan& plan);
Json spine_links_json(const Topology& topology, const UplinkUse& use);
Json finding_json(const Finding& finding);
Json findings_json(std::span<const Finding> findings);
// Adds "load_applied" and "not_tested" to an object.
void add_scope(const Scope& scope, Json& json);
Json checks_json(std::span<const CheckResult> checks);

}  // namespace crosstalk::analysis
