#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/model/shuffle_size.h"
#include "gen/scenario/workloads/common_keys.h"

// The keys and rules that [[shuffle]] and [[ingest]] share: the TCP engine, the connections, and
// how a burst is cut into blocks.

namespace crosstalk::scenario {

// The values of the keys, before the rules combine them into a WorkloadPlan.
struct TcpInput {
  WorkloadPlan workload;
  ShuffleSpec spec;
  RankList senders;
  RankList receivers;
  TransportKind engine = TransportKind::dpdk;
  std::vector<std::string> nics;
};

Bytes parse_burst_size(const std::string& text);

KeyTable tcp_keys(TcpInput& input);

// Makes the workload's ranks from the senders and receivers, then applies the preset and the rules
// between the keys of tcp_keys(). If the hosts are invalid, the workload is left without ranks.
void apply_tcp_keys(Section& section, const ParseContext& context, TcpInput& input);

// Checks that a burst can be divided among the connections, and the connections among the threads.
// `size_key` is the key that set the size of a burst.
void check_divisible(Section& section, std::string_view size_key, const TcpInput& input);

// Returns the finished workload, on each of the NICs that `nic` names.
WorkloadPlan place_on_rails(Section& section, const ParseContext& context, TcpInput input);

}  // namespace crosstalk::scenario
