#pragma once

#include "gen/import/record.h"

// Writes the scenario that replays a record. Names from the record appear only in comments, as
// printable ASCII, or in the host list if they are plain host names.

namespace crosstalk::records {

// The hosts on which the scenario is to run.
struct TestbedHosts {
  std::string list;  // As a scenario's `hosts`.
  std::vector<std::string> names;
};

// Adds its assumptions to `record`. Throws if the record has no traffic that crosses a network.
std::string scenario_for(Record& record, const RecordHints& hints,
                         const std::optional<TestbedHosts>& testbed);

}  // namespace crosstalk::records
