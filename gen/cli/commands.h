#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gen/agent/options.h"
#include "gen/scenario/flags.h"

// What each command does, once its flags are parsed. An Error that escapes one is a refusal.

namespace crosstalk::cli {

enum class ExitStatus : std::uint8_t {
  success = 0,
  failed = 1,
  refused = 2,
  broken = 3,
  inconclusive = 4,
  interrupted = 130,
};

struct AgentFlags {
  std::string listen;
  std::optional<std::string> key_file;
  std::vector<std::string> nics;
  std::vector<agent::DpdkFlags> dpdk_ports;
  std::optional<std::string> link_rate;
  std::optional<std::string> cores;
};

// How a command reaches its agents.
struct ReachFlags {
  std::optional<std::string> hosts;
  std::optional<std::string> host_file;
  std::optional<std::string> key_file;
};

struct DoctorFlags {
  ReachFlags reach;
  std::optional<std::string> scenario;
  std::optional<std::string> roce_dscp;
  std::optional<std::string> tcp_dscp;
  bool json = false;
};

struct RunFlags {
  ReachFlags reach;
  std::string scenario;
  std::optional<std::string> out;
  std::vector<std::string> overrides;
  bool dry_run = false;
  bool json = false;
};

struct SweepFlags {
  ReachFlags reach;
  scenario::Given given;
  std::optional<std::string> beside;
  std::vector<std::string> overrides;
  bool dry_run = false;
  bool json = false;
};

struct EstimateFlags {
  scenario::Given given;
  std::optional<std::string> scenario;
  bool json = false;
};

struct BudgetFlags {
  ReachFlags reach;
  std::string scenario;
  std::optional<std::string> out;
  std::vector<std::string> overrides;
  std::optional<std::string> workload;
  std::optional<std::string> resolution;
  bool json = false;
};

struct ReportFlags {
  std::string run;
  bool json = false;
};

ExitStatus run_agent(const AgentFlags& flags);
ExitStatus run_scenario(const RunFlags& flags);
ExitStatus run_doctor(const DoctorFlags& flags);
ExitStatus run_sweep(const SweepFlags& flags);
ExitStatus run_estimate(const EstimateFlags& flags);
ExitStatus run_budget(const BudgetFlags& flags);
ExitStatus report(const ReportFlags& flags);
// Each writes to standard output if there is no path.
ExitStatus make_key(const std::optional<std::string>& path);
ExitStatus write_starter(const std::optional<std::string>& path);

// Each line of `text` on standard error, as an error.
void complain(std::string_view text);

}  // namespace crosstalk::cli
