#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "analysis/store/run.h"

// Validates what is read from run.db, which may have been edited or damaged. The analysis uses
// these values as indices, divisors and sizes, so the store checks them all first. Each function
// throws an Error that says what is wrong.

namespace crosstalk::analysis {

[[noreturn]] void fail_damaged(std::string_view what);

void require_valid(const RunHeader& header);
// `phase` is the phase's number in run.db, which error messages cite.
void require_valid(const PhaseRecord& record, const Plan& plan, std::int64_t phase);
void require_valid(std::span<const Sample> samples, const RankResult& rank, const Plan& plan,
                   std::int64_t phase);

}  // namespace crosstalk::analysis
