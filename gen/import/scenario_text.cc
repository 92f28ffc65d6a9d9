#include "gen/import/scenario_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "analysis/format/text_format.h"
#include "analysis/format/utf8.h"
#include "core/util/text.h"
#include "gen/import/replay.h"
#include "gen/import/report.h"

namespace crosstalk::records {
namespace {

constexpr std::size_t kMaxListedHosts = 64;

std::string comment(const std::string& text) {
  std::string lines;
  const std::string wrapped = analysis::paragraph(analysis::valid_utf8(text), 0);
  for (const std::string_view line : split(wrapped, '\n')) {
    lines += line.empty() ? "" : fmt::format("# {}\n", line);
  }
  return lines;
}

bool is_plain_host_name(const std::string& name) {
  const auto is_plain = [](unsigned char letter) {
    return (letter < 0x80 && std::isalnum(letter) != 0) || letter == '.' || letter == '-';
  };
  return !name.empty() && name.front() != '-' && name.front() != '.' &&
         std::ranges::all_of(name, is_plain);
}

// The recorded names are used only if they are all known, few, and safe to write.
TestbedHosts default_hosts(const std::vector<std::string>& recorded, std::size_t count,
                           Record& record) {
  count = std::max<std::size_t>(count, 2);
  if (recorded.size() == count && count <= kMaxListedHosts &&
      std::ranges::all_of(recorded, is_plain_host_name) && record.damaged == 0) {
    record.assumptions.emplace_back(
        "`hosts` has the recorded job's own hosts. Replace them with the testbed's, or give "
        "--hosts.");
    return {join(recorded, ","), recorded};
  }
  record.assumptions.emplace_back(
      "`hosts` is a placeholder. Replace it with the testbed's hosts, or give --hosts.");
  TestbedHosts hosts;
  constexpr std::size_t kMaxPlaceholders = 1024;
  count = std::min(count, kMaxPlaceholders);
  const std::size_t digits = std::max<std::size_t>(std::to_string(count).size(), 2);
  while (hosts.names.size() < count) {
    hosts.names.push_back(fmt::format("host{:0{}}", hosts.names.size() + 1, digits));
  }
  hosts.list = fmt::format("host[{:0{}}-{:0{}}]", 1, digits, count, digits);
  return hosts;
}

// Keeps the exact number of bytes.
std::string size_value(Bytes size) {
  for (const auto& [unit, name] : {std::pair{kGiB, "GiB"}, {kMiB, "MiB"}, {kKiB, "KiB"}}) {
    if (size % unit == 0) {
      return fmt::format(R"("{}{}")", size / unit, name);
    }
  }
  return std::to_string(size);
}

std::string time_value(Nanos time) {
  if (time % 1s == 0ns) {
    return fmt::format(R"("{}s")", time / 1s);
  }
  return time % 1ms == 0ns || time > 100ms ? fmt::format(R"("{}ms")", time / 1ms)
                                           : fmt::format(R"("{}us")", time / 1us);
}

std::string operation_entry(const ListedOperation& operation, std::uint32_t gpus) {
  std::vector<std::string> keys;
  const auto add = [&](bool is_needed, std::string_view key, const auto& value) {
    if (is_needed) {
      keys.push_back(fmt::format("{} = {}", key, value));
    }
  };
  const auto quoted = [](std::string_view name) { return fmt::format(R"("{}")", name); };
  add(operation.compute >= 1us || !operation.op, "compute", time_value(operation.compute));
  if (const auto op = operation.op) {
    add(true, "op", quoted(name_of(*op)));
    add(true, "size", size_value(operation.size));
    add(operation.repeat > 1, "repeat", operation.repeat);
    add(operation.groups.span() != gpus, "ranks", operation.groups.size);
    add(operation.groups.stride > 1, "stride", operation.groups.stride);
    add(operation.overlap, "overlap", true);
    add(operation.traffic != TrafficKind::data, "traffic", quoted(name_of(operation.traffic)));
    add(operation.algorithm.has_value(), "algorithm", quoted(operation.algorithm.value_or("")));
    add(operation.protocol.has_value(), "protocol",
        quoted(name_of(operation.protocol.value_or(Protocol::simple))));
  }
  return fmt::format("  {{ {} }},\n", join(keys, ", "));
}

std::string job_table(const Job& job) {
  std::string entries;
  for (const ListedOperation& operation : job.operations) {
    entries += operation_entry(operation, job.full.dp);
  }
  return fmt::format(R"(
[[job]]
name = "training"
dscp = 26            # Use the DSCP of your RoCE class.
gpus = {}
gpus_per_host = {}
scale_down = true    # On a smaller testbed the groups shrink, and each operation keeps its size.
# One step. Each entry computes, and then runs its operation.
operations = [
{}]
)",
                     job.full.dp, job.full.gpus_per_host, entries);
}

std::string weights_value(std::vector<double> weights) {
  std::ranges::replace_if(weights, [](double weight) { return weight < 0.005; }, 0);
  return fmt::format("[{:.3g}]", fmt::join(weights, ", "));
}

std::string shuffle_table(const SparkRecord& spark, const SparkReplay& replay,
                          const TestbedHosts& hosts) {
  std::string entries;
  for (std::size_t index = 0; const Stage& stage : replay.stages) {
    entries += fmt::format(
        "  {{ start = {}, duration = {}, size = {}, bursts = {}, reads = {}, writes = {} }},  # "
        "Stage {}\n",
        time_value(stage.start), time_value(stage.duration),
        size_value(stage.size - stage.size % (stage.size < 256 * kMiB ? kKiB : kMiB)), stage.bursts,
        weights_value(stage.reads), weights_value(stage.writes), replay.stage_ids[index++]);
  }
  std::vector<std::string> pairs;
  for (std::size_t host = 0; host < std::min(replay.hosts.size(), hosts.names.size()); ++host) {
    pairs.push_back(replay.hosts[host] +
                    (replay.hosts[host] == hosts.names[host] ? "" : " as " + hosts.names[host]));
  }
  const std::uint32_t executors = std::clamp(spark.executors_per_host, 1U, 4U);
  return fmt::format(
      R"(
[[shuffle]]
name = "etl"
dscp = 0             # Use the DSCP that Spark's traffic has.
engine = "kernel"
preset = "spark"
connections = {}      # One for each pair of executors.
bytes_in_flight = "{}MiB"    # 48 MiB for each task that a host runs at once.
block = "9830KiB"
every = {}
# A stage's size is the mean that a host receives.
{}stages = [
{}]
)",
      executors * executors, 48 * spark.tasks_per_host, time_value(replay.period),
      comment(fmt::format("The weights are those of {}.{}", join(pairs, ", "),
                          hosts.names.size() > pairs.size() ? " Further hosts repeat them." : "")),
      entries);
}

