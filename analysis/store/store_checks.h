#pragma once

// A run.db may have been edited or damaged. The analysis indexes, divides and allocates by what it
// reads, so the store passes everything through these checks first. Each throws an Error that says
// what is wrong.

#include <span>
#include <string_view>

#include "analysis/store/run.h"

namespace crosstalk::analysis {

[[noreturn]] void fail_damaged(std::string_view what);

void require_valid(const RunHeader& header);
// `phase` is the number of its row, for the error.
void require_valid(const PhaseRecord& record, const Plan& plan, std::int64_t phase);
void require_valid(std::span<const Sample> samples, const RankResult& rank, std::int64_t phase);

}  // namespace crosstalk::analysis
