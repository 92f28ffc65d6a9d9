#include "gen/cli/common.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>

#include "analysis/report/export/acceptance_json.h"
#include "analysis/studies/compare/comparison.h"
#include "core/util/error.h"
#include "core/util/secret.h"
#include "core/util/text.h"
#include "gen/launch/pods.h"
#include "gen/scenario/overrides.h"
#include "gen/scenario/toml/parsers.h"

namespace crosstalk::cli {
namespace {

using analysis::RunState;
using analysis::Verdict;

}  // namespace

std::optional<std::string> from_environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? std::optional<std::string>(value) : std::nullopt;
}

protocol::Key load_key(const std::optional<std::string>& flag) {
  const auto path = flag ? flag : from_environment("CROSSTALK_KEY_FILE");
  if (!path) {
    fail(
        "no key was given; create one with `crosstalk keygen FILE`, copy it to every host, and "
        "give --key-file or set CROSSTALK_KEY_FILE. Or let a controller start the agents itself, "
        "with --launch ssh");
  }
  const protocol::KeyFile file = protocol::read_key_file(*path);
  if (file.warning) {
    std::cerr << fmt::format("warning: {}\n", *file.warning);
  }
  return file.key;
}

AgentAccess::AgentAccess(const AgentAccessFlags& flags, std::span<const Host> hosts) {
  if (!flags.launch) {
    running_agents_.key = load_key(flags.key_file);
    return;
  }
  launch::LaunchOptions options{.launcher = scenario::named<launch::Launcher>()(*flags.launch),
                                .program = flags.agent_program,
                                .copy = flags.copy,
                                .pod_namespace = flags.pod_namespace};
  std::istringstream words(flags.agent_flags);
  for (std::string word; words >> word;) {
    options.flags.push_back(word);
  }
  std::cerr << fmt::format("Launching {} through {}\n", count_of(hosts.size(), "agent"),
                           *flags.launch);
  launched_ = std::make_unique<launch::LaunchedAgents>(options, hosts);
}

std::optional<scenario::HostSource> host_source(const AgentAccessFlags& flags) {
  const auto allocation = from_environment("SLURM_JOB_NODELIST");
  if (flags.launch == "slurm" && !allocation) {
    fail(
        "--launch slurm: not inside a Slurm allocation; run this command under `salloc`, or in a "
        "batch script");
  }
  if (flags.launch == "slurm" && flags.copy) {
    fail("--copy does not work through Slurm; run the bundle from a folder that the nodes share");
  }
  if (flags.launch != "kubectl" && (flags.selector || !flags.pod_namespace.empty())) {
    fail("--selector and --namespace choose pods; add --launch kubectl, or remove them");
  }
  if (flags.selector) {
    return scenario::HostSource{"--selector",
                                launch::list_pods(*flags.selector, flags.pod_namespace)};
  }
  if (flags.hosts) {
    return scenario::HostSource{"--hosts", *flags.hosts};
  }
  if (flags.host_file) {
    return scenario::HostSource{"--hostfile", *flags.host_file, true, flags.host_group};
  }
  if (flags.launch == "slurm" && allocation) {
    return scenario::HostSource{"SLURM_JOB_NODELIST", *allocation};
  }
  if (const auto list = from_environment("CROSSTALK_HOSTS")) {
    return scenario::HostSource{"CROSSTALK_HOSTS", *list};
  }
  return std::nullopt;
}

std::string listed_switches() { return from_environment("CROSSTALK_SWITCHES").value_or(""); }

scenario::Input input_of(const std::string& path, std::vector<std::string> overrides,
                         const AgentAccessFlags& agent_access) {
  scenario::require_consistent(overrides);
  return {path, protocol::read_input_file(path, "scenario"), std::move(overrides),
          host_source(agent_access), listed_switches()};
}

