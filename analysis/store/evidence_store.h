#pragma once

#include "analysis/store/database.h"
#include "analysis/store/run.h"

// The tables of run.db that help to explain a result: clock offsets, NIC and switch counters, path
// checks, flows and warnings. Only store.cc uses these functions.

namespace crosstalk::analysis {

// Creates the tables, and stores the path checks and warnings from before the load.
void create_evidence_tables(const Database& database, const RunHeader& header);
void read_evidence(const Database& database, RunHeader& header);

void write_evidence(const Database& database, std::int64_t phase, const PhaseRecord& record);
void read_evidence(const Database& database, std::int64_t phase, PhaseRecord& record);

}  // namespace crosstalk::analysis
