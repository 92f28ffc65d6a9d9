#include "analysis/findings/blame.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

using Ports = std::set<std::string>;

// For each port that could explain them: the failures that it would, as sender and in all.
struct Score {
  std::size_t explained = 0;
  std::size_t as_sender = 0;
  auto operator<=>(const Score&) const = default;
};

Ports best_suspects(std::span<const Trial* const> open, const Ports& sent_well,
                    const Ports& received_well, bool senders_first) {
  std::map<std::string, Score> scores;
  for (const Trial* trial : open) {
    if (!sent_well.contains(trial->from)) {
      ++scores[trial->from].explained;
      scores[trial->from].as_sender += senders_first ? 1 : 0;
    }
    if (!received_well.contains(trial->to)) {
      ++scores[trial->to].explained;
    }
  }
  Score best;
  for (const auto& [port, score] : scores) {
    best = std::max(best, score);
  }
  Ports suspects;
  for (const auto& [port, score] : scores) {
    if (score == best) {
      suspects.insert(port);
    }
  }
  return suspects;
}

}  // namespace

std::vector<std::string> blame(std::span<const Trial> trials, bool senders_first) {
  Ports sent_well;
  Ports received_well;
  std::vector<const Trial*> open;
  for (const Trial& trial : trials) {
    if (trial.failed) {
      open.push_back(&trial);
    } else {
      sent_well.insert(trial.from);
      received_well.insert(trial.to);
    }
  }
  Ports blamed;
  for (Ports found;
       !(found = best_suspects(open, sent_well, received_well, senders_first)).empty();) {
    std::erase_if(open, [&](const Trial* trial) {
      return found.contains(trial->from) || found.contains(trial->to);
    });
    blamed.merge(found);
  }
  for (const Trial* trial : open) {
    blamed.insert({trial->from, trial->to});
  }
  return {blamed.begin(), blamed.end()};
}

std::string list_failures(std::span<const Trial> trials) {
  std::set<std::string> pairs;
  for (const Trial& trial : trials) {
    if (trial.failed) {
      pairs.insert(trial.from + " to " + trial.to);
    }
  }
  return list_briefly(std::vector(pairs.begin(), pairs.end()));
}

}  // namespace crosstalk::analysis
