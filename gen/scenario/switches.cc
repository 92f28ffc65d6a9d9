#include "gen/scenario/switches.h"

#include <algorithm>

#include "core/util/error.h"
#include "core/util/text.h"
#include "gen/counters/exposition.h"
#include "gen/scenario/toml/key_table.h"

namespace crosstalk::scenario {
namespace {

std::string_view authority_of(std::string_view url) {
  url.remove_prefix(std::min(url.find("://") + 3, url.size()));
  return url.substr(0, url.find_first_of("/?#"));
}

// No error message quotes the text, because any part of an invalid URL may be a secret.
void set_url(SwitchPlan& plan, std::string_view text) {
  const std::string url(trim(text));
  if (!(url.starts_with("http://") || url.starts_with("https://")) || authority_of(url).empty() ||
      url.find(' ') != std::string::npos || printable(url) != url) {
    fail(R"(this is not an HTTP URL; write one such as "http://leaf01:9100/metrics")");
  }
  const std::string redacted = hide_url_secrets(url);
  if (authority_of(redacted) != authority_of(url) || redacted.find('@') != std::string::npos) {
    fail(
        "a login in the URL would be stored with the run; put it in ~/.netrc, and write any other "
        "@ as %40");
  }
  if (url.ends_with(kHidden) && url == redacted) {
    fail("the URL's query was hidden when a run stored it; write the query in place of {}",
         kHidden);
  }
  plan.url = redacted;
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

// The default period gives between ten and a thousand readings in a phase.
SwitchPlan default_switch(const Timing& timing) {
  SwitchPlan plan{.metrics = counters::default_switch_metrics()};
  plan.every =
      std::clamp<Nanos>(timing.phase / 10, 10ms, std::max(plan.every, timing.phase / 1000));
  return plan;
}

KeyTable label_keys(PortLabels& labels) {
  return {
      {"switch", into(labels.device, parse_name), "The label that names the switch."},
      {"port", into(labels.port, parse_name), "The label that names the port."},
      {"priority", into(labels.priority, parse_name), "The label that gives the priority."},
      {"peer", into(labels.peer, parse_name), "The label that names what the port is cabled to."},
  };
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

KeyTable switch_keys(SwitchPlan& plan) {
  return {
      {"url", with_text([&plan](const std::string& text) { set_url(plan, text); }),
       "An HTTP or HTTPS URL, which is fetched without a proxy. Put any login in `~/.netrc`.",
       "required"},
      {"name", into(plan.name, parse_name),
       "The switch's name, for samples that have no switch label. URLs in `CROSSTALK_SWITCHES` "
       "that "
       "share a host get the suffixes `-2`, `-3` and so on.",
       "the URL's host"},
      {"every", into(plan.every, duration_between(10ms, 1h)), "How often the endpoint is read.",
       "{}, but between a thousandth and a tenth of the phase"},
      {"timeout", into(plan.timeout, duration_between(10ms, 60s)),
       "How long to wait for each answer."},
      {"refresh", into(plan.refresh, duration_between(0s, 24h)),
       "How often the endpoint updates its values. Set it if no byte counter is mapped, or if some "
       "counters are updated more slowly than the byte counters.",
       "measured"},
      {"labels", with_node([&plan](const Node& table, Problems& problems) {
         read_table(table, "[switch.labels]", label_keys(plan.labels), problems);
       }),
       "A table that names the labels of the samples.", "see below"},
      {"counters", with_node([&plan](const Node& table, Problems& problems) {
         plan.metrics = read_metrics(table, problems);
       }),
       "A table from each [kind of counter](counters.md) to a metric's name, with any labels that "
       "a "
       "sample must have. The metrics in a list are summed.",
       "`switch_KEY_total`, or `switch_KEY` for a gauge"},
      {"peers", with_node([&plan](const Node& table, Problems& problems) {
         plan.peers = read_peers(table, problems);
       }),
       "A table from `port` or `switch/port` to what that port is cabled to. Write `host/NIC` for "
       "a "
       "host that uses several ports.",
       "the peer label"},
  };
}

}  // namespace

SwitchPlan read_switch(Section& section, const Timing& timing) {
  SwitchPlan plan = default_switch(timing);
  read_keys(section, switch_keys(plan));
  section.require("url", R"("http://leaf01:9100/metrics")");
  if (section.was_read("url")) {
    section.set_default("name", plan.name, authority_of(plan.url));
  }
  return plan;
}

std::string switch_reference() {
  SwitchPlan plan;
  return fmt::format(
      R"(A Prometheus or OpenMetrics endpoint that serves switch counters; see [Counters](counters.md).

{}
`[switch.labels]` names the labels that say where a sample belongs. A sample needs only the port's label.

{})",
      markdown_table(switch_keys(plan)), markdown_table(label_keys(plan.labels)));
}

void add_listed_switches(std::string_view list, const Timing& timing,
                         std::vector<SwitchPlan>& switches) {
  for (const std::string_view item : split(list, ',')) {
    if (trim(item).empty()) {
      continue;
    }
    const std::size_t equals = item.substr(0, item.find("://")).find('=');
    const bool has_name = equals != std::string_view::npos;
    SwitchPlan listed = default_switch(timing);
    set_url(listed, item.substr(has_name ? equals + 1 : 0));
    listed.name = has_name
                      ? parse_name(std::string(item.substr(0, equals)))
                      : unused_name(parse_name(std::string(authority_of(listed.url))), switches);
    if (const auto existing = std::ranges::find(switches, listed.name, &SwitchPlan::name);
        existing != switches.end()) {
      existing->url = listed.url;
      existing->request_url = listed.request_url;
    } else if (std::ranges::count(switches, listed.request_url, &SwitchPlan::request_url) == 0) {
      switches.push_back(std::move(listed));
    }
  }
}

}  // namespace crosstalk::scenario
