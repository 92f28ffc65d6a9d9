#include "gen/counters/host_sources.h"

#include <algorithm>
#include <filesystem>
#include <fstream>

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

fs::path folder_of(const PortId& port) { return fs::path("/sys/class/net") / port.name; }

class InterfaceCounters {
 public:
  explicit InterfaceCounters(const PortId& port)
      : port_(port),
        statistics_(port.name,
                    [](std::string_view name) { return is_known_counter(NameFamily::port, name); }),
        has_dcb_(host::read_dcb(port.name).has_value()),
        has_fec_(!host::read_fec_counts(port.name).empty()) {
    for (const char* name : {"statistics/tx_bytes", "statistics/rx_bytes"}) {
      files_.emplace_back(name, folder_of(port) / name);
    }
  }

  std::vector<Reading> read() const {
    std::vector<NamedCount> counts = read_all(files_);
    const auto add = [&](const std::vector<NamedCount>& more) {
      counts.insert(counts.end(), more.begin(), more.end());
    };
    // Read these first, because doing so refreshes the counts that mlx5 reports through DCB.
    add(statistics_.read());
    if (const auto dcb = has_dcb_ ? host::read_dcb(port_.name) : std::nullopt) {
      add(dcb->pauses);
    }
    if (has_fec_) {
      add(host::read_fec_counts(port_.name));
    }
    return to_readings(NameFamily::port, port_, counts);
  }

 private:
  PortId port_;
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

Source interface_source(const PortId& port) {
  return {port.text(), std::nullopt,
          [counters = std::make_shared<InterfaceCounters>(port)](const std::stop_token&) {
            return counters->read();
          }};
}

Source link_flap_source(const PortId& port) {
  constexpr const char* kName = "carrier_down_count";
  return {
      port.text(), 0ns,
      [port,
       file = std::array{NumberFile(kName, folder_of(port) / kName)}](const std::stop_token&) {
        std::vector<Reading> readings;
        for (const auto& [name, value] : read_all(file)) {
          readings.push_back({.id = {port, CounterKind::link_flaps}, .name = name, .value = value});
        }
        return readings;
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

Source dpdk_source(const PortId& port, std::function<std::vector<NamedCount>()> statistics) {
  return {port.text(), std::nullopt,
          [port, statistics = std::move(statistics)](const std::stop_token&) {
            return to_readings(NameFamily::port, port, statistics());
          }};
}

}  // namespace crosstalk::counters
