#include "gen/scenario/switches.h"

#include <algorithm>

#include "core/util/error.h"
#include "core/util/text.h"
#include "gen/counters/exposition.h"

namespace crosstalk::scenario {
namespace {

std::string_view authority_of(std::string_view url) {
  url.remove_prefix(std::min(url.find("://") + 3, url.size()));
  return url.substr(0, url.find_first_of("/?#"));
}

// No error repeats the text, since any part of an invalid URL may be a secret.
void set_url(SwitchPlan& plan, std::string_view text) {
  const std::string url(trim(text));
  if (!(url.starts_with("http://") || url.starts_with("https://")) || authority_of(url).empty() ||
      url.find(' ') != std::string::npos || printable(url) != url) {
    fail(R"(this is not an HTTP URL; write one such as "http://leaf01:9100/metrics")");
  }
  const std::string shown = hide_url_secrets(url);
  if (authority_of(shown) != authority_of(url) || shown.find('@') != std::string::npos) {
    fail(
        "a login in the URL would be stored with the run; put it in ~/.netrc, and write any other "
        "@ as %40");
  }
  if (url.ends_with(kHidden) && url == shown) {
    fail("the URL's query was hidden when a run stored it; write the query in place of {}",
         kHidden);
  }
  plan.url = shown;
  plan.request_url = Secret(url);
}

// One exporter may serve several switches by URLs that differ only in their path or query.
std::string unused_name(std::string_view wanted, std::span<const SwitchPlan> switches) {
  std::string name(wanted);
  for (int number = 2; std::ranges::count(switches, name, &SwitchPlan::name) > 0; ++number) {
    name = fmt::format("{}-{}", wanted, number);
  }
  return name;
}

SwitchPlan default_switch(const Timing& timing) {
  SwitchPlan plan{.metrics = counters::default_switch_metrics()};
  plan.every =
      std::clamp<Nanos>(timing.phase / 10, 10ms, std::max(plan.every, timing.phase / 1000));
  return plan;
}

void read_labels(const Node& table, PortLabels& labels, Problems& problems) {
  Section section(table, "[switch.labels]", problems);
  section.read("switch", labels.device, parse_name);
  section.read("port", labels.port, parse_name);
  section.read("priority", labels.priority, parse_name);
  section.read("peer", labels.peer, parse_name);
  section.reject_unknown_keys();
}

std::vector<SwitchMetric> read_metrics(const Node& table, Problems& problems) {
  std::vector<SwitchMetric> metrics;
  Section section(table, "[switch.counters]", problems);
  for (const std::string& key : counters::switch_metric_keys()) {
    section.read_each(key, [&](const Node& item) {
      metrics.push_back(counters::parse_switch_metric(key, item.text));
    });
  }
  section.reject_unknown_keys();
  return metrics;
}

std::vector<NamedText> read_peers(const Node& table, Problems& problems) {
  std::vector<NamedText> peers;
  Section section(table, "[switch.peers]", problems);
  for (const Node& port : table.children) {
    section.read(port.key,
                 [&](const std::string& text) { peers.push_back({port.key, parse_name(text)}); });
  }
  return peers;
}

}  // namespace

SwitchPlan read_switch(Section& section, const Timing& timing, Problems& problems) {
  SwitchPlan plan = default_switch(timing);
  section.require("url", R"("http://leaf01:9100/metrics")");
  if (section.read("url", [&](const std::string& text) { set_url(plan, text); })) {
    plan.name = authority_of(plan.url);
  }
  section.read("name", plan.name, parse_name);
  section.read("every", plan.every, duration_between(10ms, 1h));
  section.read("timeout", plan.timeout, duration_between(10ms, 60s));
  section.read("refresh", plan.refresh, duration_between(0s, 24h));
  if (const Node* table = section.node("labels")) {
    read_labels(*table, plan.labels, problems);
  }
  if (const Node* table = section.node("counters")) {
    plan.metrics = read_metrics(*table, problems);
  }
  if (const Node* table = section.node("peers")) {
    plan.peers = read_peers(*table, problems);
  }
  return plan;
}

void add_listed_switches(std::string_view list, const Timing& timing,
                         std::vector<SwitchPlan>& switches) {
  for (const std::string_view item : split(list, ',')) {
    if (trim(item).empty()) {
      continue;
    }
    const std::size_t equals = item.substr(0, item.find("://")).find('=');
    const bool named = equals != std::string_view::npos;
    SwitchPlan listed = default_switch(timing);
    set_url(listed, item.substr(named ? equals + 1 : 0));
    listed.name = named ? parse_name(std::string(item.substr(0, equals)))
                        : unused_name(parse_name(std::string(authority_of(listed.url))), switches);
    if (const auto same = std::ranges::find(switches, listed.name, &SwitchPlan::name);
        same != switches.end()) {
      same->url = listed.url;
      same->request_url = listed.request_url;
    } else if (std::ranges::count(switches, listed.request_url, &SwitchPlan::request_url) == 0) {
      switches.push_back(std::move(listed));
    }
  }
}

}  // namespace crosstalk::scenario
