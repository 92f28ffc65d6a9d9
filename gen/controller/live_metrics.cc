#include "gen/controller/live_metrics.h"

#include <fmt/core.h>
#include <microhttpd.h>

#include <algorithm>
#include <thread>

#include "analysis/stats/series.h"
#include "core/util/error.h"
#include "core/util/text.h"
#include "gen/protocol/interrupt.h"

namespace crosstalk::controller {
namespace {

using analysis::MetricFamily;

constexpr MetricFamily kPhase{"crosstalk_phase", "1 for the phase that is running."};
constexpr MetricFamily kPhases{"crosstalk_phases", "Phases that have finished.", true};
constexpr MetricFamily kRate{"crosstalk_receive_bits_per_second",
                             "The rate at which a host is receiving payload."};
constexpr MetricFamily kTime{
    "crosstalk_sample_seconds",
    "The duration of iterations, bursts or pings in the latest phase of this kind."};
constexpr MetricFamily kSamples{"crosstalk_samples", "Iterations, bursts or pings that were timed.",
                                true};
constexpr MetricFamily kUnfinished{"crosstalk_unfinished",
                                   "Iterations, bursts or pings that missed the deadline.", true};
constexpr MetricFamily kWrong{"crosstalk_wrong",
                              "Elements of collective results that failed verification.", true};
constexpr MetricFamily kPorts{"crosstalk_port", "What a NIC or switch port counted during phases.",
                              true};

MHD_Result handle_request(void* metrics, MHD_Connection* connection, const char* url,
                          const char* /*method*/, const char* /*version*/, const char* /*upload*/,
                          std::size_t* /*upload_size*/, void** /*state*/) {
  const bool is_metrics_url = std::string_view(url) == "/metrics";
  std::string text =
      is_metrics_url ? static_cast<LiveMetrics*>(metrics)->scrape() : "Try /metrics\n";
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
  progress_.sample(kPhases);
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
  progress_.clear(kPhase);
  progress_.sample(kPhase, {{"run", plan.name},
                            {"phase", phase_name(plan, phase)},
                            {"emulated", is_emulated(plan) ? "true" : "false"}}) = 1;
}

void LiveMetrics::update(const Plan& plan, std::size_t host,
                         const std::vector<double>& bits_per_second) {
  const std::scoped_lock lock(mutex_);
  for (std::size_t index = 0; index < std::min(bits_per_second.size(), plan.workloads.size());
       ++index) {
    const WorkloadPlan& workload = plan.workloads[index];
    if (std::ranges::count(workload.ranks, host, &Rank::host) > 0) {
      progress_.sample(kRate, {{"workload", workload.name}, {"host", plan.hosts[host].name}}) =
          bits_per_second[index];
    }
  }
}

void LiveMetrics::end_phase(const Plan& plan, const analysis::PhaseRecord& record) {
  if (summarizer_) {
    summarizer_->add(record);
    publish(analysis::result_metrics(summarizer_->summary()));
  }
  const std::scoped_lock lock(mutex_);
  ++progress_.sample(kPhases);
  progress_.clear(kRate);
  progress_.clear(kPhase);
  const std::string_view condition = record.phase.together() ? "together" : "alone";
  for (const std::uint32_t index : record.phase.workloads) {
    const WorkloadPlan& workload = plan.workloads[index];
    const auto results = std::ranges::equal_range(record.results, index, {}, &RankResult::workload);
    const analysis::Measurement measured =
        analysis::measure(workload, {results.begin(), results.end()}, plan.timing.phase);
    const analysis::Round round = analysis::round_of(measured);
    for (const analysis::Statistic& statistic : analysis::kStatistics) {
      const analysis::OpenMetrics::Labels key{
          {"workload", workload.name}, {"phase", condition}, {"statistic", statistic.name}};
      progress_.erase(kTime, key);
      if (measured.count >= statistic.min_samples) {
        progress_.sample(kTime, key) = statistic.of(round) / 1e9;
      }
    }
    const analysis::OpenMetrics::Labels key{{"workload", workload.name}};
    progress_.sample(kSamples, key) += analysis::real(measured.count);
    progress_.sample(kUnfinished, key) += analysis::real(measured.unfinished);
    for (const Counters& rank : measured.ranks) {
      progress_.sample(kWrong, key) += analysis::real(rank.wrong);
    }
  }
  for (const CounterTrace& trace : record.traces) {
    const auto& [port, counter_kind, priority] = trace.id;
    if (!is_gauge(counter_kind) && !trace.points.empty()) {
      progress_.sample(kPorts,
                       {{"device", port.device},
                        {"port", port.name},
                        {"counter", name_of(counter_kind)},
                        {"source", trace.name},
                        {"priority", priority == kWholePort ? "all" : std::to_string(priority)}}) +=
          analysis::real(trace.points.back().value - trace.points.front().value);
    }
  }
}

void LiveMetrics::begin_run(const analysis::RunHeader& header) {
  publish(analysis::result_metrics(summarizer_.emplace(header).summary()));
}

void LiveMetrics::publish(analysis::OpenMetrics results) {
  const std::scoped_lock lock(mutex_);
  results_ = std::move(results);
}

void LiveMetrics::finish(analysis::OpenMetrics results) {
  constexpr Nanos kMaxWait = 90s;
  publish(std::move(results));
  std::unique_lock lock(mutex_);
  const Time published = Clock::now();
  const Time deadline = last_scrape_ + std::min(scrape_interval_ * 3 / 2, kMaxWait);
  while (last_scrape_ < published && Clock::now() < deadline && !protocol::was_interrupted()) {
    scraped_.wait_for(lock, 100ms);
  }
  // The response is sent after the text has been taken.
  std::this_thread::sleep_for(last_scrape_ < published ? 0ms : 200ms);
}

std::string LiveMetrics::scrape() {
  const std::scoped_lock lock(mutex_);
  const Time now = Clock::now();
  scrape_interval_ = last_scrape_ == Time{} ? 0ns : std::max(scrape_interval_, now - last_scrape_);
  last_scrape_ = now;
  scraped_.notify_all();
  return progress_.families_text() + results_.families_text() +
         std::string(analysis::kExpositionEnd);
}

}  // namespace crosstalk::controller
