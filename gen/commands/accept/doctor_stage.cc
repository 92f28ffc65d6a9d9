#include "gen/commands/accept/doctor_stage.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/findings/finding_text.h"
#include "core/util/text.h"

namespace crosstalk::accept {

controller::DoctorOptions doctor_options(const AcceptOptions& options, Dscp roce, Dscp tcp) {
  // This many are enough to tell a port's fault from a peer's, and keep the check linear in size.
  constexpr std::uint32_t kMaxPeers = 16;
  const Topology& given = options.profile.topology;
  return {.hosts = options.host_list.hosts,
          .nic_filter = options.host_list.ranks,
          .switches = options.profile.switches,
          .roce = {roce},
          .tcp = {tcp},
          .max_peers = kMaxPeers,
          // The leaves are left to discovery, so that they can be compared with the profile's.
          .topology = {.spines = given.spines, .probe_rate = given.probe_rate}};
}

analysis::PreflightReport run_doctor_stage(const AcceptSetup& setup, const protocol::Access& access,
                                           analysis::StageResult& stage_result) {
  using analysis::Finding;
  const auto check_hosts = [&] {
    return analysis::assess_preflight(controller::run_doctor_checks(
        doctor_options(setup.options, setup.roce_dscp, setup.tcp_dscp), access));
  };
  analysis::PreflightReport found = check_hosts();
  std::vector<Finding> first_findings;
  if (!found.findings.empty()) {
    first_findings = std::exchange(found, check_hosts()).findings;
  }
  std::vector<std::string> unrepeated;
  for (const Finding& finding : first_findings) {
    // Errors that a link has counted are real, even if the second check sees no more.
    if (finding.code == analysis::FindingCode::loss) {
      found.findings.push_back(finding);
    } else if (std::ranges::none_of(found.findings, [&](const Finding& again) {
                 return again.code == finding.code && again.where == finding.where;
               })) {
      unrepeated.push_back(title_in_words(finding));
    }
  }
  stage_result.verdict =
      unrepeated.empty() ? analysis::Verdict::pass : analysis::Verdict::inconclusive;
  stage_result.note = found.findings.empty()
                          ? "the ports' settings match, and every path that was tried works"
                          : "see the findings";
  if (!unrepeated.empty()) {
    stage_result.note =
        fmt::format("the first try found {}, and the second did not", list_briefly(unrepeated));
  }
  return found;
}

}  // namespace crosstalk::accept
