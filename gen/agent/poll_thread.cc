#include "gen/agent/poll_thread.h"

#include <pthread.h>

#include <algorithm>
#include <ranges>

#include "core/util/error.h"
#include "gen/host/cores.h"

namespace crosstalk::agent {
namespace {

// How long an idle thread sleeps if its port cannot wake it, as a DPDK port cannot.
constexpr Nanos kIdleSleep = 1ms;
// The limit on any other sleep. It is short enough to notice a command well before it is due.
constexpr Nanos kMaxSleep = 20ms;

}  // namespace

void PollThread::add(Role role, std::unique_ptr<Workload> work) {
  members_.emplace_back(std::move(role), std::move(work));
  descriptors_.push_back({.events = POLLIN});
}

void PollThread::set_peers(const std::map<protocol::RankId, protocol::Endpoints>& endpoints) {
  for (Member& member : members_) {
    const Role& role = member.role;
    std::vector<Endpoint> counterparts(role.rank_count);
    for (const auto& [peer, by_thread] : std::ranges::subrange(
             endpoints.lower_bound({role.workload, role.first_rank}),
             endpoints.lower_bound({role.workload, role.first_rank + role.rank_count}))) {
      counterparts[peer.rank - role.first_rank] = by_thread.at(role.thread);
    }
    member.work->set_peers(counterparts);
  }
}

void PollThread::connect() {
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

void PollThread::start(const Window& window) {
  window_ = window;
  command_ = Command::start;
}

void PollThread::run(const std::stop_token& stop) noexcept {
  try {
    ::pthread_setname_np(::pthread_self(), "crosstalk-poll");
    const host::ScopedCpuAffinity pinned(cpu_);
    pinned.require();
    for (Member& member : members_) {
      current_ = &member;
      member.work->connect();
    }
    const host::RunQueueWaitTimer waits;
    for (Time now = Clock::now(); !stop.stop_requested();) {
      execute(now);
      const Time before = now;
      if (now >= measured_.start && !started_late_) {
        started_late_ = now - measured_.start;
      }
      const bool worked = poll(now);
      if (!worked && !cpu_) {
        sleep(now);
      }
      now = Clock::now();
      busy_ += worked && measured_.contains(before) ? now - before : Nanos::zero();
      if (before < measured_.begin && now >= measured_.begin) {
        waited_before_ = waits.read();
      }
      if (before < measured_.end && now >= measured_.end) {
        kept_waiting_ = waits.read() - waited_before_;
      }
    }
  } catch (const Error& error) {
    record_failure(error.problem());
  } catch (const std::exception& error) {
    record_failure({error.what()});
  }
}

void PollThread::record_failure(Problem problem) {
  if (current_ != nullptr) {
    problem.cause = current_->role.name + ": " + problem.cause;
  }
  failure_ = std::move(problem);
  failed_ = true;
}

void PollThread::execute(Time now) {
  const Command command = command_;
  if (command == executed_) {
    return;
  }
  // The stop command may arrive before this thread has seen the start command. Ranks on other hosts
  // have started, so this one must too.
  const bool must_start = executed_ == Command::wait && window_.start != kNever;
  for (Member& member : members_) {
    if (must_start) {
      member.work->start(window_);
    }
    if (command == Command::stop) {
      member.work->stop(now);
    }
  }
  measured_ = window_;
  executed_ = command;
}

bool PollThread::poll(Time now) {
  bool worked = false;
  for (Member& member : members_) {
    current_ = &member;
    worked |= member.work->poll(now);
    if (executed_ == Command::wait) {
      member.connections_made.store(member.work->connections_made(), std::memory_order_relaxed);
    }
    member.state.store(member.work->state(), std::memory_order_relaxed);
    member.received.store(member.work->bytes_received(), std::memory_order_relaxed);
  }
  return worked;
}

void PollThread::sleep(Time now) {
  Time until = now + kMaxSleep;
  until = started_late_ ? until : std::clamp(measured_.start, now, until);
  for (std::size_t index = 0; const Member& member : members_) {
    const Wakeup wakeup = member.work->wakeup();
    descriptors_[index++].fd = wakeup.descriptor;
    until = std::clamp(wakeup.at, now,
                       wakeup.descriptor < 0 ? std::min(until, now + kIdleSleep) : until);
  }
  const timespec span{.tv_sec = 0, .tv_nsec = (until - now).count()};
  ::ppoll(descriptors_.data(), descriptors_.size(), &span, nullptr);
}

WorkloadState PollThread::state() const {
  if (failed_) {
    throw Error(failure_);
  }
  WorkloadState minimum = WorkloadState::drained;
  for (const Member& member : members_) {
    const WorkloadState state = member.state;
    minimum = std::min(minimum, member.role.background && state == WorkloadState::connected
                                    ? WorkloadState::settled
                                    : state);
  }
  return minimum;
}

void PollThread::count_received(std::span<Bytes> by_workload) const {
  for (const Member& member : members_) {
    by_workload[member.role.workload] += member.received;
  }
}

std::size_t PollThread::connections_made() const {
  std::size_t made = 0;
  for (const Member& member : members_) {
    made += member.connections_made;
  }
  return made;
}

void PollThread::join() {
  if (thread_.joinable()) {
    thread_.request_stop();
    thread_.join();
  }
}

std::string PollThread::describe_unconnected() {
  join();
  for (const Member& member : members_) {
    if (member.state == WorkloadState::connecting) {
      return member.role.name + ": " + member.work->describe_unconnected();
    }
  }
  return {};
}

std::vector<RankResult> PollThread::results() {
  join();
  std::vector<RankResult> results;
  for (const Member& member : members_) {
    RankResult& result = results.emplace_back(member.work->result());
    result.workload = member.role.workload;
    result.rank = member.role.rank;
    for (PathResult& path : result.paths) {
      path.workload = result.workload;
      path.to = result.rank;
    }
    result.threads = {{cpu_, remote_, busy_, kept_waiting_}};
    result.counters.nap_ns = !cpu_ && member.work->wakeup().descriptor < 0 ? kIdleSleep.count() : 0;
    result.counters.start_late_ns = started_late_.value_or(0ns).count();
    result.counters.drained = member.state == WorkloadState::drained ? 1 : 0;
  }
  return results;
}

}  // namespace crosstalk::agent
