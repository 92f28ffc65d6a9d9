#include <fmt/core.h>
#include <gtest/gtest.h>

#include "core/model/nic_drivers.h"
#include "gen/scenario/switch_presets.h"
#include "support/generated_file.h"

// Generates the manual's page of supported hardware from the table of drivers.

namespace crosstalk {
namespace {

constexpr std::string_view kSupportIntroduction = R"(# Supported NICs and switches

`scripts/update-docs` generates this page from `core/model/nic_drivers.cc`.

**crosstalk has not run on any real RDMA NIC or switch.** Each entry is one of these:

- **Tested in emulation:** the real driver runs in [the lab](lab.md).
- **Read from the source:** crosstalk's code was compared with the driver's or the exporter's source or manual. Tests
  run it against a model of what was read.
- **Unsupported.**

A NIC without a minimum version needs Debian 12's Linux 6.1, rdma-core 44 and DPDK 22.11, or later ones. For an exporter
without one, only its current source was read.

| Hardware | Driver or [preset](switches.md#presets) | Minimum version | RDMA, or counters | DPDK |
|---|---|---|---|---|
)";

constexpr std::string_view kSwitchRows =
    R"(| SONiC | `sonic` |  | Read from the source. No PFC counters | |
| SONiC | `sonic-gnmic` |  | Read from the source | |
| Arista EOS, Cisco NX-OS | `openconfig` |  | Read from the OpenConfig models. No PFC counters | |
| Cumulus Linux | `cumulus` | Cumulus Linux 5.11 | Read from the manual. No paused times | |
| Junos | `junos` |  | Read from the source. No PFC counters | |
| Any switch with SNMP | `snmp` | snmp_exporter 0.23 | Read from the MIBs | |

Bonds, macvlan interfaces, Socket Direct, InfiniBand partitions and routed InfiniBand subnets are described in
[Hosts and NICs](hosts.md). GPU memory is not used.

## Known limits of drivers

crosstalk applies each response to every version of the driver.

| Driver | Limit | Versions | Source | What crosstalk does |
|---|---|---|---|---|
)";

std::string minimum_version_of(const NicDriver& driver) {
  std::string text =
      driver.min_rdma_core > 0 ? fmt::format("rdma-core {}", driver.min_rdma_core) : "";
  for (const NewerCard& card : driver.newer_cards) {
    text += fmt::format("{}rdma-core {} for {}", text.empty() ? "" : "; ", card.min_rdma_core,
                        card.name);
  }
  return text;
}

TEST(Reference, SupportedHardware) {
  std::string page(kSupportIntroduction);
  std::string limits;
  for (const NicDriver& driver : nic_drivers()) {
    page += fmt::format("| {} | {} | {} | {} | {} |\n", driver.nics, driver.name,
                        minimum_version_of(driver), driver.rdma_support, driver.dpdk_support);
    for (const auto& [limit, versions, source] : driver.limits) {
      limits += fmt::format("| {} | {} | {} | {} | {} |\n", driver.name, text_of(limit).effect,
                            versions, source, text_of(limit).response);
    }
  }
  for (const embedded::File& preset : embedded::switch_presets()) {
    EXPECT_NE(kSwitchRows.find(fmt::format("`{}`", preset.name)), std::string_view::npos);
  }
  test::expect_file_is_current("docs/reference/support.md",
                               fmt::format("{}{}{}", page, kSwitchRows, limits));
}

}  // namespace
}  // namespace crosstalk