std::string toml_string(std::string_view text) {
  std::string escaped;
  for (const char letter : printable(text)) {
    escaped += letter == '"' || letter == '\\' ? std::string{'\\', letter} : std::string{letter};
  }
  return '"' + escaped + '"';
}

}  // namespace

std::string scenario_for(Record& record, const RecordHints& hints,
                         const std::optional<TestbedHosts>& testbed) {
  std::optional<TestbedHosts> hosts = testbed;
  std::string tables;
  if (const auto& training = record.training) {
    const Job job = replay_job(*training, hints, record);
    tables += job_table(job);
    hosts = hosts ? *hosts
                  : default_hosts(training->hosts, job.full.dp / job.full.gpus_per_host, record);
  }
  if (const auto& spark = record.spark) {
    const SparkReplay replay = replay_spark(*spark, hosts ? hosts->names.size() : SIZE_MAX, record);
    hosts = hosts ? *hosts : default_hosts(replay.hosts, replay.hosts.size(), record);
    tables += shuffle_table(*spark, replay, *hosts);
  }
  std::string header = comment("Written by `crosstalk import`.");
  for (const std::vector<std::string>& sentences :
       {findings_of(record), record.warnings, record.assumptions}) {
    for (const std::string& sentence : sentences) {
      header += comment(sentence);
    }
  }
  const bool has_both = record.training && record.spark;
  return fmt::format(
      "{}hosts = {}\n{}{}", header, toml_string(hosts.value_or(TestbedHosts{}).list),
      has_both ? "checks = [\"training.slowdown.mean <= 1.05\"]    # Set the slowdown that you can "
                 "accept.\n"
               : comment(fmt::format(
                     "To measure interference, add a {}, or import both jobs' records together.",
                     record.spark ? "[[job]] or [[collective]]" : "[[shuffle]]")),
      tables);
}

}  // namespace crosstalk::records
