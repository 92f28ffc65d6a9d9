#pragma once

#include <string>

#include "analysis/studies/doctor/preflight.h"
#include "analysis/verdict/summary.h"

// Writes summary.json and the output of `doctor --json`. Fields may be added to either, but a
// released field must never change or disappear.
//
// summary_schema_base.json describes the fields of summary.json other than the metrics.
// scripts/update-docs adds the metrics to it, and writes docs/summary.schema.json.

namespace crosstalk::analysis {

std::string summary_to_json(const Summary& summary);
std::string preflight_to_json(const PreflightReport& report);

// Returns `text` as a quoted JSON string, for writers that stream documents too large for memory.
std::string json_string(std::string_view text);

}  // namespace crosstalk::analysis
