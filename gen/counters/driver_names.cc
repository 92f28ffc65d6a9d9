#include "gen/counters/driver_names.h"

#include <map>

namespace crosstalk::counters {
namespace {

using enum CounterKind;

constexpr std::int64_t kNanosPerMicro = 1000;
constexpr std::int64_t kBytesPerWord = 4;

// In a pattern, # stands for a priority. If a driver has several names for one counter kind, the
// one that comes first in the table is used.
struct NameEntry {
  std::string_view pattern;
  CounterKind counter_kind;
  std::int64_t scale = 1;
  int bits = 64;
  bool summed = false;  // If set, it is added to the other names of its kind.
};

constexpr auto kPortNames = std::to_array<NameEntry>({
    // mlx5
    {"tx_bytes_phy", bytes_sent},
    {"rx_bytes_phy", bytes_received},
    {"tx_prio#_bytes", bytes_sent},
    {"rx_prio#_bytes", bytes_received},
    {"rx_prio#_pause", pauses_received},
    {"tx_prio#_pause", pauses_sent},
    {"rx_prio#_pause_duration", paused_ns, kNanosPerMicro},
    {"tx_prio#_pause_duration", pausing_ns, kNanosPerMicro},
    {"rx_global_pause", pauses_received},
    {"tx_global_pause", pauses_sent},
    {"rx_global_pause_duration", paused_ns, kNanosPerMicro},
    {"tx_global_pause_duration", pausing_ns, kNanosPerMicro},
    {"rx_prio#_marked", ecn_marked},
    {"rx_prio#_discards", discards_in},
    {"rx_discards_phy", discards_in},
    {"tx_discards_phy", discards_out},
    {"rx_oversize_pkts_phy", oversize},
    {"rx_crc_errors_phy", crc_errors},
    {"link_down_events_phy", link_flaps},
    {.pattern = "rx_prio#_buf_discard", .counter_kind = host_drops, .summed = true},
    {.pattern = "rx_prio#_cong_discard", .counter_kind = host_drops, .summed = true},
    {"rx_out_of_buffer", host_drops, 1, 32},
    // mlx5 under DPDK
    {"tx_phy_bytes", bytes_sent},
    {"rx_phy_bytes", bytes_received},
    {.pattern = "rx_prio#_buf_discard_packets", .counter_kind = host_drops, .summed = true},
    {.pattern = "rx_prio#_cong_discard_packets", .counter_kind = host_drops, .summed = true},
    {"rx_phy_discard_packets", discards_in},
    {"tx_phy_discard_packets", discards_out},
    {"rx_phy_crc_errors", crc_errors},
    // bnxt, also under DPDK. Its discards by "cos" are by queue, not by priority.
    {"tx_bytes_pri#", bytes_sent},
    {"rx_bytes_pri#", bytes_received},
    {"rx_pfc_ena_frames_pri#", pauses_received},
    {"tx_pfc_ena_frames_pri#", pauses_sent},
    {"pfc_pri#_rx_duration_us", paused_ns, kNanosPerMicro},
    {"pfc_pri#_tx_duration_us", pausing_ns, kNanosPerMicro},
    {"rx_pause_frames", pauses_received},
    {"tx_pause_frames", pauses_sent},
    {"rx_stat_discard", discards_in},
    {"tx_stat_discard", discards_out},
    {"rx_mtu_err_frames", oversize},
    {"rx_fcs_err_frames", crc_errors},
    {"rx_fec_corrected_blocks", fec_corrected},
    {"rx_fec_uncorrectable_blocks", fec_uncorrectable},
    {"link_down_events", link_flaps},
    {"rx_total_ring_discards", host_drops},
    {"rx_total_discard_pkts", host_drops},  // Its name in older kernels.
    // ice
    {"tx_bytes.nic", bytes_sent},
    {"rx_bytes.nic", bytes_received},
    {"rx_priority_#_xoff.nic", pauses_received},
    {"tx_priority_#_xoff.nic", pauses_sent},
    {"link_xoff_rx.nic", pauses_received},
    {"link_xoff_tx.nic", pauses_sent},
    {"rx_dropped.nic", discards_in},
    {"rx_oversize.nic", oversize},
    {"rx_crc_errors.nic", crc_errors},
    {"rx_dropped", host_drops},
    // Intel under DPDK. Only i40e and ixgbe count by priority.
    {"rx_priority#_xoff_packets", pauses_received},
    {"tx_priority#_xoff_packets", pauses_sent},
    {"rx_xoff_packets", pauses_received},
    {"tx_xoff_packets", pauses_sent},
    {"rx_oversize_errors", oversize},
    {"rx_crc_errors", crc_errors},
    // ionic
    {"octets_tx_ok", bytes_sent},
    {"octets_rx_ok", bytes_received},
    {"rx_pripause_#_1us_count", paused_ns, kNanosPerMicro},
    {"tx_pripause_#_1us_count", pausing_ns, kNanosPerMicro},
    {"rx_pause_1us_count", paused_ns, kNanosPerMicro},
    {"frames_rx_pripause", pfc_frames_received},
    {"frames_tx_pripause", pfc_frames_sent},
    {"frames_rx_dropped", discards_in},
    {"frames_rx_too_long", oversize},
    {"frames_rx_bad_fcs", crc_errors},
    {"hw_rx_dropped", host_drops},
    // Any driver. Names with a colon are ours, for counters that the kernel provides without a
    // name.
    {"dcb:indications#", pauses_received},
    {"dcb:requests#", pauses_sent},
    {"fec:corrected_blocks", fec_corrected},
    {"fec:uncorrectable_blocks", fec_uncorrectable},
    {"tx_bytes", bytes_sent},
    {"rx_bytes", bytes_received},
    {"statistics/tx_bytes", bytes_sent},
    {"statistics/rx_bytes", bytes_received},
    {"tx_good_bytes", bytes_sent},
    {"rx_good_bytes", bytes_received},
    {"rx_missed_errors", host_drops},
});

constexpr auto kRdmaNames = std::to_array<NameEntry>({
    // mlx5, and newer bnxt_re
    {"np_ecn_marked_roce_packets", ecn_received},
    {"np_cnp_sent", cnps_sent},
    {"rp_cnp_handled", cnps_handled},
    {"rp_cnp_ignored", cnps_ignored},
    {"out_of_sequence", gaps, 1, 32},
    {"packet_seq_err", naks, 1, 32},
    {"local_ack_timeout_err", timeouts, 1, 32},
    {"roce_adp_retrans", retries, 1, 32},
    // bnxt_re
    {"rx_ecn_marked_pkts", ecn_received},
    {"np_cnp_pkts", cnps_sent},
    {"tx_cnp_pkts", cnps_sent},
    {"rx_cnp_pkts", cnps_handled},
    {"oos_drop_count", gaps},
    {"seq_err_naks_rcvd", naks},
    {"to_retransmits", timeouts},
    {"rx_roce_discards", discards_in},
    // irdma
    {"RxECNMrkd", ecn_received},
    {"cnpSent", cnps_sent},
    {"cnpHandled", cnps_handled},
    {"cnpIgnored", cnps_ignored},
    // efa
    {"rx_drops", discards_in},
    {"retrans_timeout_events", timeouts},
    {"retrans_pkts", retries},
    // rxe
    {"out_of_seq_request", gaps},
    {"rcvd_seq_err", naks},
    {"completer_retry_err", retries},
    // The standard InfiniBand counters, which most drivers also provide for RoCE
    {"port_xmit_data", bytes_sent, kBytesPerWord},
    {"port_rcv_data", bytes_received, kBytesPerWord},
    {"port_xmit_discards", discards_out},
    {"link_downed", link_flaps},
    {"tx_bytes", bytes_sent},
    {"rx_bytes", bytes_received},
});

struct ExpandedName {
  const NameEntry* entry;
  int priority;
};
using Dictionary = std::map<std::string, ExpandedName, std::less<>>;

Dictionary expand(std::span<const NameEntry> entries) {
  Dictionary dictionary;
  for (const NameEntry& entry : entries) {
    std::string name(entry.pattern);
    const std::size_t mark = name.find('#');
    if (mark == std::string::npos) {
      dictionary[name] = {&entry, kWholePort};
      continue;
    }
    for (int priority = 0; priority < kPriorityCount; ++priority) {
      name[mark] = static_cast<char>('0' + priority);
      dictionary[name] = {&entry, priority};
    }
  }
  return dictionary;
}

const Dictionary& dictionary_of(NameFamily family) {
  static const std::array dictionaries{expand(kPortNames), expand(kRdmaNames)};
  return dictionaries.at(static_cast<std::size_t>(family));
}

}  // namespace

bool is_known_counter(NameFamily family, std::string_view name) {
  return dictionary_of(family).contains(name);
}

std::vector<Reading> to_readings(NameFamily family, const PortId& port,
                                 std::span<const NamedCount> counts) {
  const Dictionary& dictionary = dictionary_of(family);
  // The key sorts the counts by kind, then priority, then position in the table.
  std::map<std::tuple<CounterKind, int, const NameEntry*>, const NamedCount*> found;
  for (const NamedCount& count : counts) {
    if (const auto known = dictionary.find(count.name); known != dictionary.end()) {
      const auto [entry, priority] = known->second;
      found.try_emplace({entry->counter_kind, priority, entry}, &count);
    }
  }
  std::vector<Reading> readings;
  for (const auto& [key, count] : found) {
    const auto [counter_kind, priority, entry] = key;
    if (readings.empty() || readings.back().id.counter_kind != counter_kind ||
        readings.back().id.priority != priority) {
      readings.push_back({.id = {port, counter_kind, priority},
                          .name = count->name,
                          .value = count->value,
                          .scale = entry->scale,
                          .bits = entry->bits});
    } else if (entry->summed) {
      readings.back().name += " + " + count->name;
      readings.back().value += count->value;
    }
  }
  return readings;
}

}  // namespace crosstalk::counters
