#include "gen/counters/host_sources.h"

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "core/model/nic_drivers.h"
#include "core/util/text.h"
#include "gen/counters/driver_names.h"
#include "gen/host/dcb.h"
#include "gen/host/ethtool.h"

namespace crosstalk::counters {
namespace {

namespace fs = std::filesystem;

// A sysfs file that holds one number. It stays open, because opening it costs more than reading it.
class NumberFile {
 public:
  NumberFile(std::string name, const fs::path& path)
      : name_(std::move(name)), file_(std::make_shared<std::ifstream>(path)) {}

  void add_to(std::vector<NamedCount>& counts) const {
    file_->clear();
    if (std::uint64_t value = 0; file_->seekg(0) >> value) {
      counts.push_back({name_, value});
    }
  }

 private:
  std::string name_;
  std::shared_ptr<std::ifstream> file_;
};

std::vector<NamedCount> read_all(std::span<const NumberFile> files) {
  std::vector<NamedCount> counts;
  for (const NumberFile& file : files) {
    file.add_to(counts);
  }
  return counts;
}

fs::path folder_of(const std::string& interface) { return fs::path("/sys/class/net") / interface; }

class InterfaceCounters {
 public:
  InterfaceCounters(PortId port, const std::string& interface)
      : port_(std::move(port)),
        interface_(interface),
        statistics_(interface,
                    [](std::string_view name) { return is_known_counter(NameFamily::port, name); }),
        has_dcb_(host::read_dcb(interface).has_value()),
        has_fec_(!host::read_fec_counts(interface).empty()) {
    for (const char* name : {"statistics/tx_bytes", "statistics/rx_bytes"}) {
      files_.emplace_back(name, folder_of(interface) / name);
    }
  }

  std::vector<Reading> read() const {
    std::vector<NamedCount> counts = read_all(files_);
    const auto add = [&](const std::vector<NamedCount>& more) {
      counts.insert(counts.end(), more.begin(), more.end());
    };
    // Read these first, because doing so refreshes the counts that mlx5 reports through DCB.
    add(statistics_.read());
    if (const auto dcb = has_dcb_ ? host::read_dcb(interface_) : std::nullopt) {
      add(dcb->pauses);
    }
    if (has_fec_) {
      add(host::read_fec_counts(interface_));
    }
    return to_readings(NameFamily::port, port_, counts);
  }

 private:
  PortId port_;
  std::string interface_;
  host::DriverStatistics statistics_;
  bool has_dcb_;
  bool has_fec_;
  std::vector<NumberFile> files_;
};

// In /proc/net/snmp, each protocol has a line of names followed by a line of values.
std::optional<std::int64_t> read_tcp_statistic(std::string_view wanted) {
  std::ifstream file("/proc/net/snmp");
  for (std::string names, values; std::getline(file, names) && std::getline(file, values);) {
    if (names.starts_with("Tcp:")) {
      const auto columns = split(names, ' ');
      const std::size_t column = std::ranges::find(columns, wanted) - columns.begin();
      const auto numbers = split(values, ' ');
      return column < numbers.size() ? parse_integer(numbers[column]) : std::nullopt;
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<Reading> combine_members(std::span<const std::vector<Reading>> members) {
  std::vector<Reading> combined;
  for (Reading reading : members.front()) {
    std::size_t found = 1;
    for (const std::vector<Reading>& member : members.subspan(1)) {
      if (const auto same = std::ranges::find(member, reading.id, &Reading::id);
          same != member.end() && same->name == reading.name) {
        reading.value += same->value;
        ++found;
      }
    }
    if (found == members.size()) {
      reading.value /= is_pause_time(reading.id.counter_kind) ? found : 1;
      combined.push_back(std::move(reading));
    }
  }
  return combined;
}

Source interface_source(const PortId& port, std::span<const std::string> interfaces) {
  std::vector<std::shared_ptr<InterfaceCounters>> members;
  for (const std::string& interface : interfaces) {
    members.push_back(std::make_shared<InterfaceCounters>(port, interface));
  }
  return {port.text(), std::nullopt, [members](const std::stop_token&) {
            std::vector<std::vector<Reading>> readings;
            std::ranges::transform(members, std::back_inserter(readings), &InterfaceCounters::read);
            return combine_members(readings);
          }};
}

Source link_flap_source(const PortId& port, std::span<const std::string> interfaces) {
  constexpr const char* kName = "carrier_down_count";
  std::vector<NumberFile> files;
  for (const std::string& interface : interfaces) {
    files.emplace_back(kName, folder_of(interface) / kName);
  }
  return {port.text(), 0ns, [port, files](const std::stop_token&) {
            const std::vector<NamedCount> counts = read_all(files);
            Reading flaps{.id = {port, CounterKind::link_flaps}, .name = kName};
            for (const NamedCount& count : counts) {
              flaps.value += count.value;
            }
            return std::vector(counts.size() == files.size() ? 1 : 0, flaps);
          }};
}

Source rdma_source(const PortId& port, const std::string& folder) {
  std::vector<NumberFile> files;
  for (const char* part : {"/counters", "/hw_counters"}) {
    std::error_code error;
    for (const auto& entry : fs::directory_iterator(folder + part, error)) {
      if (const std::string name = entry.path().filename();
          is_known_counter(NameFamily::rdma, name)) {
        files.emplace_back(name, entry.path());
      }
    }
  }
  // The kernel caches these counters for `lifespan` milliseconds.
  const auto lifespan =
      parse_integer(read_first_line(folder + "/hw_counters/lifespan").value_or(""));
  return {port.text(), lifespan.value_or(0) * 1ms, [port, files](const std::stop_token&) {
            return to_readings(NameFamily::rdma, port, read_all(files));
          }};
}

Source kernel_tcp_source(const std::string& host) {
  return {host + "'s TCP", 0ns, [host](const std::stop_token&) {
            constexpr const char* kName = "RetransSegs";
            std::vector<Reading> readings;
            if (const auto count = read_tcp_statistic(kName)) {
              readings.push_back({.id = {{false, host, "tcp"}, CounterKind::tcp_retransmits},
                                  .name = kName,
                                  .value = static_cast<std::uint64_t>(*count)});
            }
            return readings;
          }};
}

// Counts of link pause alone would show a port that PFC has stopped as never paused.
Source dpdk_source(const PortId& port, std::string_view driver,
                   std::function<std::vector<NamedCount>()> statistics) {
  return {port.text(), std::nullopt,
          [port, lacks_pfc = has_limit(driver, DriverLimit::dpdk_lacks_pfc_counters),
           statistics = std::move(statistics)](const std::stop_token&) {
            std::vector<Reading> readings = to_readings(NameFamily::port, port, statistics());
            std::erase_if(readings, [&](const Reading& reading) {
              return lacks_pfc && is_pause(reading.id.counter_kind) &&
                     reading.id.priority == kWholePort;
            });
            return readings;
          }};
}

}  // namespace crosstalk::counters