std::vector<NamedText> read_attachments(const RecordFlags& flags) {
  std::vector<NamedText> files;
  for (const std::string& path : flags.attachments) {
    const std::string name = std::filesystem::path(path).filename();
    if (std::ranges::count(files, name, &NamedText::name) > 0) {
      fail("--attach: two files are named {}, and `compare` pairs them by name; rename one",
           quote(name));
    }
    files.push_back({name, hide_secrets_in(protocol::read_input_file(path, "attachment"))});
  }
  return files;
}

std::unique_ptr<controller::LiveMetrics> serve_metrics(const RecordFlags& flags) {
  if (!flags.metrics) {
    return nullptr;
  }
  const auto [host, port] = scenario::split_address(*flags.metrics);
  const auto address = IpAddress::parse(host == "localhost" ? "127.0.0.1" : host);
  if (!address || port.value_or(0) == 0) {
    fail(
        "--metrics: {} is not a valid address and port; write one such as 127.0.0.1:9471, or "
        "0.0.0.0:9471 for every interface",
        quote(*flags.metrics));
  }
  return std::make_unique<controller::LiveMetrics>(*address, port.value_or(0));
}

// This does not use `read_input_file`, because accept.json can exceed that function's size limit.
analysis::Acceptance read_acceptance(const std::string& path) {
  return analysis::acceptance_from_json(controller::read_results_file(path), path);
}

controller::RunFolder folder_to_resume(const std::string& resume,
                                       const std::optional<std::string>& out,
                                       const controller::Resumable& kind) {
  const std::string path = resume.empty() ? out.value_or("") : resume;
  if (path.empty() || out.value_or(path) != path) {
    fail(
        "--resume: give the folder of the unfinished {}; if --out is given too, it must be the "
        "same",
        kind.title);
  }
  return controller::RunFolder::to_resume(path, kind);
}

double margin_of(const std::optional<std::string>& flag) {
  double margin = analysis::kDefaultMargin;
  scenario::Problems problems;
  problems.attempt({"--margin"}, "", [&] { margin = flag ? parse_share(*flag) : margin; });
  problems.throw_if_any();
  return margin;
}

void require_new_file(const std::optional<std::string>& path) {
  if (path && *path != "-") {
    controller::write_new_file(*path, "", controller::kReadableByAll);
    std::filesystem::remove(*path);
  }
}

void write_if_requested(const std::optional<std::string>& path,
                        const std::function<void(std::ostream&)>& write) {
  if (path == "-") {
    write(std::cout);
  } else if (path) {
    controller::write_new_file(*path, write);
    std::cerr << fmt::format("Wrote {}\n", printable(*path));
  }
}

void print_results_location(const controller::RunFolder& folder) {
  std::cerr << fmt::format("Results are in {}; open {} there for the charts\n",
                           printable(folder.path()), controller::kPageName);
}

ExitStatus save_results(ExitStatus status, const std::function<void()>& save) {
  try {
    save();
    return status;
  } catch (const Error& error) {
    print_error(error.what());
    return ExitStatus::broken;
  }
}

ExitStatus status_of(RunState state, Verdict verdict) {
  if (state != RunState::complete) {
    return state == RunState::interrupted ? ExitStatus::interrupted : ExitStatus::broken;
  }
  if (verdict == Verdict::fail) {
    return ExitStatus::failed;
  }
  return verdict == Verdict::inconclusive ? ExitStatus::inconclusive : ExitStatus::success;
}

ExitStatus write_file_or_stdout(const std::optional<std::string>& path, std::string_view text,
                                unsigned permissions, std::string_view next_step) {
  if (!path || *path == "-") {
    std::cout << text;
  } else {
    controller::write_new_file(*path, text, permissions);
    std::cerr << fmt::format("Wrote {}. {}\n", printable(*path), next_step);
  }
  return ExitStatus::success;
}

void print_error(std::string_view text) {
  for (const std::string_view line : split(text, '\n')) {
    std::cerr << fmt::format("{}{}\n", line.starts_with(' ') ? "" : "error: ", line);
  }
}

}  // namespace crosstalk::cli
