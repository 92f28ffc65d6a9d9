#include "gen/commands/accept/profile.h"

#include <fmt/core.h>

#include <map>

#include "gen/scenario/switches.h"
#include "gen/scenario/topology.h"
#include "gen/scenario/workloads.h"

namespace crosstalk::accept {
namespace {

using namespace scenario;

void read_limits(Section& section, Profile& profile) {
  section.read("bandwidth", profile.min_rates.bandwidth, parse_share);
  section.read("bisection", profile.min_rates.bisection, parse_share);
  section.read("incast", profile.min_rates.incast, parse_share);
  section.read("ring", profile.min_rates.ring, parse_share);
  section.read("tcp_outside", profile.min_rates.tcp_outside, parse_share);
  section.read("tcp_inside", profile.min_rates.tcp_inside, parse_share);
  section.read("latency_ratio", profile.latency_ratio, parse_factor);
  section.read("latency", profile.latency, duration_between(100ns, 1h));
  section.read("crc_errors", profile.crc_errors, between(0U, 1'000'000'000U));
  section.read("resent", profile.resent, parse_share);
  section.read("lost", profile.lost, parse_share);
  section.read("tcp_share", profile.tcp_share, parse_share);
}

void read_load(Section& section, bool quick, Profile& profile) {
  Nanos unused{};
  section.read("phase", quick ? unused : profile.phase, duration_between(200ms, 1h));
  section.read("quick_phase", quick ? profile.phase : unused, duration_between(200ms, 1h));
  section.read("queue_pairs", profile.queue_pairs, between(1U, 128U));
  section.read("background", profile.background, parse_share);
  section.read("engine", profile.engine, parse_engine);
  section.read("threads", profile.threads, between(1U, 64U));
}

void read_document(const Node& root, bool quick, const HostList& host_list, Profile& profile,
                   Problems& problems) {
  Section top(root, "the profile", problems);
  const auto read_table = [&](const Node* table, const char* title, const auto& read) {
    if (table != nullptr) {
      Section section(*table, title, problems);
      read(section);
      section.reject_unknown_keys();
    }
  };
  read_table(top.node("limits"), "[limits]",
             [&](Section& section) { read_limits(section, profile); });
  read_table(top.node("load"), "[load]",
             [&](Section& section) { read_load(section, quick, profile); });
  read_table(top.node("scope"), "[scope]", [&](Section& section) {
    section.read("uplinks", profile.uplinks_in_scope, parse_boolean);
  });
  if (const Node* table = top.node("topology")) {
    profile.topology = read_topology(*table, host_list, problems);
  }
  if (const Node* list = top.node("switch")) {
    for (const Node& table :
         list->kind == Node::Kind::list ? std::span{list->children} : std::span{list, 1}) {
      read_table(&table, "[[switch]]", [&](Section& section) {
        profile.switches.push_back(
            read_switch(section, {.phase = profile.phase}, host_list.hosts, profile.switches));
      });
    }
  }
  top.reject_unknown_keys();
}

// Merges the documents' keys into one TOML text. A later document overrides an earlier one.
std::string effective_settings(std::span<const Node> documents,
                               std::initializer_list<const char*> tables) {
  std::string text;
  for (const char* title : tables) {
    std::map<std::string, std::string> values;
    for (const Node& root : documents) {
      const Node* table = root.find(title);
      for (const Node& key : table != nullptr ? table->children : std::vector<Node>{}) {
        values[key.key] = key.kind == Node::Kind::text ? '"' + key.text + '"' : key.text;
      }
    }
    text += fmt::format("[{}]\n", title);
    for (const auto& [key, value] : values) {
      text += fmt::format("{} = {}\n", key, value);
    }
  }
  return text;
}

}  // namespace

Profile read_profile(const std::string& path, std::string_view text, bool quick,
                     std::string_view switches, const HostList& host_list) {
  const std::array documents{parse_document(embedded::acceptance_profile(), "the built-in profile"),
                             parse_document(text, path)};
  Profile profile{.text = effective_settings(documents, {"limits", "load", "scope"}),
                  .limits_text = effective_settings(documents, {"limits"})};
  Problems problems;
  for (const Node& root : documents) {
    read_document(root, quick, host_list, profile, problems);
  }
  problems.attempt({"CROSSTALK_SWITCHES"}, "", [&] {
    add_listed_switches(switches, {.phase = profile.phase}, profile.switches);
  });
  problems.throw_if_any();
  return profile;
}

}  // namespace crosstalk::accept
