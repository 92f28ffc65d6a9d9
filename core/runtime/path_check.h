#pragma once

#include <vector>

#include "core/runtime/workload.h"

namespace crosstalk {

// The ranks to which `rank` sends a check: up to `reach` of those after it that receive, on other
// hosts and the same carrier; and on its own rail, if the workload keeps to that.
std::vector<std::uint32_t> path_targets(const WorkloadPlan& workload, std::uint32_t rank,
                                        std::uint32_t reach);

// Stands in for a rank's workload, and sends no load: a few small and full-size packets in the
// workload's class. Each receiver records what came, so a fault in one direction shows as such.
// It is connected once all has come, or its patience has run out.
class PathCheck : public Workload {
 public:
  void connect() override { began_ = next_try_ = Clock::now(); }
  std::string unconnected() const override { return "the check of paths did not end"; }
  void start(const Window& /*window*/) override {}
  void stop(Time /*now*/) override { stopped_ = true; }
  bool poll(Time now) override;
  Wakeup wakeup() const override { return {}; }
  WorkloadState state() const override;
  Bytes bytes_received() const override { return 0; }
  RankResult result() const override { return {.paths = arrivals_}; }

 protected:
  // What each packet begins with. The token reaches peers only through the control plane.
  struct Stamp {
    std::uint64_t token = 0;  // The receiver's.
    std::uint64_t from = 0;
  };

  PathCheck(const Assignment& assignment, std::uint32_t reach);

  const std::vector<std::uint32_t>& targets() const { return targets_; }
  std::uint64_t token() const { return token_; }
  Stamp stamp_for(std::uint64_t peer_token) const { return {peer_token, rank_}; }
  // Ignores what a stranger sent.
  void note(const Stamp& stamp, bool full_size, std::optional<Dscp> dscp);

 private:
  virtual void try_again() = 0;
  // Sends and receives what it can, and says whether there was anything.
  virtual bool exchange() = 0;

  std::uint32_t rank_;
  std::uint64_t token_;
  std::vector<std::uint32_t> targets_;
  std::vector<PathResult> arrivals_;  // By sender.
  std::size_t whole_ = 0;
  Time began_ = kNever;
  Time next_try_ = kNever;
  bool out_of_patience_ = false;
  bool stopped_ = false;
};

}  // namespace crosstalk
