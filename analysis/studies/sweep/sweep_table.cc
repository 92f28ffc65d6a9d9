// Prints a sweep in exactly the layout of nccl-tests, so that existing parsers can read it. Every
// line except the data rows begins with #.

#include <fmt/core.h>

#include <algorithm>

#include "analysis/studies/sweep/sweep.h"
#include "core/algorithms/algorithms.h"
#include "core/algorithms/operations.h"
#include "core/model/description.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

std::string comment_line(std::string_view text) { return fmt::format("# {}\n", printable(text)); }

std::string program_name(const SweepPlan& sweep) {
  return fmt::format("{}_perf", name_of(sweep.spec().op));
}

// Prints two decimals, or fewer if the number would be wider than `width`.
std::string fit_number(double value, std::size_t width) {
  std::string text;
  for (int decimals = 2; decimals >= 0 && (text.empty() || text.size() > width); --decimals) {
    text = fmt::format("{:{}.{}f}", value, width, decimals);
  }
  return text;
}

std::string method_text(const CollectiveSpec& spec) {
  return fmt::format(
      "{} with the {} protocol",
      is_pairwise(spec.op) ? "Sends and receives" : collectives::algorithm_of(spec).title,
      protocol_title(spec.protocol));
}

// Writes a line for each range of sizes with the same algorithm and protocol.
std::string choice_comments(const SweepPlan& sweep) {
  std::vector<CollectiveSpec> specs = sweep.specs();
  std::ranges::stable_sort(specs, {}, &CollectiveSpec::size);
  std::string text;
  for (auto first = specs.begin(); first != specs.end();) {
    const auto end = std::find_if(first, specs.end(), [&](const CollectiveSpec& each) {
      return each.algorithm != first->algorithm || each.protocol != first->protocol;
    });
    const Bytes last = std::prev(end)->size;
    text += comment_line(fmt::format("  {}{}: {}", format_size(first->size),
                                     last > first->size ? " to " + format_size(last) : "",
                                     method_text(*first)));
    first = end;
  }
  return text;
}

std::string header_comments(const SweepPlan& sweep) {
  const WorkloadPlan& workload = sweep.workload();
  const CollectiveSpec& spec = sweep.spec();
  std::string text = comment_line(fmt::format(
      "{} over {}, {}, from host memory. The two halves of a row are separate measurements.",
      spec.follows_nccl() ? "NCCL's choices" : method_text(spec),
      workload.uses_rdma() ? "RDMA" : "kernel TCP", format_dscp(workload.dscp)));
  if (spec.follows_nccl()) {
    text += choice_comments(sweep);
  }
  if (workload.ceiling) {
    text += comment_line(
        fmt::format("The links allow a busbw of {:.4g} GB/s.", workload.ceiling->per_second / 8e9));
  }
  if (workload.every_nic) {
    text += comment_line("Each NIC will be a rank. A dry run lists only one for each host.");
  }
  if (is_emulated(sweep.plan)) {
    text += comment_line("These figures are emulated: they come from Soft-RoCE or virtual ports.");
  }
  for (const WorkloadPlan& load : std::span{sweep.plan.workloads}.subspan(1)) {
    text += comment_line(fmt::format("Background load {}: {}.", load.name, describe(load)));
  }
  for (const std::string& note : sweep.notes) {
    text += comment_line(note);
  }
  return text;
}

std::string device_lines(const SweepPlan& sweep) {
  std::string text = "# Using devices\n";
  for (std::size_t rank = 0;
       const auto& [group, host, number, pci_address, name] : sweep_devices(sweep)) {
    text += printable(fmt::format("#  Rank {:2} Group {:2} Pid {:6} on {:>10} device {:2} [{}] {}",
                                  rank++, group, 0, host, number, pci_address, name));
    text += '\n';
  }
  return text;
}

std::string heading_line(std::string_view left_columns, std::string_view cell_columns) {
  return fmt::format("#{}{}{}\n", left_columns, cell_columns, cell_columns);
}

}  // namespace

SweepColumns sweep_columns(const SweepPlan& sweep) {
  const CollectiveSpec& spec = sweep.spec();
  const bool sums =
      spec.op == Op::all_reduce || spec.op == Op::reduce_scatter || spec.op == Op::sendrecv;
  return {kNcclTypeNames.at(static_cast<std::size_t>(spec.datatype)), sums ? "sum" : "none",
          spec.op == Op::broadcast ? std::int64_t{spec.root} : -1};
}

