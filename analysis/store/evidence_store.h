#pragma once

#include "analysis/store/database.h"
#include "analysis/store/run.h"

// The tables of run.db that tell why: clocks, counters, paths and warnings.

namespace crosstalk::analysis {

// Makes the tables, with what was seen before any load.
void begin_evidence(const Database& database, const RunHeader& header);
void read_evidence(const Database& database, RunHeader& header);

void write_evidence(const Database& database, std::int64_t phase, const PhaseRecord& record);
void read_evidence(const Database& database, std::int64_t phase, PhaseRecord& record);

}  // namespace crosstalk::analysis
