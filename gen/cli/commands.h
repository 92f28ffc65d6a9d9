#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "gen/agent/options.h"
#include "gen/commands/flags.h"

// The flags and the entry point of each command. main.cc parses the command line into one of these
// structs, and calls the matching function. An Error that escapes from it gives the exit status
// `refused`, which promises that no load was sent. So a command must catch any later error itself.

namespace crosstalk::cli {

enum class ExitStatus : std::uint8_t {
  success = 0,
  failed = 1,   // A check failed, a problem was found, or a change made things worse.
  refused = 2,  // The command stopped before it sent any load.
  broken = 3,   // A run could not finish, or its output was lost.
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
  bool watch_parent = false;
  std::optional<std::string> tunnel;
};

// How a command reaches its agents.
struct AgentAccessFlags {
  std::optional<std::string> hosts;
  std::optional<std::string> host_file;
  std::optional<std::string> key_file;
  std::optional<std::string> launch;
  std::optional<std::string> agent_program;
  std::string agent_flags;
  std::optional<std::string> host_group;
  bool copy = false;
  std::optional<std::string> selector;
  std::string pod_namespace;
};

struct DoctorFlags {
  AgentAccessFlags agent_access;
  std::optional<std::string> scenario;
  std::optional<std::string> roce_dscp;
  std::optional<std::string> tcp_dscp;
  bool all_dscps = false;
  bool json = false;
};

struct PathsFlags {
  AgentAccessFlags agent_access;
  std::optional<std::string> scenario;
  std::vector<std::string> overrides;
  bool json = false;
};

// Extra material to store with a run, and the address on which to serve its live metrics.
struct RecordFlags {
  std::vector<std::string> attachments;
  std::string note;
  std::optional<std::string> metrics;
};

struct RunFlags {
  AgentAccessFlags agent_access;
  RecordFlags record;
  std::string scenario;
  std::optional<std::string> out;
  std::vector<std::string> overrides;
  bool dry_run = false;
  bool json = false;
  bool verbose = false;
};

struct SweepFlags {
  AgentAccessFlags agent_access;
  scenario::FlagValues values;
  std::optional<std::string> beside;
  std::optional<std::string> html;
  std::vector<std::string> overrides;
  bool dry_run = false;
  bool json = false;
};

struct EstimateFlags {
  scenario::FlagValues values;
  std::optional<std::string> scenario;
  bool json = false;
};

struct BudgetFlags {
  AgentAccessFlags agent_access;
  std::string scenario;
  std::optional<std::string> out;
  std::vector<std::string> overrides;
  std::optional<std::string> workload;
  std::optional<std::string> resolution;
  bool json = false;
};

struct MatrixFlags {
  AgentAccessFlags agent_access;
  std::string scenario;
  std::vector<std::string> overrides;
  std::vector<std::string> varied;
  std::vector<std::string> fabrics;
  std::optional<std::string> restore;
  std::optional<std::string> command_timeout;
  std::optional<std::string> margin;
  std::optional<std::string> out;
  std::optional<std::string> resume;  // An empty string means the folder given to --out.
  bool dry_run = false;
  bool json = false;
};

struct ImportFlags {
  AgentAccessFlags agent_access;  // Only its hosts are used.
  std::vector<std::string> files;
  std::optional<std::string> out;
  std::optional<std::uint32_t> gpus;
  std::optional<std::uint32_t> gpus_per_host;
  bool json = false;
};

struct ReportFlags {
  std::string run;
  bool json = false;
  bool verbose = false;
  std::optional<std::string> html;
  std::optional<std::string> csv;
  std::optional<std::string> samples;
  std::optional<std::string> junit;
  std::optional<std::string> trace;
  std::optional<std::string> open_metrics;
};

// These are also the flags of `trend`.
struct CompareFlags {
  std::vector<std::string> runs;
  std::optional<std::string> margin;
  std::optional<std::string> html;
  bool json = false;
};

struct AcceptFlags {
  AgentAccessFlags agent_access;
  RecordFlags record;
  scenario::FlagValues values;
  std::vector<std::string> only;
  std::optional<std::string> out;
  std::optional<std::string> resume;  // An empty string means the folder given to --out.
  bool quick = false;
  bool keep_going = false;
  bool show_profile = false;
  bool dry_run = false;
  bool json = false;
};

ExitStatus run_agent(const AgentFlags& flags);
ExitStatus run_scenario(const RunFlags& flags);
ExitStatus run_doctor(const DoctorFlags& flags);
ExitStatus run_paths(const PathsFlags& flags);
ExitStatus run_sweep(const SweepFlags& flags);
ExitStatus run_estimate(const EstimateFlags& flags);
ExitStatus run_budget(const BudgetFlags& flags);
ExitStatus run_matrix(const MatrixFlags& flags);
ExitStatus run_import(const ImportFlags& flags);
std::span<const scenario::FlagInfo> accept_flags();
ExitStatus run_acceptance(const AcceptFlags& flags);
ExitStatus report(const ReportFlags& flags);
ExitStatus compare(const CompareFlags& flags);
ExitStatus show_trend(const CompareFlags& flags);
// These three write to standard output if there is no path.
ExitStatus make_key(const std::optional<std::string>& path);
ExitStatus write_starter(const std::optional<std::string>& path);
ExitStatus write_schema(const std::optional<std::string>& path);

// Prints `text` on standard error, with "error: " before each line that is not indented.
void print_error(std::string_view text);

}  // namespace crosstalk::cli