bool shows_wrong(const SweepPlan& sweep, const SweepRow& row, const SweepCell& cell) {
  const bool has_no_in_place = is_pairwise(sweep.spec().op) && &cell == &row.cells.back();
  return cell.wrong > 0 || (sweep.shows_wrong && !has_no_in_place);
}

std::vector<SweepDevice> sweep_devices(const SweepPlan& sweep) {
  std::vector<SweepDevice> devices;
  for (const Rank& rank : sweep.workload().ranks) {
    const Port port = rank.port.value_or(Port{});
    devices.push_back({sweep.groups ? rank.rail : 0, sweep.plan.hosts[rank.host].name, rank.rail,
                       port.pci_address.empty()
                           ? "0000:00:00"
                           : port.pci_address.substr(0, port.pci_address.rfind('.')),
                       port.rdma_device.empty() ? port.name : port.rdma_device});
  }
  return devices;
}

std::string sweep_header(const SweepPlan& sweep) {
  const CollectiveSpec& spec = sweep.spec();
  const bool multiplies = sweep.step_factor > 1;
  return fmt::format(
      "# crosstalk {} sweep\n# Collective test starting: {}\n"
      "# nThread 1 nGpus {} minBytes {} maxBytes {} step: {}({}) warmup iters: {} iters: {} agg "
      "iters: 1 validation: {} graph: 0\n{}#\n{}#\n#{:>74}{:>31}\n{}{}",
      CROSSTALK_VERSION, program_name(sweep), sweep.required_nics, sweep.min_size, sweep.max_size,
      multiplies ? sweep.step_factor : sweep.step_bytes, multiplies ? "factor" : "bytes",
      spec.min_warmups, spec.min_iterations, sweep.shows_wrong ? 1 : 0, header_comments(sweep),
      device_lines(sweep), "out-of-place", "in-place",
      heading_line("       size         count      type   redop    root",
                   "     time   algbw   busbw  #wrong"),
      heading_line("        (B)    (elements)                          ",
                   "     (us)  (GB/s)  (GB/s)        "));
}

std::string sweep_row(const SweepPlan& sweep, const SweepRow& row) {
  const auto [type, redop, root] = sweep_columns(sweep);
  std::string text =
      fmt::format("{:12}  {:12}  {:>8}  {:>6}  {:6}", row.size, row.count, type, redop, root);
  for (const SweepCell& cell : row.cells) {
    text += fmt::format("  {}  {}  {}  {:>6}", fit_number(cell.time_us, 7),
                        fit_number(cell.algbw, 6), fit_number(cell.busbw, 6),
                        shows_wrong(sweep, row, cell) ? std::to_string(cell.wrong) : "N/A");
  }
  text += '\n';
  if (const auto& [first, second] = row.cells; sweep.shows_iterations) {
    text += comment_line(fmt::format(
        "  iterations (us): median {:.2f}, max {:.2f}; in place: median {:.2f}, max {:.2f}",
        first.median_us, first.max_us, second.median_us, second.max_us));
  }
  return text;
}

std::string sweep_footer(const SweepReport& report) {
  std::string text;
  for (const auto& [finding, sizes] : report.caveats) {
    const auto [minimum, maximum] = std::ranges::minmax(sizes);
    text += comment_line(fmt::format("{} at {} from {} to {}: {}; {}", name_of(finding.code),
                                     count_of(sizes.size(), "size"), format_size(minimum),
                                     format_size(maximum), finding.evidence, finding.advice));
  }
  for (const NotTested& gap : report.scope.not_tested) {
    text += comment_line("Not tested: " + gap.text);
  }
  if (report.verdict == Verdict::inconclusive) {
    text += comment_line("INCONCLUSIVE: do not rely on these rates, for the reason above.");
  }
  // Parsers treat nccl-tests' footer as a sign of success, so an incomplete sweep omits it.
  if (report.state != RunState::complete) {
    return text + comment_line("INCOMPLETE: " + report.reason);
  }
  const std::optional<bool> is_enough = report.meets_min_busbw();
  const char* judgement = is_enough == true ? "OK" : "FAILED";
  return text + fmt::format(
                    "# Out of bounds values : {} {}\n# Avg bus bandwidth    : {:g} {}\n#\n"
                    "# Collective test concluded: {}\n",
                    report.wrong(), report.wrong() == 0 ? "OK" : "FAILED",
                    report.mean_busbw().value_or(0), is_enough.has_value() ? judgement : "",
                    program_name(report.sweep));
}

}  // namespace crosstalk::analysis
