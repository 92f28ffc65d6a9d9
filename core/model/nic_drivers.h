#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "core/plan/host.h"

// The table of NIC drivers, with each one's known limits and their sources. The data plane works
// around the limits, the planner and the doctor refuse what would give a wrong figure, and
// docs/reference/support.md is generated from the table.
//
// A driver that is not in the table is assumed to have every limit that it is safe to assume.

namespace crosstalk {

enum class DriverLimit : std::uint8_t {
  corrupts_inline_writes,
  corrupts_chained_empty_writes,
  ignores_flow_label,
  misreads_traffic_class,
  ignores_service_level,
  dpdk_ignores_pfc,
  dpdk_lacks_pfc_counters,
  dpdk_corrupts_large_segments,
};

struct KnownLimit {
  DriverLimit limit{};
  std::string_view versions;
  std::string_view source;
};

// A card that needs a newer rdma-core than the rest of its driver's cards.
struct NewerCard {
  std::string_view name;
  std::string_view pci_device;  // As sysfs gives it.
  std::uint32_t min_rdma_core = 0;
};

struct NicDriver {
  std::string_view name;
  std::string_view nics;
  // The values of Port::driver that belong to this row: kernel drivers and DPDK's drivers.
  std::vector<std::string_view> aliases;
  // The first major version of rdma-core that works, or zero if any does.
  std::uint32_t min_rdma_core = 0;
  std::vector<NewerCard> newer_cards;
  bool dpdk_shares_port = false;  // DPDK can use a port while the kernel's driver keeps it.
  std::vector<KnownLimit> limits;
  // These are Markdown, for the manual.
  std::string_view rdma_support;
  std::string_view dpdk_support;
};

// What a limit means, and what crosstalk does about it. Both are Markdown, for the manual.
struct LimitText {
  std::string_view effect;
  std::string_view response;
};

std::span<const NicDriver> nic_drivers();
// Returns the row for unknown drivers if no other has this alias.
const NicDriver& nic_driver_named(std::string_view alias);
LimitText text_of(DriverLimit limit);

bool has_limit(std::string_view driver, DriverLimit limit);
inline bool has_limit(const Port& port, DriverLimit limit) { return has_limit(port.driver, limit); }

// The first Linux version whose bnxt_re does not have `misreads_traffic_class`.
inline constexpr std::pair<std::int64_t, std::int64_t> kLinuxWithTrafficClassFix{6, 13};

}  // namespace crosstalk
