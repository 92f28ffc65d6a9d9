#include "gen/commands/accept/accept.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <iostream>

#include "analysis/studies/doctor/preflight_columns.h"
#include "core/util/error.h"
#include "core/util/text.h"
#include "gen/commands/accept/doctor_stage.h"
#include "gen/commands/accept/forecast.h"
#include "gen/commands/accept/retest.h"
#include "gen/commands/accept/stage_runner.h"
#include "gen/commands/doctor.h"
#include "gen/controller/agents.h"

namespace crosstalk::accept {
namespace {

using analysis::Finding;
using analysis::FindingCode;

void record_setup(const AcceptSetup& setup, analysis::Acceptance& acceptance) {
  acceptance.classes = setup.dscp_notes;
  acceptance.roce_dscp = setup.roce_dscp;
  acceptance.tcp_dscp = setup.tcp_dscp != setup.roce_dscp && setup.dscp_notes.size() > 1
                            ? std::optional(setup.tcp_dscp)
                            : std::nullopt;
  std::vector<std::string> unlisted;
  for (const Nic& nic : setup.nics) {
    acceptance.nics.push_back(nic.name);
    acceptance.emulated |= nic.port.emulated;
    for (const auto& [what, value] : analysis::metadata_of(nic.port, setup.options.transport)) {
      acceptance.facts.push_back({what, nic.name, value});
    }
    if (nic.switch_port.empty() && setup.options.cables.count > 0) {
      unlisted.push_back(nic.name);
    }
  }
  if (!unlisted.empty()) {
    acceptance.warnings.push_back(
        fmt::format("the --cabling file has no line for {}", list_briefly(unlisted)));
  }
}

// Lists every setting that decides what is run and how it is judged. It is stored in the folder,
// and --resume requires the same text, so its format must not change.
std::string settings_fingerprint(const AcceptOptions& options) {
  const Plan names{.hosts = options.host_list.hosts};
  const auto dscp_text = [](std::optional<Dscp> dscp) {
    return dscp ? format_dscp(*dscp) : "from DCB";
  };
  std::vector<std::string> stages;
  std::ranges::transform(options.stages, std::back_inserter(stages),
                         [](Stage stage) { return std::string(name_of(stage)); });
  return fmt::format(
      "hosts: {}\nstages: {}\nquick: {}\nsoak: {}\ntransport: {}\nRoCE: {}\nTCP: {}\n{}",
      join(rank_names(names, {.ranks = options.host_list.ranks}), ","), join(stages, ","),
      options.quick, format_duration(options.soak),
      options.transport == TransportKind::rdma ? "rdma" : "tcp", dscp_text(options.roce_dscp),
      dscp_text(options.tcp_dscp), options.profile.text);
}

}  // namespace

void test_fabric(AcceptOptions options, const protocol::Access& access,
                 controller::RunFolder& folder, controller::LiveMetrics* metrics,
                 analysis::Acceptance& acceptance) {
  analysis::PreflightData inspection = controller::inspect_hosts(
      doctor_options(options, options.roce_dscp.value_or(0), 0), access,
      needs_spines(options) ? controller::FindSpines::always : controller::FindSpines::if_crossed);
  if (!inspection.lost_agents.empty() && !options.keep_going) {
    fail("{}\n  {}", controller::AgentsFailed(inspection.lost_agents, true).what(), kKeepGoingHint);
  }
  AcceptSetup setup = make_setup(std::move(options), inspection);
  inspection.roce_dscp = setup.roce_dscp;
  record_setup(setup, acceptance);
  if (inspection.plan.topology.has_multiple_planes()) {
    acceptance.warnings.emplace_back(
        "some NICs have no path to each other; unless the fabric is rail-only, check its spines");
  }
  // A NIC that cannot be tested fails the fabric, even if the doctor stage was not requested.
  for (const Finding& finding : analysis::assess_preflight(inspection).findings) {
    if (finding.code == FindingCode::unreachable || finding.code == FindingCode::host_not_ready) {
      acceptance.findings.push_back(finding);
    }
  }
  folder.create_resumable(controller::kResumableAcceptance, settings_fingerprint(setup.options));
  if (auto& earlier = setup.options.earlier) {
    const std::string path = std::filesystem::relative(setup.options.earlier_folder, folder.path());
    relocate_runs(path, *earlier);
    acceptance.earlier = {path, earlier->started_at, earlier->findings};
  }
  std::cerr
      << (acceptance.earlier
              ? "Only what failed or was left out is tested again, so this is an upper bound.\n"
              : "")
      << forecast_to_text(forecast_of(setup)) << join(setup.dscp_notes, "\n")
      << fmt::format("\nLoad: up to line rate, on {}\n", list_briefly(acceptance.nics));
  run_stages(std::move(setup), access, folder, metrics, acceptance);
}

}  // namespace crosstalk::accept
