#include "collectives/executor.h"

#include <algorithm>
#include <cstring>
#include <set>

#include "core/util/error.h"

namespace crosstalk::collectives {
namespace {

// After summing a message of this size, a program yields so that the transport can send it.
constexpr Bytes kLongSum = 64 * kKiB;

// Returns the link that all of a program's steps use in this direction, or null if they use none or
// several.
template <typename Link>
Link* only_link(const Program& program, Links Step::* direction, const std::vector<Link*>& links) {
  std::set<std::uint16_t> used;
  for (const Step& step : program) {
    used.insert((step.*direction).begin(), (step.*direction).end());
  }
  return used.size() == 1 ? links[*used.begin()] : nullptr;
}

}  // namespace

Executor::Executor(Schedule schedule, Transport& transport, Payload payload)
    : schedule_(std::move(schedule)), payload_(std::move(payload)), scratch_(Payload::kPieceBytes) {
  for (std::size_t link = 0; link < schedule_.outbound.size(); ++link) {
    outbound_.push_back(&transport.outbound(link));
  }
  for (std::size_t link = 0; link < schedule_.inbound.size(); ++link) {
    inbound_.push_back(&transport.inbound(link));
  }
  for (const Program& program : schedule_.programs) {
    const Step* end = program.data() + program.size();
    cursors_.push_back({program.data(), end, end, only_link(program, &Step::from, inbound_),
                        only_link(program, &Step::to, outbound_)});
  }
  for (const auto& [first, count] : schedule_.routines) {
    routines_.push_back(std::span{cursors_}.subspan(first, count));
  }
  if (routines_.empty()) {
    routines_.emplace_back(cursors_);
  }
}

void Executor::begin(const ExchangeCommand& command) {
  command_ = command;
  flag_bits_ = ImmData(0, command.flags).word();
  running_ = routines_[command.routine];
  for (Cursor& cursor : running_) {
    cursor.next = cursor.first;
    cursor.relays =
        !command.sums && cursor.only_inbound != nullptr && cursor.only_outbound != nullptr;
  }
  unfinished_programs_ = running_.size();
}

bool Executor::is_ready(const Step& step) const {
  for (const auto link : step.from) {
    if (!inbound_[link]->has_message()) {
      return false;
    }
  }
  for (const auto link : step.to) {
    if (!outbound_[link]->may_send()) {
      return false;
    }
  }
  return true;
}

inline void Executor::receive(const Step& step, ReceiveLink& link) {
  const ImmData imm_data = link.release();
  // If the size is right, only the flags remain.
  const ImmData difference(imm_data.word() ^ static_cast<std::uint32_t>(step.size));
  if (difference.size() != 0) {
    fail_on_size(step, link, imm_data);
  }
  flag_bits_ |= difference.word();
  bytes_received_ += step.size;
}

void Executor::transfer_messages(const Step& step) {
  for (const auto link : step.from) {
    receive(step, *inbound_[link]);
  }
  for (const auto link : step.to) {
    outbound_[link]->send(
        {step.size, schedule_.sync_policy.forwards_next_iteration ? command_.flags : flags()});
    bytes_sent_ += step.size;
  }
}

void Executor::fail_on_size(const Step& step, const ReceiveLink& link, ImmData imm_data) const {
  const auto number = std::ranges::find(inbound_, &link) - inbound_.begin();
  fail(
      "rank {} sent {} bytes where {} were expected; the path damages data, so check the NICs, "
      "cables and switches between the two ranks",
      schedule_.inbound[number].peer, imm_data.size(), step.size);
}

// The fast path, for one link each way and no sums. It is run_steps() without the loops over links.
// A timed iteration of a ring runs this for every message. A step that does not send must receive.
[[gnu::always_inline]] inline const Step* Executor::run_relay_steps(const Cursor& cursor) {
  ReceiveLink& inbound = *cursor.only_inbound;
  SendLink& outbound = *cursor.only_outbound;
  const Step* const end = cursor.end;
  const Step* step = cursor.next;
  for (; step != end; ++step) {
    if (step->to.empty()) {
      if (!inbound.has_message()) {
        break;
      }
      receive(*step, inbound);
      continue;
    }
    if (!outbound.may_send()) {
      break;
    }
    if (!step->from.empty()) {
      if (!inbound.has_message()) {
        break;
      }
      receive(*step, inbound);
    }
    outbound.send(ImmData(flag_bits_ | static_cast<std::uint32_t>(step->size)));
    bytes_sent_ += step->size;
  }
  return step;
}

const Step* Executor::run_steps(const Cursor& cursor) {
  const Step* step = cursor.next;
  for (bool keep_going = true; keep_going && step != cursor.end && is_ready(*step); ++step) {
    if (command_.sums) {
      combine(*step);
      keep_going = step->size < kLongSum;
    }
    transfer_messages(*step);
  }
  return step;
}

bool Executor::advance() {
  bool progressed = false;
  for (Cursor& cursor : running_) {
    const Step* step = cursor.relays ? run_relay_steps(cursor) : run_steps(cursor);
    if (step != cursor.next) {
      progressed = true;
      cursor.next = step;
      unfinished_programs_ -= step == cursor.end ? 1 : 0;
    }
  }
  return progressed;
}

void Executor::combine(const Step& step) {
  for (Bytes first = 0; first < step.data_size(); first += Payload::kPieceBytes) {
    combine_piece(step, first, std::min(Payload::kPieceBytes, step.data_size() - first));
  }
}

void Executor::combine_piece(const Step& step, Bytes first, Bytes size) {
  const Bytes offset = step.offset + first;
  const std::span out{
      step.to.empty() ? scratch_.data() : outbound_[step.to[0]]->next_slice() + first, size};
  const bool adds = step.adds_input || step.from.size() > 1;

  Elements combined = step.adds_input ? payload_.input(command_.number, offset, size) : Elements{};
  if (step.originates) {
    combined = payload_.result(command_.number, offset, size);
  }
  for (const auto link : step.from) {
    const Elements arrival{inbound_[link]->oldest_slice() + first, size};
    // All valid elements are whole numbers. A fraction shows corruption in low bits, which the
    // addition could round away.
    wrong_ += adds ? count_fractional(payload_.type(), arrival) : 0;
    if (combined.empty()) {
      combined = arrival;
    } else {
      add(payload_.type(), combined, arrival, out);
      combined = out;
    }
  }
  if (step.is_result) {
    wrong_ += payload_.count_wrong(command_.number, offset, combined);
  }
  for (const auto link : step.to) {
    if (std::byte* slice = outbound_[link]->next_slice() + first; slice != combined.data()) {
      std::memcpy(slice, combined.data(), combined.size());
    }
  }
}

void Executor::add_counters(Counters& counters) const {
  counters.bytes_sent += static_cast<std::int64_t>(bytes_sent_);
  counters.bytes_received += static_cast<std::int64_t>(bytes_received_);
  counters.wrong += wrong_;
}

}  // namespace crosstalk::collectives
