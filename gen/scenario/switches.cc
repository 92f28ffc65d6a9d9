#include "gen/scenario/switches.h"

#include <algorithm>
#include <filesystem>

#include "core/util/error.h"
#include "core/util/text.h"
#include "gen/counters/switch_metrics.h"
#include "gen/scenario/cabling/cable_list.h"
#include "gen/scenario/switch_counters.h"
#include "gen/scenario/switch_presets.h"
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

// Reads one label, or a list of labels that are tried in order.
KeyReader label_list(std::string& first, std::vector<std::string>& others) {
  return {[&first, &others](Section& section, std::string_view key) {
            std::vector<std::string> names;
            section.read_each(key,
                              [&](const Node& item) { names.push_back(parse_name(item.text)); });
            if (!names.empty()) {
              first = names.front();
              others.assign(names.begin() + 1, names.end());
            }
          },
          markdown_string(first)};
}

KeyTable label_keys(PortLabels& labels) {
  return {
      {"switch", into(labels.device, parse_name), "The label that names the switch."},
      {"port", label_list(labels.port, labels.other_ports),
       "The label that names the port, or a list of labels to try in order."},
      {"priority", label_list(labels.priority, labels.other_priorities),
       "The label that gives the priority or the queue, or a list of labels to try in order."},
      {"peer", into(labels.peer, parse_name), "The label that names what the port is cabled to."},
  };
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

// A scenario's metrics replace those of its preset kind by kind, and the default ones altogether.
void use_own_metrics(std::vector<SwitchMetric> own, SwitchPlan& plan) {
  std::erase_if(plan.metrics, [&](const SwitchMetric& metric) {
    return plan.preset.empty() ||
           std::ranges::count(own, metric.counter_kind, &SwitchMetric::counter_kind) > 0;
  });
  for (SwitchMetric& metric : own) {
    metric.expected = true;
    plan.metrics.push_back(std::move(metric));
  }
}

// The keys that describe an exporter, which are also the keys of a preset's file.
KeyTable exporter_keys(SwitchPlan& plan) {
  return {
      {"every", into(plan.every, duration_between(10ms, 1h)), "How often the endpoint is read.",
       "{}, but between a thousandth and a tenth of the phase"},
      {"timeout", into(plan.timeout, duration_between(10ms, 60s)),
       "How long to wait for each answer."},
      {"refresh", with_text([&plan](const std::string& text) {
         plan.refresh = duration_between(0s, 24h)(text);
         for (SwitchMetric& metric : plan.metrics) {
           metric.refresh.reset();
         }
       }),
       "How often the endpoint updates its values. It replaces all intervals of a preset. Set it "
       "if "
       "no byte counter is mapped, or if the endpoint is slow.",
       "measured"},
      {"labels", with_node([&plan](const Node& table, Problems& problems) {
         read_table(table, "[switch.labels]", label_keys(plan.labels), problems);
       }),
       "A table that names the labels of the samples.", "see below"},
      {"priorities", with_node([&plan](const Node& table, Problems& problems) {
         plan.priorities = read_queue_priorities(table, problems);
       }),
       "A table from a queue's name or number to its priority, such as `AF3 = 3`.",
       "a queue's number is its priority"},
      {"counters", with_node([&plan](const Node& table, Problems& problems) {
         use_own_metrics(read_switch_metrics(table, problems), plan);
       }),
       "A table from each [kind of counter](counters.md) to a metric's name, with any labels that "
       "a sample must have, or to a metric's table. The metrics in a list are summed.",
       "`switch_KEY_total`, or `switch_KEY` for a gauge"},
      {"neighbors", into(plan.neighbors, parse_name),
       "The metric whose peer label names each port's LLDP neighbour."},
  };
}

void apply_preset(const std::string& name, std::string_view text, SwitchPlan& plan) {
  Problems problems;
  const Node preset = parse_document(text, name);
  read_table(preset, "the preset", exporter_keys(plan), problems);
  problems.throw_if_any();
  for (SwitchMetric& metric : plan.metrics) {
    metric.expected = false;
  }
  plan.preset = name;
}

void apply_shipped_preset(const std::string& given, SwitchPlan& plan) {
  std::vector<std::string> names;
  for (const embedded::File& file : embedded::switch_presets()) {
    names.emplace_back(file.name);
  }
  const std::size_t index = parse_choice(given, names);
  apply_preset(names[index], embedded::switch_presets()[index].text, plan);
}

// Passes the path of a file to `use`. A relative path starts from the scenario's folder.
KeyReader with_path(std::function<void(const std::string&)> use) {
  return {[use = std::move(use)](Section& section, std::string_view key) {
    const SourceLocation& place = section.place_of(key);
    const auto folder = std::filesystem::path(place.line > 0 ? place.source : "").parent_path();
    section.read(key, [&](const std::string& text) { use(folder / text); });
  }};
}

KeyReader readable_file(std::string& target, const char* what) {
  return with_path([&target, what](const std::string& path) {
    read_text_file(path, what);
    target = path;
  });
}

Secret read_token(const std::string& path) {
  const std::string token(trim(read_text_file(path, "token")));
  if (token.empty() || printable(token) != token) {
    fail("{} must hold one line with the token", printable(path));
  }
  return Secret(token);
}

void add_cabled_peers(const CableList& cables, std::span<const Host> hosts, SwitchPlan& plan) {
  const auto add = [&](const SwitchPort& end, const std::string& device, const std::string& port) {
    if (!end.port.empty()) {
      plan.peers.push_back(
          {device_key(end.device) + "/" + end.port, port.empty() ? device : device + "/" + port});
    }
  };
  for (const HostCable& cable : cables.to_hosts) {
    add(cable.to, hosts[cable.host].name, cable.nic);
  }
  for (const SwitchCable& cable : cables.between_switches) {
    add(cable.one, cable.other.device, cable.other.port);
    add(cable.other, cable.one.device, cable.one.port);
  }
}

KeyTable switch_keys(SwitchPlan& plan, std::string& cabling) {
  const KeyTable endpoint{
      {"url", with_text([&plan](const std::string& text) { set_url(plan, text); }),
       "An HTTP or HTTPS URL, which is fetched without a proxy. Put any login in `~/.netrc`.",
       "required"},
      {"preset",
       {[&plan](Section& section, std::string_view key) {
         const Node* value = section.node(key);
         const KeyReader reader =
             value != nullptr && value->text.ends_with(".toml")
                 ? with_path([&](const std::string& path) {
                     apply_preset(path, read_text_file(path, "preset"), plan);
                   })
                 : with_text([&](const std::string& name) { apply_shipped_preset(name, plan); });
         reader.read(section, key);
       }},
       "The name of a [preset](switches.md#presets), or the path of your own `.toml` file. It "
       "gives "
       "defaults for the keys from `every` to `neighbors`."},
      {"name", into(plan.name, parse_name),
       "The switch's name, for samples that have no switch label.",
       "the URL's host, with `-2`, `-3` and so on if several URLs share it"}};
  const KeyTable rest{
      {"peers", with_node([&plan](const Node& table, Problems& problems) {
         plan.peers = read_peers(table, problems);
       }),
       "A table from `port` or `switch/port` to what that port is cabled to. Write `host/NIC` for "
       "a host that uses several ports.",
       "see [Switches](switches.md#what-each-port-is-cabled-to)"},
      {"cabling", with_path([&cabling](const std::string& path) { cabling = path; }),
       "A [cabling list](cabling.md) that gives the peers. `peers` takes precedence."},
      {"ca_file", readable_file(plan.access.ca_file, "certificate"),
       "A PEM file with the authority that signed the endpoint's certificate.",
       "the system's authorities"},
      {"cert_file", readable_file(plan.access.cert_file, "certificate"),
       "A PEM file with a client certificate."},
      {"key_file", readable_file(plan.access.key_file, "key"),
       "A PEM file with that certificate's key.", "`cert_file`"},
      {"token_file",
       with_path([&plan](const std::string& path) { plan.access.token = read_token(path); }),
       "A file with a bearer token. The token is sent only to this endpoint, and is never "
       "stored."}};
  return concatenate({endpoint, exporter_keys(plan), rest});
}

}  // namespace

