#pragma once

#include "analysis/evidence.h"
#include "analysis/findings.h"

namespace crosstalk::analysis {

// What a reader must know before trusting a workload's figures.
void find_doubts_about(const Evidence& evidence, std::size_t workload, Diagnosis& diagnosis);

}  // namespace crosstalk::analysis
