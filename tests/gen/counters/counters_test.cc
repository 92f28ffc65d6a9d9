#include <gmock/gmock.h>
#include <linux/dcbnl.h>
#include <linux/ethtool_netlink.h>
#include <netinet/in.h>
#include <rapidcheck/gtest.h>

#include <filesystem>
#include <fstream>

#include "analysis/fabric/counter_totals.h"
#include "core/net/netlink.h"
#include "core/util/file_descriptor.h"
#include "gen/counters/driver_names.h"
#include "gen/counters/host_sources.h"
#include "gen/counters/recorder.h"
#include "gen/counters/sampler.h"
#include "gen/counters/switch_metrics.h"
#include "gen/counters/switch_source.h"
#include "gen/host/dcb.h"
#include "gen/host/ethtool.h"

namespace crosstalk::counters {
namespace {

using enum CounterKind;
using testing::HasSubstr;

PortId own_port() { return {false, "h1", "eth0"}; }

struct Name {
  std::string text;
  CounterKind counter_kind;
  int priority = kWholePort;
  std::int64_t scale = 1;
};

struct Vendor {
  std::string driver;
  NameFamily family;
  std::vector<Name> names;
  // Other names that the driver has, which must not be used.
  std::vector<std::string> ignored_names;
  CounterKind missing_kind;
};

void PrintTo(const Vendor& vendor, std::ostream* out) { *out << vendor.driver; }  // NOLINT

std::vector<Vendor> vendors() {
  return {
      {"mlx5_core",
       NameFamily::port,
       {{"rx_prio3_pause", pauses_received, 3},
        {"tx_prio3_pause", pauses_sent, 3},
        {"rx_prio3_pause_duration", paused_ns, 3, 1000},
        {"tx_prio3_pause_duration", pausing_ns, 3, 1000},
        {"rx_global_pause_duration", paused_ns, kWholePort, 1000},
        {"rx_prio0_discards", discards_in, 0},
        {"rx_prio7_bytes", bytes_received, 7},
        {"tx_bytes_phy", bytes_sent},
        {"rx_prio3_marked", ecn_marked, 3},
        {"rx_crc_errors_phy", crc_errors},
        {"link_down_events_phy", link_flaps},
        {"rx_prio0_buf_discard", host_drops, 0},
        {"rx_prio3_cong_discard", host_drops, 3}},
       {"tx_bytes", "rx_prio3_pause_transition", "rx0_bytes"},
       ecn_received},
      {"mlx5_ib",
       NameFamily::rdma,
       {{"np_ecn_marked_roce_packets", ecn_received},
        {"np_cnp_sent", cnps_sent},
        {"rp_cnp_handled", cnps_handled},
        {"rp_cnp_ignored", cnps_ignored},
        {"out_of_sequence", gaps},
        {"packet_seq_err", naks},
        {"local_ack_timeout_err", timeouts},
        {"roce_adp_retrans", retries},
        {"port_xmit_data", bytes_sent, kWholePort, 4}},
       {"lifespan", "roce_adp_retrans_to", "roce_slow_restart_cnps", "duplicate_request"},
       paused_ns},
      {"mlx5_dpdk",
       NameFamily::port,
       {{"rx_phy_crc_errors", crc_errors},
        {"rx_prio3_buf_discard_packets", host_drops, 3},
        {"rx_missed_errors", host_drops},
        {"tx_phy_bytes", bytes_sent}},
       {"tx_good_bytes"},
       pauses_received},
      {"bnxt_en",
       NameFamily::port,
       {{"rx_pfc_ena_frames_pri3", pauses_received, 3},
        {"tx_pfc_ena_frames_pri3", pauses_sent, 3},
        {"pfc_pri3_rx_duration_us", paused_ns, 3, 1000},
        {"pfc_pri3_tx_duration_us", pausing_ns, 3, 1000},
        {"rx_bytes_pri3", bytes_received, 3},
        {"rx_stat_discard", discards_in},
        {"rx_fcs_err_frames", crc_errors},
        {"rx_fec_uncorrectable_blocks", fec_uncorrectable},
        {"rx_fec_corrected_blocks", fec_corrected},
        {"link_down_events", link_flaps},
        {"rx_total_discard_pkts", host_drops},
        {"tx_bytes", bytes_sent}},
       {"[0]: rx_discards", "rx_discard_packets_cos3", "rx_pfc_frames", "rx_ovrsz_frames"},
       ecn_marked},
      {"bnxt_re",
       NameFamily::rdma,
       {{"rx_ecn_marked_pkts", ecn_received},
        {"tx_cnp_pkts", cnps_sent},
        {"rx_cnp_pkts", cnps_handled},
        {"oos_drop_count", gaps},
        {"seq_err_naks_rcvd", naks},
        {"to_retransmits", timeouts}},
       {"rnr_naks_rcvd"},
       cnps_ignored},
      {"bnxt_re_upstream",
       NameFamily::rdma,
       {{"np_cnp_pkts", cnps_sent}, {"rp_cnp_handled", cnps_handled}},
       {},
       cnps_ignored},
      {"ice",
       NameFamily::port,
       {{"rx_priority_3_xoff.nic", pauses_received, 3},
        {"tx_priority_3_xoff.nic", pauses_sent, 3},
        {"link_xoff_rx.nic", pauses_received},
        {"rx_dropped.nic", discards_in},
        {"rx_dropped", host_drops},
        {"rx_crc_errors.nic", crc_errors},
        {"rx_bytes.nic", bytes_received}},
       {"rx_bytes", "rx_priority_3_xon.nic", "dcb:indications3"},
       paused_ns},
      {"ionic",
       NameFamily::port,
       {{"rx_pripause_3_1us_count", paused_ns, 3, 1000},
        {"frames_rx_pripause", pfc_frames_received},
        {"octets_tx_ok", bytes_sent},
        {"frames_rx_bad_fcs", crc_errors}},
       {"tx_bytes_bypass"},
       pauses_received},
      {"irdma",
       NameFamily::rdma,
       {{"RxECNMrkd", ecn_received},
        {"cnpSent", cnps_sent},
        {"cnpHandled", cnps_handled},
        {"cnpIgnored", cnps_ignored}},
       {"ip4InDiscards"},
       gaps},
      {"efa",
       NameFamily::rdma,
       {{"rx_drops", discards_in},
        {"retrans_pkts", retries},
        {"retrans_timeout_events", timeouts},
        {"tx_bytes", bytes_sent}},
       {"retrans_bytes", "send_bytes"},
       ecn_received},
      {"rxe",
       NameFamily::rdma,
       {{"out_of_seq_request", gaps},
        {"rcvd_seq_err", naks},
        {"completer_retry_err", retries},
        {"link_downed", link_flaps}},
       {"duplicate_request", "retry_exceeded_err"},
       cnps_sent},
  };
}

analysis::CounterTotals totals_of(const Recorder& recorder, Nanos phase) {
  analysis::CounterTotals readings;
  readings.add(recorder.traces(), 0s, phase);
  return readings;
}

analysis::CounterDelta delta_of(const analysis::CounterTotals& readings, CounterKind counter_kind,
                                int priority = kWholePort) {
  return readings.find({own_port(), counter_kind, priority})
      .value_or(analysis::CounterDelta{.total = -1});
}

class EveryVendor : public testing::TestWithParam<Vendor> {
 protected:
  // Records one second in which all of the vendor's counters take these values in turn.
  static analysis::CounterTotals record(const std::vector<std::uint64_t>& values) {
    Recorder recorder(100ms, 0ns);
    for (std::size_t step = 0; step < values.size(); ++step) {
      std::vector<NamedCount> counts;
      for (const std::string& other : GetParam().ignored_names) {
        counts.push_back({other, 999 * step});
      }
      for (const Name& name : GetParam().names) {
        counts.push_back({name.text, values[step]});
      }
      recorder.add(Nanos{1s} * step / (values.size() - 1),
                   to_readings(GetParam().family, own_port(), counts));
    }
    return totals_of(recorder, 1s);
  }

