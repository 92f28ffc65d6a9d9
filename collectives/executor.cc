#include "collectives/executor.h"

#include <algorithm>
#include <cstring>

#include "core/error.h"

namespace crosstalk::collectives {

Executor::Executor(Schedule schedule, Transport& transport, Payload payload)
    : schedule_(std::move(schedule)),
      transport_(transport),
      payload_(std::move(payload)),
      scratch_(kSliceBytes / kElementBytes),
      next_steps_(schedule_.programs.size()) {}

void Executor::begin(std::int64_t iteration, bool sums, Notices notices) {
  iteration_ = iteration;
  sums_ = sums;
  notices_ = notices;
  std::ranges::fill(next_steps_, 0);
  unfinished_programs_ = schedule_.programs.size();
}

bool Executor::advance(Time now) {
  bool moved = false;
  for (std::size_t index = 0; index < next_steps_.size(); ++index) {
    const Program& program = schedule_.programs[index];
    std::size_t& next = next_steps_[index];
    while (next < program.size() && try_step(program[next], now)) {
      moved = true;
      if (++next == program.size()) {
        --unfinished_programs_;
      }
    }
  }
  return moved;
}

bool Executor::try_step(const Step& step, Time now) {
  Arrivals arrivals;
  for (const auto link : step.from) {
    const auto message = transport_.inbound(link).peek();
    if (!message) {
      return false;
    }
    if (message->label.size() != step.size) {
      fail("rank {} sent {} bytes where {} were due; the path damages data",
           schedule_.inbound[link].peer, message->label.size(), step.size);
    }
    notices_ |= message->label.notices();
    arrivals.push_back(message->payload);
  }
  Slices slices;
  for (const auto link : step.to) {
    std::byte* slice = transport_.outbound(link).next_slice();
    if (slice == nullptr) {
      return false;
    }
    slices.push_back(slice);
  }

  if (sums_) {
    combine(step, arrivals, slices);
  }
  for (const auto link : step.to) {
    transport_.outbound(link).send({step.size, notices_}, now);
    bytes_sent_ += step.size;
  }
  for (const auto link : step.from) {
    transport_.inbound(link).release();
    bytes_received_ += step.size;
  }
  return true;
}

void Executor::combine(const Step& step, const Arrivals& arrivals, const Slices& slices) {
  const std::size_t count = step.size / kElementBytes;
  const std::uint64_t position = Payload::position(step.offset / kElementBytes, iteration_);
  const std::span<float> out{slices.empty() ? scratch_.data() : reinterpret_cast<float*>(slices[0]),
                             count};
  const bool adds = step.adds_input || arrivals.size() > 1;

  std::span<const float> outcome;
  for (const std::byte* arrival : arrivals) {
    const std::span elements{reinterpret_cast<const float*>(arrival), count};
    wrong_ += adds ? count_fractional(elements) : 0;
    if (outcome.empty()) {
      outcome = elements;
    } else {
      add(outcome, elements, out);
      outcome = out;
    }
  }
  if (step.adds_input) {
    if (arrivals.empty()) {
      payload_.write_input(position, out);
    } else {
      payload_.add_input(position, outcome, out);
    }
    outcome = out;
  }
  if (step.is_result) {
    wrong_ += payload_.count_wrong(position, outcome);
  }
  for (std::byte* slice : slices) {
    if (slice != std::as_bytes(outcome).data()) {
      std::ranges::copy(std::as_bytes(outcome), slice);
    }
  }
}

}  // namespace crosstalk::collectives
