#include "core/model/nic_drivers.h"

#include <algorithm>

namespace crosstalk {
namespace {

using enum DriverLimit;

NicDriver mlx5_driver() {
  return {.name = "mlx5",
          .nics = "NVIDIA ConnectX and BlueField",
          .aliases = {"mlx5_core", "mlx5_core.sf", "mlx5_pci", "mlx5_auxiliary"},
          .dpdk_shares_port = true,
          .rdma_support = "Read from the source",
          .dpdk_support = "Read from the source. It shares the port with the kernel"};
}

NicDriver bnxt_driver() {
  return {.name = "bnxt",
          .nics = "Broadcom Thor and Thor2",
          .aliases = {"bnxt_en", "bnxt_re", "net_bnxt"},
          .newer_cards = {{"Thor2", "0x1760", 52}},
          .limits = {{corrupts_inline_writes, "rdma-core 47.0 to 56.0",
                      "rdma-core, `bnxt_re_copy_data_to_pb`; fixed by 9558f227b"},
                     {corrupts_chained_empty_writes, "rdma-core 47 to 49",
                      "rdma-core, `bnxt_re_post_send`; fixed by 68f59cd6b"},
                     {ignores_flow_label, "All", "Linux, `bnxt_re_modify_qp`"},
                     {misreads_traffic_class, "Linux before 6.13",
                      "Linux, `bnxt_re_modify_qp`; fixed by \"Support different traffic class\""},
                     {dpdk_ignores_pfc, "DPDK 22.11 to 24.11", "DPDK, `bnxt_find_lossy_profile`"}},
          .rdma_support = "Read from the source",
          .dpdk_support = "Read from the source. It needs a port or a virtual function of its own"};
}

NicDriver ice_driver() {
  return {.name = "ice and irdma",
          .nics = "Intel E810 and E830",
          .aliases = {"ice", "irdma", "iavf", "net_ice", "net_iavf"},
          .min_rdma_core = 36,
          .limits = {{ignores_service_level, "All", "Linux, `irdma_modify_qp_roce`"},
                     {dpdk_ignores_pfc, "DPDK 22.11 to 24.11",
                      "Linux, `ice_select_queue`; DPDK, `iavf_dev_tx_queue_setup`"},
                     {dpdk_lacks_pfc_counters, "DPDK 22.11 to 24.11", "DPDK, `ice_ethdev.c`"}},
          .rdma_support = "Read from the source. RoCE mode only, not iWARP",
          .dpdk_support =
              "Read from the source. It needs a port or a virtual function of its own, and a port "
              "needs the DDP package"};
}

NicDriver ionic_driver() {
  return {
      .name = "ionic",
      .nics = "AMD Pollara",
      .aliases = {"ionic", "ionic_rdma", "net_ionic", "net_ionic_pci"},
      .min_rdma_core = 61,
      .limits = {{dpdk_ignores_pfc, "All", "Assumed"}, {dpdk_lacks_pfc_counters, "All", "Assumed"}},
      .rdma_support =
          "Read from the source. A completion queue has at most 65,435 entries, which allows "
          "about 5,000 queue pairs for each thread",
      .dpdk_support = "Unsupported, although it may work"};
}

NicDriver rxe_driver() {
  return {.name = "rxe",
          .nics = "Soft-RoCE, and packet sockets on any interface",
          .aliases = {"rxe", "net_af_packet"},
          .rdma_support = "Tested in emulation",
          .dpdk_support = "Tested in emulation"};
}

NicDriver unknown_driver() {
  NicDriver driver{.name = "any other",
                   .nics = "Other NICs",
                   .rdma_support = "Unsupported, although it may work. EFA and iWARP do not",
                   .dpdk_support =
                       "virtio and e1000e are tested in emulation. Others are "
                       "unsupported, although they may work"};
  for (const DriverLimit limit : {corrupts_inline_writes, corrupts_chained_empty_writes,
                                  ignores_flow_label, dpdk_ignores_pfc, dpdk_lacks_pfc_counters}) {
    driver.limits.push_back({limit, "All", "Assumed"});
  }
  return driver;
}

NicDriver vmxnet3_driver() {
  return {.name = "vmxnet3",
          .nics = "VMware's virtual NIC",
          .aliases = {"net_vmxnet3"},
          .limits = {{dpdk_ignores_pfc, "All", "Assumed"},
                     {dpdk_lacks_pfc_counters, "All", "Assumed"},
                     {dpdk_corrupts_large_segments, "DPDK 22.11", "DPDK, `vmxnet3_xmit_pkts`"}},
          .rdma_support = "Unsupported",
          .dpdk_support = "Tested in emulation"};
}

}  // namespace

std::span<const NicDriver> nic_drivers() {
  static const std::vector<NicDriver> drivers{mlx5_driver(),   bnxt_driver(), ice_driver(),
                                              ionic_driver(),  rxe_driver(),  vmxnet3_driver(),
                                              unknown_driver()};
  return drivers;
}

const NicDriver& nic_driver_named(std::string_view alias) {
  for (const NicDriver& driver : nic_drivers()) {
    if (std::ranges::count(driver.aliases, alias) > 0) {
      return driver;
    }
  }
  return nic_drivers().back();
}

bool has_limit(std::string_view driver, DriverLimit limit) {
  return std::ranges::count(nic_driver_named(driver).limits, limit, &KnownLimit::limit) > 0;
}

LimitText text_of(DriverLimit limit) {
  switch (limit) {
    case corrupts_inline_writes:
      return {"An inline write may be corrupted", "Credits are not sent inline"};
    case corrupts_chained_empty_writes:
      return {"An empty write gets the length of the write that is posted before it",
              "An empty write is posted first in its chain"};
    case ignores_flow_label:
      return {"The NIC chooses RoCE's UDP source port itself",
              "Flows are not traced, and `balance = \"ethereal\"` is refused. `accept` tests "
              "uplinks without steering"};
    case misreads_traffic_class:
      return {"RoCE's data may get another DSCP than the one that was asked for",
              "A run warns, and compares its bytes with the counters of each priority"};
    case ignores_service_level:
      return {"`service_level` and `qp_timeout` have no effect",
              "A run warns if either differs from its default"};
    case dpdk_ignores_pfc:
      return {"A DPDK queue is not stopped by PFC",
              "A DPDK shuffle with a lossless DSCP is refused"};
    case dpdk_lacks_pfc_counters:
      return {"DPDK counts link pause, but not PFC", "The port's pause counts are left out"};
    case dpdk_corrupts_large_segments:
      return {"A buffer of 16 KiB or more corrupts its descriptor, and stops the transmit queue",
              "TSO is not used"};
  }
  return {};
}

}  // namespace crosstalk
