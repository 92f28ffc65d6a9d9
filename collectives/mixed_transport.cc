#include "collectives/mixed_transport.h"

#include <algorithm>
#include <iterator>

#include "core/model/collective_traffic.h"

namespace crosstalk::collectives {
namespace {

// The rank whose NIC a link uses, or nothing for the host bus.
using Exit = std::optional<std::uint32_t>;

struct LinkLocation {
  std::size_t part = 0;
  std::size_t link = 0;
};

// A schedule's links, split into one part for each exit. The rank's own NIC is always the first
// part, even if it has no links.
struct LinkPartition {
  std::vector<Exit> exits;
  std::vector<Schedule> parts;
  std::vector<LinkLocation> outbound;
  std::vector<LinkLocation> inbound;

  std::size_t part_for(Exit link_exit) {
    const std::size_t part = std::ranges::find(exits, link_exit) - exits.begin();
    if (part == exits.size()) {
      exits.push_back(link_exit);
      parts.emplace_back();
    }
    return part;
  }
};

LinkPartition partition_links(const Assignment& assignment, const Schedule& schedule) {
  const CollectiveTraffic wiring(assignment.workload);
  const std::uint32_t rank = assignment.rank;
  LinkPartition partition;
  partition.part_for(rank);
  for (const StreamKey& key : schedule.outbound) {
    const std::size_t part = partition.part_for(wiring.egress_rank(rank, key.peer));
    partition.outbound.push_back({part, partition.parts[part].add_outbound(key)});
  }
  for (const StreamKey& key : schedule.inbound) {
    const std::size_t part =
        partition.part_for(wiring.egress_rank(key.peer, rank) ? Exit(rank) : Exit());
    partition.inbound.push_back({part, partition.parts[part].add_inbound(key)});
  }
  for (Schedule& part : partition.parts) {
    part.staging = schedule.staging;
  }
  return partition;
}

class MixedTransport final : public Transport {
 public:
  MixedTransport(LinkPartition partition, std::vector<std::unique_ptr<Transport>> parts)
      : partition_(std::move(partition)), parts_(std::move(parts)) {}

  // Concatenates the parts' records. Each peer picks out the records of its own links.
  Endpoint endpoint() const override {
    Endpoint all;
    for (const auto& part : parts_) {
      std::ranges::copy(part->endpoint(), std::back_inserter(all));
    }
    return all;
  }

  void set_peers(std::span<const Endpoint> ranks) override {
    call_each(&Transport::set_peers, ranks);
  }
  void connect() override { call_each(&Transport::connect); }
  bool connected() const override { return std::ranges::all_of(parts_, &Transport::connected); }

  std::size_t connections_made() const override {
    std::size_t made = 0;
    for (const auto& part : parts_) {
      made += part->connections_made();
    }
    return made;
  }

  std::string describe_unconnected() const override {
    const auto part = std::ranges::find(parts_, false, &Transport::connected);
    return part == parts_.end() ? "" : (*part)->describe_unconnected();
  }

  SendLink& outbound(std::size_t link) override {
    return parts_[partition_.outbound[link].part]->outbound(partition_.outbound[link].link);
  }
  ReceiveLink& inbound(std::size_t link) override {
    return parts_[partition_.inbound[link].part]->inbound(partition_.inbound[link].link);
  }

  bool poll() override {
    bool progressed = false;
    for (const auto& part : parts_) {
      progressed |= part->poll();
    }
    return progressed;
  }

  void flush(Time now) override { call_each(&Transport::flush, now); }
  int descriptor() const override { return -1; }
  bool all_sent() const override { return std::ranges::all_of(parts_, &Transport::all_sent); }
  void time_messages(const Window& window) override {
    call_each(&Transport::time_messages, window);
  }

  void count(RankResult& result) const override {
    for (const auto& part : parts_) {
      RankResult part_result;
      part->count(part_result);
      merge_thread_result(result, part_result);
    }
  }

 private:
  void call_each(auto method, const auto&... arguments) {
    for (const auto& part : parts_) {
      std::invoke(method, part, arguments...);
    }
  }

  LinkPartition partition_;
  std::vector<std::unique_ptr<Transport>> parts_;
};

}  // namespace

std::unique_ptr<Transport> make_mixed_transport(const Assignment& assignment,
                                                const Schedule& schedule, HostBus& bus,
                                                const NicTransportMaker& make) {
  LinkPartition partition = partition_links(assignment, schedule);
  std::vector<std::unique_ptr<Transport>> parts;
  for (const Exit& link_exit : partition.exits) {
    const Schedule& links = partition.parts[parts.size()];
    parts.push_back(link_exit ? make(*link_exit, links)
                              : bus.make_transport(assignment.rank, links));
  }
  if (parts.size() == 1) {
    return std::move(parts.front());
  }
  return std::make_unique<MixedTransport>(std::move(partition), std::move(parts));
}

}  // namespace crosstalk::collectives
