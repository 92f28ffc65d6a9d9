#include "gen/commands/nccl_environment.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <set>

#include "core/algorithms/operations.h"
#include "core/algorithms/shape.h"
#include "core/util/error.h"
#include "core/util/text.h"
#include "gen/scenario/toml/parsers.h"

namespace crosstalk::scenario {
namespace {

// NCCL reads a number as C does, in any base, and ignores what follows it.
std::optional<std::int64_t> leading_number(std::string_view given, int base = 0) {
  const std::string text = lowercase(trim(given));
  const bool is_binary = base == 0 && text.starts_with("0b");
  const char* start = text.c_str() + (is_binary ? 2 : 0);
  char* end = nullptr;
  const std::int64_t value = std::strtoll(start, &end, is_binary ? 2 : base);
  return end != start ? std::optional(value) : std::nullopt;
}

// NCCL_ALGO and NCCL_PROTO are lists such as "ring,tree" or "^ll128". Lists for single operations
// may follow, as in "ring;allreduce:tree". Returns the names in `ours` that are allowed for `op`.
std::vector<std::string> allowed_by(const std::string& text, Op op, std::vector<std::string> ours,
                                    std::initializer_list<std::string> others) {
  std::string function(name_of(op));
  std::erase(function, '_');
  const std::string lists = lowercase(text);
  std::string_view list = "^";
  for (const std::string_view part : split(lists, ';')) {
    const auto halves = split(part, ':');
    list = !trim(part).empty() && (halves.size() == 1 || trim(halves[0]) == function)
               ? trim(halves.back())
               : list;
  }
  const bool excludes = list.starts_with('^');
  std::vector<std::string> known = ours;
  known.insert(known.end(), others);
  std::set<std::string> named;
  for (const std::string_view name : split(list.substr(excludes ? 1 : 0), ',')) {
    if (!trim(name).empty()) {
      named.insert(known[parse_choice(std::string(name), known)]);
    }
  }
  std::erase_if(ours, [&](const std::string& name) { return named.contains(name) == excludes; });
  return ours;
}

// nccl-tests groups its processes by a function of their ranks. With a process for each NIC,
// "MOD n" and "AND n-1" give one group for each of n rails.
std::uint32_t rail_groups(bool is_mask, std::optional<std::int64_t> number) {
  constexpr std::int64_t kMaxGroups = 64;
  const std::int64_t groups = std::min(number.value_or(-1), kMaxGroups) + (is_mask ? 1 : 0);
  if (groups < 1 || groups > kMaxGroups ||
      (is_mask && !std::has_single_bit(static_cast<std::uint64_t>(groups)))) {
    fail(
        "only a split into one group for each NIC is supported, such as the mask 0x7 or \"MOD 8\"; "
        "change the variable, or unset it");
  }
  return static_cast<std::uint32_t>(groups);
}

class VariableFollower {
 public:
  VariableFollower(const FlagValues& environment, const FlagReader& flags, Problems& problems,
                   analysis::SweepPlan& sweep)
      : variables_(environment, problems),
        flags_(flags),
        unused_(environment),
        sweep_(sweep),
        workload_(sweep.plan.workloads.front()),
        spec_(std::get<CollectiveSpec>(workload_.spec)) {}

  void follow_all() {
    if (!flags_.has("--transport")) {
      follow_transport();
    }
    if (spec_.transport == TransportKind::rdma) {
      follow_ports();
      follow_queue_pairs();
    }
    if (spec_.transport == TransportKind::rdma && !flags_.has("--dscp")) {
      follow_traffic_class();
    }
    follow_choices();
    follow_nccl_tests();
    if (!followed_.empty()) {
      sweep_.notes.push_back(fmt::format("Following {}", join(followed_, " ")));
    }
    std::vector<std::string> ignored;
    for (const auto& [name, value] : unused_) {
      ignored.push_back(name);
    }
    if (!ignored.empty()) {
      sweep_.notes.push_back(fmt::format("Ignoring {}", join(ignored, " ")));
    }
  }

 private:
  void follow(const char* name, const std::function<void(const std::string&)>& use) {
    if (variables_.read(name, use)) {
      followed_.push_back(fmt::format("{}={}", name, unused_.at(name)));
      unused_.erase(name);
    }
  }