SwitchPlan read_switch(Section& section, const Timing& timing, std::span<const Host> hosts,
                       std::span<const SwitchPlan> earlier) {
  SwitchPlan plan = default_switch(timing);
  std::string cabling;
  read_keys(section, switch_keys(plan, cabling));
  section.require("url", R"("http://leaf01:9100/metrics")");
  if (section.was_read("url")) {
    section.set_default("name", plan.name, unused_name(authority_of(plan.url), earlier));
    section.allow_only_if(
        "url",
        std::ranges::count(earlier, plan.request_url, &SwitchPlan::request_url) == 0 ||
            section.has("name"),
        "another switch has the same URL; remove one, or give each a `name`");
  }
  section.allow_only_if("key_file", section.has("cert_file"), "a key needs its cert_file");
  if (!cabling.empty() && !hosts.empty()) {
    section.attempt("cabling",
                    [&] { add_cabled_peers(read_cable_file(cabling, hosts), hosts, plan); });
  }
  return plan;
}

Nanos phase_needed_by(std::span<const SwitchPlan> switches) {
  constexpr Nanos kMaxDefaultPhase = 60s;
  Nanos longest{};
  for (const SwitchPlan& each : switches) {
    for (const SwitchMetric& metric : each.metrics) {
      const Nanos needed = phase_needed_for(metric.refresh.value_or(each.refresh.value_or(0ns)));
      longest = needed <= kMaxDefaultPhase ? std::max(longest, needed) : longest;
    }
  }
  return longest;
}

std::string switch_reference() {
  SwitchPlan plan;
  std::string cabling;
  return fmt::format(
      R"(A Prometheus or OpenMetrics endpoint that serves switch counters; see [Switches](switches.md). A relative path starts
from the scenario's folder.

{}
`[switch.labels]` names the labels that say where a sample belongs. A sample needs only its port.

{}
In `[switch.counters]`, a metric may be an inline table with these keys:

{})",
      markdown_table(switch_keys(plan, cabling)), markdown_table(label_keys(plan.labels)),
      switch_metric_reference());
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
    std::string_view url = item.substr(has_name ? equals + 1 : 0);
    if (const std::size_t plus = url.find('+'); plus < url.find(':')) {
      apply_shipped_preset(std::string(url.substr(0, plus)), listed);
      url.remove_prefix(plus + 1);
    }
    set_url(listed, url);
    listed.name = has_name
                      ? parse_name(std::string(item.substr(0, equals)))
                      : unused_name(parse_name(std::string(authority_of(listed.url))), switches);
    if (const auto existing = std::ranges::find(switches, listed.name, &SwitchPlan::name);
        existing != switches.end()) {
      if (!listed.preset.empty() && listed.preset != existing->preset) {
        fail("the scenario's switch {} does not have the preset {}; set `preset` there",
             quote(listed.name), quote(listed.preset));
      }
      existing->url = listed.url;
      existing->request_url = listed.request_url;
    } else if (std::ranges::count(switches, listed.request_url, &SwitchPlan::request_url) == 0) {
      switches.push_back(std::move(listed));
    }
  }
}

}  // namespace crosstalk::scenario
