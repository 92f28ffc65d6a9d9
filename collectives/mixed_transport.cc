#include "collectives/mixed_transport.h"

#include <algorithm>

#include "core/model/wiring.h"

namespace crosstalk::collectives {
namespace {

using Way = std::optional<std::uint32_t>;  // As Wiring::exit_for.

struct PlaceOfLink {
  std::size_t part = 0;
  std::size_t link = 0;
};

// A schedule's links, by their ways. The rank's own NIC is the first, even with none.
struct Division {
  std::vector<Way> ways;
  std::vector<Schedule> parts;
  std::vector<PlaceOfLink> outbound;
  std::vector<PlaceOfLink> inbound;

  std::size_t part_for(Way way) {
    const std::size_t part = std::ranges::find(ways, way) - ways.begin();
    if (part == ways.size()) {
      ways.push_back(way);
      parts.emplace_back();
    }
    return part;
  }
};

Division divide(const Assignment& assignment, const Schedule& schedule) {
  const Wiring wiring(assignment.workload);
  const std::uint32_t rank = assignment.rank;
  Division division;
  division.part_for(rank);
  for (const StreamKey& key : schedule.outbound) {
    const std::size_t part = division.part_for(wiring.exit_for(rank, key.peer));
    division.outbound.push_back({part, division.parts[part].add_outbound(key)});
  }
  for (const StreamKey& key : schedule.inbound) {
    const std::size_t part = division.part_for(wiring.exit_for(key.peer, rank) ? Way(rank) : Way());
    division.inbound.push_back({part, division.parts[part].add_inbound(key)});
  }
  return division;
}

class MixedTransport final : public Transport {
 public:
  MixedTransport(Division division, std::vector<std::unique_ptr<Transport>> parts)
      : division_(std::move(division)), parts_(std::move(parts)) {}

  // A peer finds what is meant for it among the records of all.
  Endpoint endpoint() const override {
    Endpoint all;
    for (const auto& part : parts_) {
      std::ranges::copy(part->endpoint(), std::back_inserter(all));
    }
    return all;
  }

  void learn(std::span<const Endpoint> ranks) override { tell_all(&Transport::learn, ranks); }
  void connect() override { tell_all(&Transport::connect); }
  bool connected() const override { return std::ranges::all_of(parts_, &Transport::connected); }

  std::string unconnected() const override {
    const auto part = std::ranges::find(parts_, false, &Transport::connected);
    return part == parts_.end() ? "" : (*part)->unconnected();
  }

  SendLink& outbound(std::size_t link) override {
    return parts_[division_.outbound[link].part]->outbound(division_.outbound[link].link);
  }
  ReceiveLink& inbound(std::size_t link) override {
    return parts_[division_.inbound[link].part]->inbound(division_.inbound[link].link);
  }

  bool poll() override {
    bool moved = false;
    for (const auto& part : parts_) {
      moved |= part->poll();
    }
    return moved;
  }

  void flush(Time now) override { tell_all(&Transport::flush, now); }
  int descriptor() const override { return -1; }
  bool all_sent() const override { return std::ranges::all_of(parts_, &Transport::all_sent); }
  void time_messages(const Window& window) override { tell_all(&Transport::time_messages, window); }

  void count(RankResult& result) const override {
    for (const auto& part : parts_) {
      RankResult own;
      part->count(own);
      add_thread(result, own);
    }
  }

 private:
  void tell_all(auto order, const auto&... arguments) {
    for (const auto& part : parts_) {
      std::invoke(order, part, arguments...);
    }
  }

  Division division_;
  std::vector<std::unique_ptr<Transport>> parts_;
};

}  // namespace

std::unique_ptr<Transport> make_mixed_transport(const Assignment& assignment,
                                                const Schedule& schedule, HostBus& bus,
                                                const NicTransportMaker& make) {
  Division division = divide(assignment, schedule);
  std::vector<std::unique_ptr<Transport>> parts;
  for (const Way& way : division.ways) {
    const Schedule& links = division.parts[parts.size()];
    parts.push_back(way ? make(*way, links) : bus.make_transport(assignment.rank, links));
  }
  if (parts.size() == 1) {
    return std::move(parts.front());
  }
  return std::make_unique<MixedTransport>(std::move(division), std::move(parts));
}

}  // namespace crosstalk::collectives
