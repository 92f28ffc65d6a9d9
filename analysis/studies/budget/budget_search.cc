#include "analysis/studies/budget/budget_search.h"

#include <algorithm>

namespace crosstalk::analysis {
namespace {

// Each further confirmation run would make it more likely that one passes by chance.
constexpr int kMaxConfirmations = 3;
// The search is near the limit once its gap is at most this many times the resolution.
constexpr double kNearLimitSteps = 4;

}  // namespace

BudgetSearch::BudgetSearch(double maximum, double resolution, std::uint32_t rounds)
    : maximum_(maximum), resolution_(resolution), rounds_(rounds), next_(choose()) {}

void BudgetSearch::record(Outcome outcome) {
  const Attempt tried = next_.value_or(Attempt{});
  if (outcome == Outcome::straddles && tried.rounds == rounds_) {
    next_ = Attempt{tried.share, 2 * rounds_};
    return;
  }
  if (outcome != Outcome::holds) {
    limit_ = tried.share;
    std::erase(held_, tried.share);
    failed_confirmations_ += tried.confirms ? 1 : 0;
  } else if (tried.confirms) {
    found_ = true;
  } else {
    held_.push_back(tried.share);
  }
  next_ = choose();
}

std::optional<BudgetSearch::Attempt> BudgetSearch::choose() const {
  if (found_ || failed_confirmations_ == kMaxConfirmations) {
    return std::nullopt;
  }
  const double held = held_.empty() ? 0 : held_.back();
  if (!limit_ && held < maximum_) {
    return Attempt{std::clamp(2 * held, maximum_ / 4, maximum_), rounds_};
  }
  if (const double gap = limit_.value_or(held) - held; gap > resolution_) {
    return Attempt{held + gap / 2, gap <= kNearLimitSteps * resolution_ ? 2 * rounds_ : rounds_};
  }
  return held_.empty() ? std::nullopt : std::optional(Attempt{held, 2 * rounds_, true});
}

}  // namespace crosstalk::analysis