  // A negative number selects NCCL's default, and so does text that is no number.
  void follow_number(const char* name, std::int64_t minimum, std::int64_t maximum,
                     const std::function<void(std::uint32_t)>& use) {
    follow(name, [&](const std::string& text) {
      const std::optional<std::int64_t> value = leading_number(text);
      if (!value) {
        sweep_.notes.push_back(
            fmt::format("{}={} is not a number, so the default applies, as in NCCL.", name, text));
      } else if (*value >= 0) {
        use(static_cast<std::uint32_t>(parse_between(std::to_string(*value), minimum, maximum)));
      }
    });
  }

  // Launch scripts often exceed what these fields of a queue pair can hold.
  void follow_capped(const char* name, std::uint8_t& target, std::uint8_t maximum) {
    follow_number(name, 0, INT32_MAX, [&](std::uint32_t value) {
      target = static_cast<std::uint8_t>(std::min<std::uint32_t>(value, maximum));
      if (value > maximum) {
        sweep_.notes.push_back(fmt::format("{} cannot exceed {}, so that is used.", name, maximum));
      }
    });
  }

  template <typename Member, typename Value>
  void set_on_hosts(Member HostSettings::* member, const Value& value) {
    for (Host& host : sweep_.plan.hosts) {
      host.settings.*member = value;
    }
  }

  void follow_transport() {
    follow("NCCL_NET", [&](const std::string& text) {
      spec_.transport = lowercase(text) == "socket" ? TransportKind::kernel : spec_.transport;
    });
    follow_number("NCCL_IB_DISABLE", 0, INT32_MAX, [&](std::uint32_t value) {
      spec_.transport = value != 0 ? TransportKind::kernel : spec_.transport;
    });
  }

  void follow_ports() {
    follow("NCCL_IB_HCA",
           [&](const std::string& text) { set_on_hosts(&HostSettings::rdma_filter, text); });
    follow_number("NCCL_IB_GID_INDEX", 0, 255,
                  [&](std::uint32_t index) { set_on_hosts(&HostSettings::gid_index, index); });
    follow_number("NCCL_IB_PKEY", 0, UINT16_MAX, [&](std::uint32_t index) {
      set_on_hosts(&HostSettings::pkey_index, static_cast<std::uint16_t>(index));
    });
    follow("NCCL_IB_ADDR_FAMILY", [&](const std::string& text) {
      set_on_hosts(&HostSettings::address_family,
                   one_of<AddressFamily>({{"af_inet", AddressFamily::ipv4},
                                          {"af_inet6", AddressFamily::ipv6}})(text));
    });
  }

  // A traffic class is the whole ToS byte: the DSCP, followed by two ECN bits.
  void follow_traffic_class() {
    follow_number("NCCL_IB_TC", 0, 255, [&](std::uint32_t value) {
      spec_.verbs.credit_dscp = workload_.dscp = static_cast<Dscp>(value >> 2);
    });
    follow_number("NCCL_IB_FIFO_TC", 0, 255, [&](std::uint32_t value) {
      spec_.verbs.credit_dscp = static_cast<Dscp>(value >> 2);
    });
  }

  void follow_queue_pairs() {
    VerbsSettings& verbs = spec_.verbs;
    const auto follow_switch = [&](const char* name, auto& target) {
      follow_number(name, 0, 2, [&](std::uint32_t value) { target = value != 0; });
    };
    follow_switch("NCCL_IB_SPLIT_DATA_ON_QPS", verbs.split_messages);
    follow_switch("NCCL_IB_ECE_ENABLE", verbs.ece);
    follow_switch("NCCL_IB_PCI_RELAXED_ORDERING", verbs.relaxed_ordering);
    follow_switch("NCCL_IB_ADAPTIVE_ROUTING", verbs.adaptive_routing);
    follow_number("NCCL_IB_SL", 0, 15, [&](std::uint32_t level) {
      verbs.service_level = static_cast<std::uint8_t>(level);
    });
    follow_number("NCCL_IB_QPS_PER_CONNECTION", 1, 128, [&](std::uint32_t count) {
      verbs.queue_pairs = count;
      verbs.queue_pairs_follow_bonds = false;
    });
    follow_capped("NCCL_IB_TIMEOUT", verbs.timeout, 31);
    follow_capped("NCCL_IB_RETRY_CNT", verbs.retries, 7);
  }