  static void expect_each(const analysis::CounterTotals& readings, std::int64_t rise,
                          bool lower_bound) {
    EXPECT_EQ(readings.ids().size(), GetParam().names.size());
    for (const Name& name : GetParam().names) {
      const analysis::CounterDelta delta = delta_of(readings, name.counter_kind, name.priority);
      EXPECT_EQ(std::tuple(delta.name, delta.total, delta.lower_bound),
                std::tuple(name.text, static_cast<double>(rise * name.scale), lower_bound));
    }
  }
};

TEST_P(EveryVendor, NamesMapToCounterKindsAndMissingKindsAreAbsent) {
  const analysis::CounterTotals readings = record({100, 130, 170});
  expect_each(readings, 70, false);
  EXPECT_FALSE(readings.at(own_port(), GetParam().missing_kind));
}

TEST_P(EveryVendor, AResetLeavesALowerBound) { expect_each(record({1000, 1030, 5, 25}), 55, true); }

TEST_P(EveryVendor, AWrapLosesNothing) {
  if (GetParam().driver != "mlx5_ib") {
    expect_each(record({~0ULL - 9, ~0ULL, 20}), 30, false);
    return;
  }
  // mlx5's queue pair counters have 32 bits, but its congestion counters have 64.
  Recorder recorder(100ms, 0ns);
  recorder.add(0s, to_readings(NameFamily::rdma, own_port(), {{{"out_of_sequence", 0xfffffff6}}}));
  recorder.add(1s, to_readings(NameFamily::rdma, own_port(), {{{"out_of_sequence", 20}}}));
  EXPECT_EQ(delta_of(totals_of(recorder, 1s), gaps).total, 30);
  EXPECT_FALSE(delta_of(totals_of(recorder, 1s), gaps).lower_bound);
  // When another counter was clearly reset, the same fall counts as a reset too.
  expect_each(record({0xfffffff6, 0xfffffff6, 20, 20}), 20, true);
}

INSTANTIATE_TEST_SUITE_P(Counters, EveryVendor, testing::ValuesIn(vendors()));

// Records a port that sends 1 GB/s, is paused for `share` of the time, and drops nothing. It is
// read every 100 ms, and updates every `refresh`.
Recorder record_slow_source(Nanos refresh, Nanos first_update, Nanos phase, double share = 0.25) {
  Recorder recorder(100ms, std::nullopt);
  for (Nanos at = -1s; at <= phase + refresh + 200ms && at <= phase + 3s; at += 100ms) {
    const Nanos updated = at + 1h - (at + 1h - first_update) % refresh;
    const auto nanos = static_cast<std::uint64_t>(updated.count());
    const auto micros = static_cast<std::uint64_t>(share * static_cast<double>(nanos) / 1000);
    recorder.add(
        at,
        to_readings(
            NameFamily::port, own_port(),
            {{{"tx_bytes", nanos}, {"pfc_pri3_rx_duration_us", micros}, {"rx_stat_discard", 7}}}));
  }
  return recorder;
}

RC_GTEST_PROP(Recorder, ASlowSourcesRateIsMeasuredBetweenItsUpdates, ()) {
  const Nanos refresh = *rc::gen::inRange(1, 21) * 100ms;
  const Recorder recorder = record_slow_source(refresh, *rc::gen::inRange(0, 2000) * 1ms, 10s);
  RC_ASSERT(std::abs(delta_of(totals_of(recorder, 10s), paused_ns, 3).share() - 0.25) < 1e-3);
  RC_ASSERT(delta_of(totals_of(recorder, 10s), discards_in).total == 0);
  RC_ASSERT(!recorder.sustained_pause({0.26, 2s}));
  RC_ASSERT(recorder.sustained_pause({0.24, 2s}).has_value());
}

TEST(Recorder, ACounterSlowerThanAPhaseIsNotAssignedToOne) {
  for (const Nanos refresh : {1s, 30s}) {
    const analysis::CounterTotals readings =
        totals_of(record_slow_source(refresh, 300ms, 800ms), 800ms);
    EXPECT_TRUE(readings.ids().empty());
    EXPECT_THAT(readings.doubts().at(own_port()),
                HasSubstr(refresh == 1s ? "every 1.00 s" : "too seldom"));
  }
}

TEST(Recorder, FastPortCountersDoNotValidateSlowQueueCounters) {
  Recorder recorder(100ms, std::nullopt);
  for (std::uint64_t step = 0; step <= 20; ++step) {
    recorder.add(100ms * step, to_readings(NameFamily::port, own_port(),
                                           {{{"tx_bytes", step}, {"tx_bytes_pri3", step / 15}}}));
  }
  EXPECT_THAT(totals_of(recorder, 2s).ids(),
              testing::ElementsAre(CounterId{own_port(), bytes_sent}));
}

TEST(Recorder, AFrozenSourceIsNotReportedAsZero) {
  Recorder recorder = record_slow_source(100ms, 0ms, 2s);
  ASSERT_FALSE(totals_of(recorder, 2s).ids().empty());
  recorder.begin_phase();
  for (std::uint64_t step = 0; step <= 20; ++step) {
    recorder.add(100ms * step,
                 to_readings(NameFamily::port, own_port(),
                             {{{"tx_bytes", std::min(step, 3UL)}, {"rx_prio3_pause", 0}}}));
  }
  EXPECT_TRUE(totals_of(recorder, 2s).ids().empty());
}

TEST(Recorder, ACounterThatVanishesIsAbsentAndNotZero) {
  Recorder recorder(100ms, 0ns);
  for (std::uint64_t step = 0; step <= 10; ++step) {
    const std::vector<NamedCount> counts{{"rx_prio3_pause", 40}};
    recorder.add(100ms * step, to_readings(NameFamily::port, own_port(),
                                           std::span{counts}.first(step < 3 ? 1 : 0)));
  }
  EXPECT_FALSE(totals_of(recorder, 1s).at(own_port(), pauses_received));
}

TEST(Names, AHostsDifferentDropsAreAddedAndItsRingsCounterWrapsAt32Bits) {
  const auto readings = to_readings(NameFamily::port, own_port(),
                                    {{{"rx_prio3_cong_discard", 7},
                                      {"rx_prio3_buf_discard", 5},
                                      {"rx_prio3_discards", 100},
                                      {"rx_out_of_buffer", 40}}});
  ASSERT_EQ(readings.size(), 3U);
  EXPECT_EQ(std::pair(readings[0].id, readings[0].value),
            std::pair(CounterId{own_port(), discards_in, 3}, 100UL));
  EXPECT_EQ(std::tuple(readings[1].id, readings[1].value, readings[1].bits),
            std::tuple(CounterId{own_port(), host_drops}, 40UL, 32));
  EXPECT_EQ(std::pair(readings[2].id, readings[2].value),
            std::pair(CounterId{own_port(), host_drops, 3}, 12UL));
}

TEST(Sampler, NeitherAbandoningNorDestroyingItWaitsForASwitchThatHangs) {
  // The listener accepts connections into its backlog, and never responds.
  const FileDescriptor listener{::socket(AF_INET, SOCK_STREAM, 0)};
  if (listener.get() < 0) {
    FAIL() << "no socket";
  }
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  ASSERT_EQ(::bind(listener.get(), reinterpret_cast<sockaddr*>(&address), size), 0);
  ASSERT_EQ(::listen(listener.get(), 8), 0);
  ASSERT_EQ(::getsockname(listener.get(), reinterpret_cast<sockaddr*>(&address), &size), 0);
  const SwitchPlan plan{
      .request_url = Secret(fmt::format("http://127.0.0.1:{}/", ntohs(address.sin_port))),
      .timeout = 60s};
  const Time began = Clock::now();
  for (const bool abandons : {true, false}) {
    Sampler sampler({switch_source(plan)}, 100ms, std::nullopt, std::nullopt);
    sampler.start(began);
    std::this_thread::sleep_for(50ms);
    EXPECT_FALSE(sampler.has_ended());
    if (abandons) {
      sampler.abandon();
      EXPECT_THAT(sampler.finish().warnings, testing::IsEmpty());
    }
  }
  EXPECT_LT(Clock::now() - began, 10s);
}

TEST(HostSources, AnRdmaPortsFilesAreReadAgainEachTime) {
  const std::string folder = testing::TempDir() + "rdma-port-" + std::to_string(::getpid());
  std::filesystem::create_directories(folder + "/hw_counters");
  const auto write = [&](const char* name, const char* text) {
    std::ofstream(folder + "/hw_counters/" + name) << text;
  };
  write("lifespan", "12\n");
  write("np_cnp_sent", "18446744073709551615\n");
  write("cnpHandled", "N/A (no PMA)\n");
  const Source source = rdma_source(own_port(), folder);
  EXPECT_EQ(source.refresh, 12ms);
  ASSERT_EQ(source.read({}).size(), 1U);
  EXPECT_EQ(source.read({})[0].value, ~0ULL);
  write("np_cnp_sent", "4\n");
  EXPECT_EQ(source.read({}).at(0).value, 4U);
  std::filesystem::remove_all(folder);
}

// Netlink attributes, as the kernel lays them out.
using Bytes = std::vector<std::byte>;

Bytes attribute(int type, std::span<const std::byte> payload) {
  const nlattr header{static_cast<std::uint16_t>(sizeof(nlattr) + payload.size()),
                      static_cast<std::uint16_t>(type)};
  Bytes bytes(NLA_ALIGN(header.nla_len));
  std::memcpy(bytes.data(), &header, sizeof header);
  std::ranges::copy(payload, bytes.begin() + sizeof header);
  return bytes;
}

Bytes attribute_of(int type, const auto& value) {
  return attribute(type, std::as_bytes(std::span{&value, 1}));
}

Bytes nest(int type, std::initializer_list<Bytes> parts) {
  Bytes all;
  for (const Bytes& part : parts) {
    all.insert(all.end(), part.begin(), part.end());
  }
  return attribute(type, all);
}

TEST(Netlink, DcbGivesPfcTheDscpMapAndPausesOnceThereAreAny) {
  ieee_pfc pfc{.pfc_en = 1 << 3};
  const auto parse = [&] {
    return host::parse_dcb(nest(DCB_ATTR_IEEE,
                                {attribute_of(DCB_ATTR_IEEE_ETS, ieee_ets{}),
                                 attribute_of(DCB_ATTR_IEEE_PFC, pfc),
                                 nest(DCB_ATTR_IEEE_APP_TABLE,
                                      {attribute_of(DCB_ATTR_IEEE_APP,
                                                    dcb_app{IEEE_8021QAZ_APP_SEL_DGRAM, 5, 8}),
                                       attribute_of(DCB_ATTR_IEEE_APP,
                                                    dcb_app{IEEE_8021QAZ_APP_SEL_DSCP, 3, 26})})}))
        .value_or(host::Dcb{});
  };
  EXPECT_EQ(parse().qos, (Qos{8, std::string(26, '-') + "3" + std::string(37, '-')}));
  EXPECT_TRUE(parse().pauses.empty());
  pfc.indications[3] = 17;
  const auto readings = to_readings(NameFamily::port, own_port(), parse().pauses);
  const auto counted = std::ranges::find(readings, 17, &Reading::value);
  ASSERT_NE(counted, readings.end());
  EXPECT_EQ(counted->id, (CounterId{own_port(), pauses_received, 3}));
  EXPECT_FALSE(host::read_dcb("lo"));
}

TEST(Netlink, FecGivesTotalsAndLeavesOutWhatTheDriverLacks) {
  const auto counts = host::parse_fec_counts(
      nest(ETHTOOL_A_FEC_STATS | NLA_F_NESTED,
           {attribute(ETHTOOL_A_FEC_STAT_CORRECTED, {}),
            attribute_of(ETHTOOL_A_FEC_STAT_UNCORR, std::array<std::uint64_t, 3>{9, 4, 5})}));
  const auto readings = to_readings(NameFamily::port, own_port(), counts);
  ASSERT_EQ(readings.size(), 1U);
  EXPECT_EQ(std::pair(readings[0].id.counter_kind, readings[0].value),
            std::pair(fec_uncorrectable, 9UL));
  EXPECT_TRUE(host::read_fec_counts("lo").empty());
}

}  // namespace
}  // namespace crosstalk::counters
