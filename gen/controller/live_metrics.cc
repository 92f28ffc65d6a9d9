#include "gen/controller/live_metrics.h"

#include <fmt/core.h>
#include <microhttpd.h>

#include <algorithm>
#include <array>

#include "analysis/format/utf8.h"
#include "analysis/stats/series.h"
#include "core/util/error.h"
#include "core/util/text.h"

namespace crosstalk::controller {
namespace {

// An OpenMetrics metric family.
struct Family {
  std::string_view name;
  bool is_counter;  // Otherwise it is a gauge.
  std::string_view help;
};

constexpr Family kPhase{"crosstalk_phase", false, "1 for the phase that is running."};
constexpr Family kPhases{"crosstalk_phases", true, "Phases that have finished."};
constexpr Family kRate{"crosstalk_receive_bits_per_second", false,
                       "The rate at which a host is receiving payload."};
constexpr Family kTime{
    "crosstalk_sample_seconds", false,
    "The duration of iterations, bursts or pings in the latest phase of this kind."};
constexpr Family kSamples{"crosstalk_samples", true,
                          "Iterations, bursts or pings that were timed."};
constexpr Family kUnfinished{"crosstalk_unfinished", true,
                             "Iterations, bursts or pings that missed the deadline."};
constexpr Family kWrong{"crosstalk_wrong", true,
                        "Elements of collective results that failed verification."};
constexpr Family kPorts{"crosstalk_port", true, "What a NIC or switch port counted during phases."};
constexpr std::array kFamilies{kPhase,   kPhases,     kRate,  kTime,
                               kSamples, kUnfinished, kWrong, kPorts};

std::string labels(std::initializer_list<std::pair<std::string_view, std::string_view>> pairs) {
  std::string text;
  for (const auto& [name, value] : pairs) {
    text += fmt::format("{}{}=\"", text.empty() ? '{' : ',', name);
    for (const char character : analysis::valid_utf8(printable(value))) {
      text += character == '"' || character == '\\' ? std::string{'\\', character}
                                                    : std::string{character};
    }
    text += '"';
  }
  return text + '}';
}

MHD_Result handle_request(void* metrics, MHD_Connection* connection, const char* url,
                          const char* /*method*/, const char* /*version*/, const char* /*upload*/,
                          std::size_t* /*upload_size*/, void** /*state*/) {
  const bool is_metrics_url = std::string_view(url) == "/metrics";
  std::string text =
      is_metrics_url ? static_cast<const LiveMetrics*>(metrics)->text() : "Try /metrics\n";
  const Owned<MHD_Response, MHD_destroy_response> response{
      MHD_create_response_from_buffer(text.size(), text.data(), MHD_RESPMEM_MUST_COPY)};
  MHD_add_response_header(
      response.get(), MHD_HTTP_HEADER_CONTENT_TYPE,
      is_metrics_url ? "application/openmetrics-text; version=1.0.0; charset=utf-8" : "text/plain");
  return MHD_queue_response(connection, is_metrics_url ? MHD_HTTP_OK : MHD_HTTP_NOT_FOUND,
                            response.get());
}

}  // namespace

LiveMetrics::LiveMetrics(const IpAddress& address, std::uint16_t port) {
  constexpr unsigned kIdleTimeoutSeconds = 10;
  constexpr unsigned kMaxConnections = 32;
  families_[kPhases.name][""] = 0;
  const SocketAddress socket(address, port);
  const unsigned flags =
      MHD_USE_AUTO_INTERNAL_THREAD | (address.is_ipv4() ? MHD_NO_FLAG : MHD_USE_IPv6);
  server_ =
      MHD_start_daemon(flags, port, nullptr, nullptr, handle_request, this, MHD_OPTION_SOCK_ADDR,
                       socket.get(), MHD_OPTION_CONNECTION_TIMEOUT, kIdleTimeoutSeconds,
                       MHD_OPTION_CONNECTION_LIMIT, kMaxConnections, MHD_OPTION_END);
  if (server_ == nullptr) {
    fail("--metrics: cannot listen on {}: {}; choose a free port on one of this host's addresses",
         with_port(address.text(), port), errno_text());
  }
}

LiveMetrics::~LiveMetrics() { MHD_stop_daemon(server_); }

void LiveMetrics::begin_phase(const Plan& plan, const Phase& phase) {
  const std::scoped_lock lock(mutex_);
  families_[kPhase.name] = {{labels({{"run", plan.name},
                                     {"phase", phase_name(plan, phase)},
                                     {"emulated", is_emulated(plan) ? "true" : "false"}}),
                             1}};
}

void LiveMetrics::update(const Plan& plan, std::size_t host,
                         const std::vector<double>& bits_per_second) {
  const std::scoped_lock lock(mutex_);
  for (std::size_t index = 0; index < std::min(bits_per_second.size(), plan.workloads.size());
       ++index) {
    const WorkloadPlan& workload = plan.workloads[index];
    if (std::ranges::count(workload.ranks, host, &Rank::host) > 0) {
      families_[kRate.name]
               [labels({{"workload", workload.name}, {"host", plan.hosts[host].name}})] =
                   bits_per_second[index];
    }
  }
}

void LiveMetrics::end_phase(const Plan& plan, const analysis::PhaseRecord& record) {
  const std::scoped_lock lock(mutex_);
  ++families_[kPhases.name][""];
  families_[kRate.name].clear();
  families_[kPhase.name].clear();
  const std::string_view condition = record.phase.together() ? "together" : "alone";
  for (const std::uint32_t index : record.phase.workloads) {
    const WorkloadPlan& workload = plan.workloads[index];
    const auto results = std::ranges::equal_range(record.results, index, {}, &RankResult::workload);
    const analysis::Measurement measured =
        analysis::measure(workload, {results.begin(), results.end()}, plan.timing.phase);
    const analysis::Round round = analysis::round_of(measured);
    for (const analysis::Statistic& statistic : analysis::kStatistics) {
      const std::string key = labels(
          {{"workload", workload.name}, {"phase", condition}, {"statistic", statistic.name}});
      families_[kTime.name].erase(key);
      if (measured.count >= statistic.min_samples) {
        families_[kTime.name][key] = statistic.of(round) / 1e9;
      }
    }
    const std::string key = labels({{"workload", workload.name}});
    families_[kSamples.name][key] += analysis::real(measured.count);
    families_[kUnfinished.name][key] += analysis::real(measured.unfinished);
    for (const Counters& rank : measured.ranks) {
      families_[kWrong.name][key] += analysis::real(rank.wrong);
    }
  }
  for (const CounterTrace& trace : record.traces) {
    const auto& [port, counter_kind, priority] = trace.id;
    if (!is_gauge(counter_kind) && !trace.points.empty()) {
      families_[kPorts.name][labels(
          {{"device", port.device},
           {"port", port.name},
           {"counter", name_of(counter_kind)},
           {"source", trace.name},
           {"priority", priority == kWholePort ? "all" : std::to_string(priority)}})] +=
          analysis::real(trace.points.back().value - trace.points.front().value);
    }
  }
}

std::string LiveMetrics::text() const {
  const std::scoped_lock lock(mutex_);
  std::string text;
  for (const auto& [name, is_counter, help] : kFamilies) {
    text += fmt::format("# TYPE {0} {1}\n# HELP {0} {2}\n", name, is_counter ? "counter" : "gauge",
                        help);
    const auto found = families_.find(name);
    for (const auto& [key, value] : found != families_.end() ? found->second : Series{}) {
      text += fmt::format("{}{}{} {}\n", name, is_counter ? "_total" : "", key, value);
    }
  }
  return text + "# EOF\n";
}

}  // namespace crosstalk::controller
