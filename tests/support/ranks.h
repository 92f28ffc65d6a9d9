#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "core/runtime/workload.h"

// Drives every thread of every rank of a workload from the test's own thread, polling each in turn.

namespace crosstalk::test {

struct Ranks {
  std::vector<std::unique_ptr<Workload>> all;  // Ordered by rank, then by thread.
  std::size_t threads = 1;

  std::vector<Endpoint> endpoints() const {
    std::vector<Endpoint> endpoints;
    endpoints.reserve(all.size());
    for (const auto& rank : all) {
      endpoints.push_back(rank->endpoint());
    }
    return endpoints;
  }

  void connect(const std::vector<Endpoint>& endpoints) const {
    for (std::size_t index = 0; index < all.size(); ++index) {
      std::vector<Endpoint> counterparts;
      for (std::size_t other = index % threads; other < all.size(); other += threads) {
        counterparts.push_back(endpoints[other]);
      }
      all[index]->set_peers(counterparts);
    }
    for (const auto& rank : all) {
      rank->connect();
    }
  }

  void start(const Window& window) const {
    for (const auto& rank : all) {
      rank->start(window);
    }
  }

  void stop(Time now) const {
    for (const auto& rank : all) {
      rank->stop(now);
    }
  }

  bool poll(Time now) const {
    bool worked = false;
    for (const auto& rank : all) {
      worked |= rank->poll(now);
    }
    return worked;
  }

  bool reached(WorkloadState state) const {
    return std::ranges::all_of(all, [&](const auto& rank) { return rank->state() >= state; });
  }

  // Advances the simulated clock `now` in ticks until all ranks reach `state`. Returns false if
  // `limit` passes first.
  bool simulate_until(WorkloadState state, Time& now, Nanos tick, Nanos limit) const {
    for (const Time deadline = now + limit; now < deadline; now += tick) {
      while (poll(now)) {
      }
      if (reached(state)) {
        return true;
      }
    }
    return false;
  }

  std::vector<RankResult> results() const {
    std::vector<RankResult> results;
    for (std::size_t index = 0; index < all.size(); ++index) {
      if (index % threads == 0) {
        results.push_back(all[index]->result());
      } else {
        merge_thread_result(results.back(), all[index]->result());
      }
    }
    return results;
  }

  std::int64_t total(std::int64_t Counters::* counter) const {
    std::int64_t sum = 0;
    for (const RankResult& result : results()) {
      sum += result.counters.*counter;
    }
    return sum;
  }
};

}  // namespace crosstalk::test
