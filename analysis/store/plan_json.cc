#include "analysis/store/plan_json.h"

#include <nlohmann/json.hpp>

#include <span>
#include <utility>

#include "analysis/store/store_checks.h"
#include "core/util/error.h"
#include "core/util/text.h"
#include "core/util/traits.h"

namespace crosstalk::analysis {
namespace {

using Json = nlohmann::ordered_json;

// Each `fields` names a struct's members once, for both writing and reading.

void fields(Is<HostSettings> auto& settings, auto field) {
  field("rdma_device", settings.rdma_device);
  field("rdma_filter", settings.rdma_filter);
  field("gid_index", settings.gid_index);
  field("address_family", settings.address_family);
  field("link_rate_bps", settings.link_rate);
  field("nic_clock", settings.nic_clock);
}

void fields(Is<Host> auto& host, auto field) {
  field("name", host.name);
  field("address", host.address);
  field("port", host.port);
  fields(host.settings, field);
  field("nics", host.nics);
}

void fields(Is<Qos> auto& qos, auto field) {
  field("lossless", qos.lossless);
  field("priorities", qos.priorities);
}

void fields(Is<Port> auto& port, auto field) {
  field("name", port.name);
  field("address", port.address);
  field("cable", port.cable);
  field("driver", port.driver);
  field("firmware", port.firmware);
  field("qos", port.qos);
  field("mtu", port.mtu);
  field("ipv6", port.ipv6);
  field("vlan", port.vlan);
  field("emulated", port.emulated);
  field("link_rate_bps", port.link_rate);
  field("pcie_rate_bps", port.pcie_rate);
  field("pcie_lanes", port.pcie_lanes);
  field("pcie_most_lanes", port.pcie_max_lanes);
  field("numa_node", port.numa_node);
  field("pci_address", port.pci_address);
  field("congestion_control", port.congestion_control);
  field("offloads", port.offloads);
  field("shared", port.shared);
  field("rdma_device", port.rdma_device);
  field("rdma_port", port.rdma_port);
  field("gid_index", port.gid_index);
  field("infiniband", port.infiniband);
  field("nic_clock", port.nic_clock);
}

void fields(Is<Rank> auto& rank, auto field) {
  field("host", rank.host);
  field("nic", rank.nic);
  field("carrier", rank.transport_kind);
  field("sends", rank.sends);
  field("receives", rank.receives);
  field("port", rank.port);
  field("rail", rank.rail);
  field("leaf", rank.leaf);
}

void fields(Is<LostRail> auto& lost, auto field) {
  field("rail", lost.rail);
  field("nics", lost.nics);
}

void fields(Is<NicId> auto& nic, auto field) {
  field("host", nic.host);
  field("nic", nic.nic);
}

void fields(Is<Leaf> auto& leaf, auto field) {
  field("name", leaf.name);
  field("nics", leaf.nics);
  field("plane", leaf.plane);
  field("spines", leaf.spines);
}

void fields(Is<Spine> auto& spine, auto field) {
  field("name", spine.name);
  field("addresses", spine.addresses);
  field("first_port", spine.first_port);
  field("last_port", spine.last_port);
}

void fields(Is<Topology> auto& topology, auto field) {
  field("leaves", topology.leaves);
  field("spines", topology.spines);
  field("uplink_bps", topology.uplink_rate);
  field("avoid", topology.avoid);
  field("probe_rate", topology.probe_rate);
  field("traced", topology.traced);
  field("only_uplinks", topology.only_uplinks);
  field("notes", topology.notes);
}

void fields(Is<TrainingStep> auto& step, auto field) {
  field("compute_ns", step.compute);
  field("buckets", step.buckets);
  field("sharding", step.sharding);
  field("overlap", step.overlap);
}

void fields(Is<CollectiveSpec> auto& spec, auto field) {
  field("op", spec.op);
  field("algorithm", spec.algorithm);
  field("root", spec.root);
  field("step", spec.step);
  field("least_warmups", spec.min_warmups);
  field("least_iterations", spec.min_iterations);
  field("placement", spec.placement);
  field("balance", spec.balance);
  field("cross_rail", spec.cross_rail);
  field("size_bytes", spec.size);
  field("datatype", spec.datatype);
  field("carrier", spec.transport);
  field("channels", spec.channels);
  field("always_reduce", spec.always_reduce);
  field("queue_pairs", spec.verbs.queue_pairs);
  field("split_messages", spec.verbs.split_messages);
  field("adaptive_routing", spec.verbs.adaptive_routing);
  field("relaxed_ordering", spec.verbs.relaxed_ordering);
  field("credit_dscp", spec.verbs.credit_dscp);
  field("service_level", spec.verbs.service_level);
  field("qp_timeout", spec.verbs.timeout);
  field("qp_retries", spec.verbs.retries);
}

void fields(Is<PeakProfile> auto& profile, auto field) {
  field("steady_bps", profile.steady);
  field("peak_bps", profile.peak);
  field("peak_ns", profile.peak_duration);
}

void fields(Is<Stragglers> auto& stragglers, auto field) {
  field("share", stragglers.share);
  field("delay_ns", stragglers.delay);
}

void fields(Is<Skew> auto& skew, auto field) {
  field("factor", skew.factor);
  field("hot_rank", skew.hot_rank);
}

void fields(Is<Aim> auto& aim, auto field) {
  field("workload", aim.workload);
  field("at_compute", aim.at_compute);
}

void fields(Is<Ingest> auto& ingest, auto field) {
  field("gpus", ingest.gpus);
  field("samples_per_second", ingest.samples_per_second);
  field("sample_bytes", ingest.sample_size);
}

void fields(Is<ShuffleSpec> auto& spec, auto field) {
  field("burst_bytes", spec.burst);
  field("every_ns", spec.every);
  field("connections", spec.connections);
  field("in_flight", spec.in_flight);
  field("rate_bps", spec.rate);
  field("congestion", spec.congestion);
  field("ecn", spec.ecn);
  field("load", spec.load);
  field("burst_follows_rate", spec.burst_follows_rate);
  field("preset", spec.preset);
  field("pull", spec.pull);
  field("block_bytes", spec.block);
  field("bytes_in_flight", spec.bytes_in_flight);
  field("staging_bytes", spec.staging);
  field("skew", spec.skew);
  field("incast", spec.incast);
  field("random_arrivals", spec.random_arrivals);
  field("heartbeat", spec.peak_profile);
  field("stragglers", spec.stragglers);
  field("aim", spec.aim);
  field("ingest", spec.ingest);
}

void fields(Is<ProbeSpec> auto& spec, auto field) {
  field("every_ns", spec.every);
  field("service_level", spec.service_level);
}

void fields(Is<PauseLimit> auto& limit, auto field) {
  field("share", limit.share);
  field("span_ns", limit.span);
}

void fields(Is<NamedText> auto& pair, auto field) {
  field("name", pair.name);
  field("text", pair.text);
}

void fields(Is<SwitchMetric> auto& metric, auto field) {
  field("meaning", metric.counter_kind);
  field("name", metric.name);
  field("labels", metric.labels);
  field("scale", metric.scale);
}

void fields(Is<SwitchPlan> auto& plan, auto field) {
  field("name", plan.name);
  field("url", plan.url);
  field("every_ns", plan.every);
  field("timeout_ns", plan.timeout);
  field("refresh_ns", plan.refresh);
  field("switch_label", plan.labels.device);
  field("port_label", plan.labels.port);
  field("priority_label", plan.labels.priority);
  field("peer_label", plan.labels.peer);
  field("metrics", plan.metrics);
  field("peers", plan.peers);
}

void fields(Is<WorkloadPlan> auto& workload, auto field) {
  field("name", workload.name);
  field("kind", workload.spec);
  field("dscp", workload.dscp);
  field("threads", workload.threads);
  std::visit([&](auto& spec) { fields(spec, field); }, workload.spec);
  field("ceiling_bps", workload.ceiling);
  field("expect_share", workload.expect_share);
  field("expect_dscp", workload.expect_dscp);
  field("priority", workload.priority);
  field("vrf", workload.vrf);
  field("background", workload.background);
  field("every_nic", workload.every_nic);
  field("rails", workload.rails);
  field("lost_rails", workload.lost_rails);
  field("ranks", workload.ranks);
}

void fields(Is<Plan> auto& plan, auto field) {
  field("name", plan.name);
  field("seed", plan.seed);
  field("rounds", plan.timing.rounds);
  field("warmup_ns", plan.timing.warmup);
  field("phase_ns", plan.timing.phase);
  field("deadline_ns", plan.timing.deadline);
  field("sample_every_ns", plan.monitoring.sample_every);
  field("abort_paused", plan.monitoring.abort_paused);
  field("check_paths", plan.monitoring.check_paths);
  field("only_together", plan.only_together);
  field("hosts", plan.hosts);
  field("switches", plan.switches);
  field("topology", plan.topology);
  field("workloads", plan.workloads);
  field("checks", plan.checks);
}

using Spec = decltype(WorkloadPlan::spec);

template <typename T>
concept Plain = std::is_arithmetic_v<T> || Is<T, std::string>;

template <typename T>
Json write(const T& value) {
  if constexpr (Plain<T>) {
    return value;
  } else if constexpr (Is<T, Nanos>) {
    return value.count();
  } else if constexpr (Is<T, BitRate>) {
    return value.per_second;
  } else if constexpr (Is<T, Spec>) {
    const auto* shuffle = std::get_if<ShuffleSpec>(&value);
    return shuffle != nullptr && shuffle->ingest ? kWorkloadKinds.back()
                                                 : kWorkloadKinds.at(value.index());
  } else if constexpr (std::is_enum_v<T>) {
    return kEnumNames<T>.at(static_cast<std::size_t>(value));
  } else if constexpr (InstanceOf<T, std::optional>) {
    return value ? write(*value) : Json();
  } else if constexpr (InstanceOf<T, std::vector>) {
    Json list = Json::array();
    for (const auto& item : value) {
      list.push_back(write(item));
    }
    return list;
  } else {
    Json object;
    fields(value, [&](const char* name, const auto& member) { object[name] = write(member); });
    return object;
  }
}

// A value of the stored plan, for an error.
std::string stored_value(const Json& json) {
  if (json.is_string()) {
    return quote(json.get<std::string>());
  }
  return json.is_structured() ? fmt::format("an {}", json.type_name()) : json.dump();
}

void require_field(bool holds, std::string_view key, const Json& json, std::string_view expected) {
  if (!holds) {
    fail_damaged(
        fmt::format("its plan has {} = {}, which is not {}", key, stored_value(json), expected));
  }
}

std::size_t index_of_name(std::string_view key, const Json& json,
                          std::span<const std::string_view> names) {
  const auto found = std::ranges::find(names, json.is_string() ? json.get<std::string>() : "");
  if (found == names.end()) {
    throw Error(
        Problem{fmt::format("the run's plan has {} = {}, which this crosstalk does not know", key,
                            stored_value(json)),
                "upgrade crosstalk if a newer one stored the run; otherwise it is damaged"});
  }
  return found - names.begin();
}

// The library would wrap a number that is out of range, and cut off a fraction.
template <std::integral Number>
Number whole_number(std::string_view key, const Json& json) {
  const bool fits = json.is_number_unsigned() ? std::in_range<Number>(json.get<std::uint64_t>())
                                              : json.is_number_integer() &&
                                                    std::in_range<Number>(json.get<std::int64_t>());
  require_field(fits, key, json, "a whole number in its range");
  return json.get<Number>();
}

// `key` names the value in errors.
template <typename T>
void read(std::string_view key, const Json& json, T& value) {
  if constexpr (std::integral<T> && !Is<T, bool>) {
    value = whole_number<T>(key, json);
  } else if constexpr (Plain<T>) {
    json.get_to(value);
  } else if constexpr (Is<T, Nanos>) {
    value = Nanos{whole_number<std::int64_t>(key, json)};
  } else if constexpr (Is<T, BitRate>) {
    json.get_to(value.per_second);
  } else if constexpr (Is<T, Spec>) {
    const std::array<Spec, kWorkloadKinds.size()> kinds{CollectiveSpec{}, ShuffleSpec{},
                                                        ProbeSpec{}, ShuffleSpec{}};
    value = kinds.at(index_of_name(key, json, kWorkloadKinds));
  } else if constexpr (std::is_enum_v<T>) {
    value = static_cast<T>(index_of_name(key, json, kEnumNames<T>));
  } else if constexpr (InstanceOf<T, std::optional>) {
    value.reset();
    if (!json.is_null()) {
      read(key, json, value.emplace(typename T::value_type{}));
    }
  } else if constexpr (InstanceOf<T, std::vector>) {
    require_field(json.is_array(), key, json, "a list");
    for (const Json& item : json) {
      read(key, item, value.emplace_back());
    }
  } else {
    require_field(json.is_object(), key, json, "an object");
    fields(value, [&](const char* name, auto& member) {
      if (json.contains(name)) {
        read(name, json.at(name), member);
      }
    });
  }
}

// By its key's unit.
std::string setting_text(const std::string& key, const Json& value) {
  if (value.is_string()) {
    return value;
  }
  if (value.is_number() && key.ends_with("_ns")) {
    return format_duration(Nanos{value.get<std::int64_t>()});
  }
  if (value.is_number() && key.ends_with("_bps")) {
    return format_rate({value.get<double>()});
  }
  return value.is_null() ? "" : value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

void add_settings(const std::string& stem, const Json& json, std::vector<NamedText>& settings) {
  for (const auto& [key, value] : json.items()) {
    if (value.is_object()) {
      add_settings(stem + key + ".", value, settings);
    } else if (key == "checks" || key == "avoid" ||
               (!value.is_array() && key != "name" && key != "ceiling_bps")) {
      const bool has_unit = key.ends_with("_ns") || key.ends_with("_bps");
      settings.push_back(
          {stem + key.substr(0, has_unit ? key.rfind('_') : key.size()), setting_text(key, value)});
    }
  }
}

}  // namespace

std::vector<NamedText> settings_of(const Plan& plan) {
  std::vector<NamedText> settings;
  add_settings("", write(plan), settings);
  for (const WorkloadPlan& workload : plan.workloads) {
    add_settings(workload.name + ".", write(workload), settings);
    settings.push_back({workload.name + ".carrier", transport_kind_name(workload)});
  }
  return settings;
}

std::string plan_to_json(const Plan& plan) {
  Json json = write(plan);
  // For readers. The order follows from the seed, so it is not read back.
  for (const Phase& phase : phases_of(plan)) {
    json["phases"].push_back({{"round", phase.round + 1}, {"name", phase_name(plan, phase)}});
  }
  return json.dump(2, ' ', false, Json::error_handler_t::replace);
}

Plan plan_from_json(std::string_view text) {
  try {
    Plan plan;
    read("plan", Json::parse(text), plan);
    return plan;
  } catch (const Json::exception& error) {
    fail_damaged(fmt::format("its plan cannot be read ({})", printable(error.what())));
  }
}

}  // namespace crosstalk::analysis
