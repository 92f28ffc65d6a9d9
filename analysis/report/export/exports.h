#pragma once

#include <ostream>

#include "analysis/store/store.h"
#include "analysis/studies/accept/acceptance.h"

// Writes results in formats for other programs: JUnit XML, CSV and Chrome's Trace Event Format.

namespace crosstalk::analysis {

void write_junit(const Summary& summary, std::ostream& out);
void write_junit(const Acceptance& acceptance, std::ostream& out);

void write_csv(const Summary& summary, std::ostream& out);
void write_csv(const Acceptance& acceptance, std::ostream& out);
void write_samples_csv(const StoredRun& run, std::ostream& out);

void write_trace(const StoredRun& run, std::ostream& out);

}  // namespace crosstalk::analysis
