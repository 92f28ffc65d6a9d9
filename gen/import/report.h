#pragma once

#include "gen/import/record.h"

// Says what an import found, for people and for programs.

namespace crosstalk::records {

// Returns whole sentences.
std::vector<std::string> findings_of(const Record& record);

std::string import_to_text(const Record& record);
// `scenario` is unset if the record has no traffic to replay.
std::string import_to_json(const Record& record, const std::optional<std::string>& scenario);

}  // namespace crosstalk::records