  // NCCL applies none of these to sends and receives.
  void follow_choices() {
    if (is_pairwise(spec_.op)) {
      return;
    }
    if (!flags_.has("--algorithm")) {
      follow("NCCL_ALGO", [&](const std::string& text) { follow_algorithms(text); });
    }
    if (!flags_.has("--protocol")) {
      follow("NCCL_PROTO", [&](const std::string& text) { follow_protocols(text); });
    }
    if (!flags_.has("--channels")) {
      for (const auto& [name, limit] : {std::pair{"NCCL_MIN_NCHANNELS", &spec_.min_channels},
                                        {"NCCL_MAX_NCHANNELS", &spec_.max_channels}}) {
        follow_number(name, 0, INT32_MAX, [target = limit](std::uint32_t count) {
          *target = std::clamp(count, 1U, collectives::kMaxChannels);
        });
      }
    }
  }

  void follow_algorithms(const std::string& text) {
    const auto allowed =
        allowed_by(text, spec_.op, {"ring", "tree"},
                   {"collnet", "collnetdirect", "collnetchain", "nvls", "nvlstree", "pat"});
    if (allowed.empty()) {
      fail(
          "crosstalk has only NCCL's Ring and Tree algorithms; allow one of them, or give "
          "--algorithm");
    }
    spec_.chooses_algorithm = allowed.size() > 1;
    spec_.algorithm = spec_.op == Op::all_reduce ? allowed.front() : "ring";
    if (spec_.algorithm != allowed.front()) {
      sweep_.notes.emplace_back("Only all_reduce has a tree, so the ring is used.");
    }
  }

  void follow_protocols(const std::string& text) {
    const ChoiceParser<Protocol> protocols = named<Protocol>();
    const auto allowed = allowed_by(text, spec_.op, protocols.names, {});
    if (allowed.empty()) {
      fail("this leaves no protocol; allow Simple, LL or LL128");
    }
    spec_.protocol = protocols(allowed.front());
    spec_.chooses_protocol = allowed.size() > 1;
    for (const std::string& name : protocols.names) {
      if (spec_.chooses_protocol && std::ranges::count(allowed, name) == 0) {
        spec_.excluded_protocol = protocols(name);
      }
    }
  }

  void follow_nccl_tests() {
    follow("NCCL_TESTS_MIN_BW",
           [&](const std::string& text) { sweep_.min_busbw = parse_number(text); });
    if (variables_.has("NCCL_TESTS_SPLIT_MASK")) {
      follow("NCCL_TESTS_SPLIT_MASK", [&](const std::string& text) {
        split_into(rail_groups(true, leading_number(text, 16)));
      });
      return;
    }
    follow("NCCL_TESTS_SPLIT", [&](const std::string& text) {
      const std::size_t digits = std::min(text.find_first_of("0123456789"), text.size());
      const std::string operation = lowercase(trim(text.substr(0, digits)));
      const bool is_mask = operation == "and" || operation == "&";
      const bool is_known = is_mask || operation == "mod" || operation == "%";
      split_into(
          rail_groups(is_mask, is_known ? leading_number(text.substr(digits)) : std::nullopt));
    });
  }

  void split_into(std::uint32_t groups) {
    if (groups == 1) {
      return;
    }
    if (spec_.op == Op::alltoall || sweep_.required_nics > 1) {
      fail("a split works only with -g 1, and not for alltoall; unset the variable");
    }
    sweep_.groups = groups;
    spec_.placement = Placement::rail;
  }

  FlagReader variables_;
  const FlagReader& flags_;
  FlagValues unused_;
  std::vector<std::string> followed_;
  analysis::SweepPlan& sweep_;
  WorkloadPlan& workload_;
  CollectiveSpec& spec_;
};

}  // namespace

void follow_nccl_environment(const FlagValues& environment, const FlagReader& flags,
                             Problems& problems, analysis::SweepPlan& sweep) {
  VariableFollower(environment, flags, problems, sweep).follow_all();
}

}  // namespace crosstalk::scenario
