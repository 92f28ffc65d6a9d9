// libFuzzer targets for crosstalk's own parsers. $PARSER selects one, and its seed inputs are
// written to the folder $CORPUS. A parser may reject its input by throwing an Error, but must not
// crash or throw anything else.

#include <cmath>
#include <cstdlib>
#include <fstream>
#include <functional>
#include <map>

#include "analysis/format/utf8.h"
#include "analysis/metrics/checks.h"
#include "core/util/error.h"
#include "core/util/text.h"
#include "etl/tcp/wire.h"
#include "gen/counters/exposition.h"
#include "gen/counters/switch_metrics.h"
#include "gen/import/formats.h"
#include "gen/import/scenario_text.h"
#include "gen/protocol/codec.h"
#include "gen/scenario/host_files/host_file.h"

namespace {

using namespace crosstalk;
using Seeds = std::vector<std::string>;

constexpr etl::tcp::Ipv4 kOwnAddress = 0xc6120101;

void require(bool condition) {
  if (!condition) {
    std::abort();
  }
}

void allow_error(const std::function<void()>& parse) {
  try {
    parse();
  } catch (const Error& error) {
    require(!std::string_view(error.what()).empty());
  }
}

Plan small_plan() {
  const std::vector<Rank> ranks{{0}, {1}};
  return {.hosts = {{"h1"}, {"h2"}},
          .workloads = {{.name = "ring",
                         .spec = CollectiveSpec{.size = kMiB, .placement = Placement::rail},
                         .ranks = ranks,
                         .every_nic = true},
                        {.name = "etl", .spec = ShuffleSpec{.burst = kMiB}, .ranks = ranks}}};
}

Seeds packet_seeds() {
  using namespace etl::tcp;
  Seeds seeds;
  for (const Vlan vlan : {kUntagged, Vlan{10}}) {
    std::string frame(2 * kWrittenBytes, '\0');
    const auto bytes = std::as_writable_bytes(std::span{frame});
    seeds.push_back(frame.substr(0, write_frame(bytes, ArpPacket{.to = kOwnAddress}, vlan)));
    const std::size_t size =
        write_frame(bytes, PacketAddresses{.to = kOwnAddress, .vlan = vlan}, {}).size;
    seeds.push_back(frame.substr(0, size));
    seeds.push_back(seeds.back() + seeds.back());
  }
  return seeds;
}

void parse_packets(std::string_view input) {
  using namespace etl::tcp;
  const auto bytes = std::as_bytes(std::span{input});
  for (const Checksums checksums :
       {Checksums::unchecked, Checksums::good, Checksums::maybe_unfinished}) {
    for (const Vlan vlan : {kUntagged, Vlan{10}}) {
      parse_frame({bytes, checksums}, kOwnAddress, vlan);
      parse_frame({bytes, checksums, 1000}, kOwnAddress, vlan);
      // Each half has its own allocation, so that the sanitizer catches a read past the end of
      // either.
      const std::vector first(bytes.begin(), bytes.begin() + std::ssize(bytes) / 2);
      const std::vector second(bytes.begin() + std::ssize(bytes) / 2, bytes.end());
      const std::array frames{Frame{first, checksums}, Frame{second, checksums}};
      Packet packet = parse_frame(frames[0], kOwnAddress, vlan);
      if (auto* tcp = std::get_if<TcpPacket>(&packet)) {
        require(merge_following(frames, tcp->segment) < frames.size());
      }
    }
  }
  dscp_in_header({reinterpret_cast<const std::uint8_t*>(input.data()), input.size()});
}

Seeds message_seeds() {
  using namespace protocol;
  Seeds seeds;
  for (const Message& message : std::vector<Message>{
           SetPlan{small_plan()}, SetPeers{{{0, 1, {Endpoint{1, 2}}}}}, Failure{{"why", "how"}},
           ReorderRanks{0, {1, 0}}, Results{{{.samples = {{1, 2ms, 3ms}}}}},
           TraceRoutes{{{.address = "::1"}}}}) {
    const std::vector<std::uint8_t> bytes = encode(message);
    seeds.emplace_back(bytes.begin(), bytes.end());
  }
  return seeds;
}

void parse_message(std::string_view input) {
  const auto encoded = protocol::encode(
      protocol::decode({reinterpret_cast<const std::uint8_t*>(input.data()), input.size()}));
  require(protocol::encode(protocol::decode(encoded)) == encoded);
}

void parse_units(std::string_view input) {
  allow_error([&] { format_size(parse_size(input)); });
  allow_error([&] { require(parse_duration(input) >= 0ns); });
  allow_error([&] { require(std::isnormal(parse_rate(input).per_second)); });
  allow_error([&] { require(parse_share(input) <= 1); });
  allow_error([&] { require(parse_factor(input) >= 1); });
  allow_error([&] { require(parse_number(input) > 0); });
  require(parse_dscp(input) < 64);
}

void parse_hosts(std::string_view input) {
  allow_error([&] { scenario::split_address(input); });
  require(scenario::make_host_list(scenario::parse_host_file(input, "file")).hosts.size() <=
          scenario::kMaxHosts);
}

void parse_check(std::string_view input) {
  static const Plan plan = small_plan();
  require(std::isfinite(analysis::parse_check(input, plan).limit));
}

void parse_metrics(std::string_view input) {
  static const SwitchPlan plan{.name = "leaf", .metrics = counters::default_switch_metrics()};
  SwitchPlan mapped = plan;
  allow_error([&] {
    mapped.metrics.push_back(
        counters::parse_switch_metric("paused_us", split(input, '\n').front()));
  });
  counters::ExpositionReader(mapped).read(input);
}

// Takes a record of any format as far as the text of its scenario.
void import_record(std::string_view input) {
  records::InputFile file("record", [&] { return std::exchange(input, {}); });
  records::RecordBuilder builder;
  builder.add(file, true);
  records::Record record = builder.finish({}, {});
  const std::string scenario = records::scenario_for(record, {}, std::nullopt);
  require(scenario == analysis::valid_utf8(scenario));
  for (const std::string_view line : split(scenario, '\n')) {
    require(line == printable(line));
  }
}

Seeds nccl_seeds() {
  const std::string call =
      "h1:7:8 [0] NCCL INFO AllGather: opCount 1 sendbuff 0x1 recvbuff (nil) count 64 datatype 7 "
      "op 0 root 0 comm 0xa [nranks=4] stream 0x2\n";
  return {
      "h1:7:8 [0] NCCL INFO comm 0xa rank 0 nRanks 4 nNodes 2 localRanks 2\n"
      "h1:7:8 [0] NCCL INFO comm 0xa rank 0 nranks 4 commId 0x5 - Init COMPLETE\n" +
          call +
          "h1:7:8 [0] NCCL INFO AllGather: 256 Bytes -> Algo RING proto LL\n[12:00:01.250000] " +
          call,
      "h1:7:8 [0] NCCL INFO Send: opCount 1 sendbuff 0x1 recvbuff 0x1 count 9 datatype 0 op 0 root "
      "1 comm 0xb [nranks=2]\n"
      "h1:7:8 [0] NCCL INFO comm 0xc rank 1 nranks 2 parent 0xb splitCount 1 color 3 key 1 - Init "
      "COMPLETE\n"};
}

Seeds spark_seeds() {
  const auto task = [](int stage, int host) {
    return fmt::format(
        R"({{"Event":"SparkListenerTaskEnd","Stage ID":{0},"Task Info":{{"Host":"h{1}","Executor ID":"{1}",)"
        R"("Launch Time":{0}000,"Finish Time":{0}900}},"Task Metrics":{{"Shuffle Read Metrics":{{"Remote Bytes Read":900000}},)"
        R"("Shuffle Write Metrics":{{"Shuffle Bytes Written":7}}}}}})"
        "\n",
        stage, host);
  };
  return {
      R"({"Event":"SparkListenerExecutorAdded","Executor ID":"1","Executor Info":{"Total Cores":2}})"
      "\n" +
      task(1, 1) + task(2, 1) + task(2, 2)};
}

Seeds other_record_seeds() {
  using namespace std::string_literals;
  return {
      R"({"distributedInfo":{"world_size":4},"traceEvents":[{"cat":"kernel","name":"nccl","ts":5,"dur":2,)"
      R"("args":{"Collective name":"allreduce","In msg nelems":9,"dtype":"Float","Group size":2,"Process Group Ranks":"[0, 2]"}},)"
      R"({"cat":"user_annotation","name":"ProfilerStep#1","ts":1,"dur":9}]})",
      R"({"header":{"id":"a","rank":0,"n_ranks":4,"nnodes":2},"coll_perf":{"coll":"AllGather","coll_msg_size_bytes":64}})"
      "\n",
      "\x03\x0a\x01v\x14\x12\x01n\x18\x07\x52\x0d\x0a\x09"
      "comm_size\x48\x40"s};
}

struct Parser {
  void (*parse)(std::string_view);
  Seeds seeds;
};

Parser chosen_parser() {
  const std::map<std::string, Parser> parsers{
      {"packets", {parse_packets, packet_seeds()}},
      {"messages", {parse_message, message_seeds()}},
      {"nccl", {import_record, nccl_seeds()}},
      {"spark", {import_record, spark_seeds()}},
      {"records", {import_record, other_record_seeds()}},
      {"units",
       {parse_units,
        {"1.5 GiB", "100 Gbps", "12.5GB/s", "20us", "50%", "4x", "7B", "AF31", "1e9"}}},
      {"hosts",
       {parse_hosts,
        {"gpu[01-04,7]/mlx5_[0-1] slots=8 # a\n", "a[1-2]=192.0.2.[1-2]:7471, b=[::1]:7500"}}},
      {"checks",
       {parse_check,
        {"ring.slowdown.p99.value <= 1.15", "etl.alone.overloaded == false",
         "ring.rails.3.alone.count>0"}}},
      {"metrics",
       {parse_metrics,
        {"# TYPE a counter\nswitch_bytes_sent_total{port=\"p\\\"1\",priority=\"3\"} 1e3 17\n# "
         "EOF\n",
         "pfc{priority}_us{dir=\"rx\"}\npfc3_us{port=\"p\",dir=\"rx\"} "
         "12\nswitch_queue_bytes{port=\"p\"} NaN\n"}}}};
  const char* name = std::getenv("PARSER");
  return parsers.at(name != nullptr ? name : "");
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names.
extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*arguments*/) {
  if (const char* corpus = std::getenv("CORPUS")) {
    for (std::size_t number = 0; const std::string& seed : chosen_parser().seeds) {
      std::ofstream(fmt::format("{}/seed-{}", corpus, number++)) << seed;
    }
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const auto parse = chosen_parser().parse;
  allow_error([&] { parse({reinterpret_cast<const char*>(data), size}); });
  return 0;
}
// NOLINTEND(readability-identifier-naming)
