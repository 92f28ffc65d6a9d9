#include "analysis/findings/blame.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

using Ports = std::set<std::string>;

// How many failures a port would explain. `as_sender` only breaks ties.
struct Score {
  std::size_t explained = 0;
  std::size_t as_sender = 0;
  auto operator<=>(const Score&) const = default;
};

// Returns the ports that explain the most of the `unexplained` failures.
Ports best_suspects(std::span<const PathTrial* const> unexplained, const Ports& good_senders,
                    const Ports& good_receivers, bool senders_first) {
  std::map<std::string, Score> scores;
  for (const PathTrial* trial : unexplained) {
    if (!good_senders.contains(trial->from)) {
      ++scores[trial->from].explained;
      scores[trial->from].as_sender += senders_first ? 1 : 0;
    }
    if (!good_receivers.contains(trial->to)) {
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

std::vector<std::string> blame(std::span<const PathTrial> trials, bool senders_first) {
  Ports good_senders;
  Ports good_receivers;
  std::vector<const PathTrial*> unexplained;
  for (const PathTrial& trial : trials) {
    if (trial.failed) {
      unexplained.push_back(&trial);
    } else {
      good_senders.insert(trial.from);
      good_receivers.insert(trial.to);
    }
  }
  // This is a greedy set cover: take the best suspects, remove their failures, and repeat.
  Ports blamed;
  for (Ports suspects;
       !(suspects = best_suspects(unexplained, good_senders, good_receivers, senders_first))
            .empty();) {
    std::erase_if(unexplained, [&](const PathTrial* trial) {
      return suspects.contains(trial->from) || suspects.contains(trial->to);
    });
    blamed.merge(suspects);
  }
  for (const PathTrial* trial : unexplained) {
    blamed.insert({trial->from, trial->to});
  }
  return {blamed.begin(), blamed.end()};
}

std::string list_failures(std::span<const PathTrial> trials) {
  std::set<std::string> pairs;
  for (const PathTrial& trial : trials) {
    if (trial.failed) {
      pairs.insert(trial.from + " to " + trial.to);
    }
  }
  return list_briefly(std::vector(pairs.begin(), pairs.end()));
}

}  // namespace crosstalk::analysis
