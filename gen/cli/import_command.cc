// The command import.

#include <iostream>

#include "core/util/error.h"
#include "core/util/ip_address.h"
#include "core/util/text.h"
#include "gen/cli/common.h"
#include "gen/import/archives.h"
#include "gen/import/formats.h"
#include "gen/import/report.h"
#include "gen/import/scenario_text.h"

namespace crosstalk::cli {
namespace {

std::optional<records::TestbedHosts> testbed_hosts(const AgentAccessFlags& flags) {
  const auto source = host_source(flags);
  if (!source) {
    return std::nullopt;
  }
  scenario::Problems problems;
  records::TestbedHosts hosts;
  std::vector<std::string> entries;
  problems.attempt({source->origin}, "", [&] {
    for (const Host& host : source->host_list().hosts) {
      hosts.names.push_back(host.name);
      const bool is_plain = host.address == host.name && host.port == kDefaultAgentPort;
      entries.push_back(is_plain ? host.name
                                 : host.name + "=" + with_port(host.address, host.port));
    }
    if (entries.size() < 2) {
      fail("a replay needs at least 2 hosts; list more");
    }
  });
  problems.throw_if_any();
  hosts.list = flags.hosts.value_or(join(entries, ","));
  return hosts;
}

}  // namespace

ExitStatus run_import(const ImportFlags& flags) {
  const bool writes_file = flags.out && flags.out != "-";
  if (flags.json && flags.out == "-") {
    fail("--out: --json already uses standard output; give a file name instead of -");
  }
  require_new_file(flags.out);
  const auto hosts = testbed_hosts(flags.agent_access);
  const records::RecordHints hints{flags.gpus, flags.gpus_per_host};
  records::RecordBuilder builder;
  std::vector<std::string> warnings = records::for_each_file(
      flags.files, [&](records::InputFile& file, bool is_named) { builder.add(file, is_named); });
  records::Record record = builder.finish(hints, std::move(warnings));

  std::optional<std::string> text;
  try {
    text = records::scenario_for(record, hints, hosts);
    scenario::resolve({.path = "the imported scenario", .text = *text});
  } catch (const Error& error) {
    // The totals are still worth having if no scenario was asked for.
    if (!flags.json || writes_file) {
      std::cerr << records::import_to_text(record);
      throw;
    }
    text.reset();
    record.warnings.push_back(fmt::format("There is no scenario, because {}.", error.what()));
  }
  std::cerr << records::import_to_text(record);
  if (text && (writes_file || !flags.json)) {
    write_file_or_stdout(
        flags.out, *text, controller::kReadableByAll,
        "Check its `hosts` and DSCPs, then preview it with `crosstalk run FILE --dry-run`.");
  }
  std::cout << (flags.json ? records::import_to_json(record, text) : "");
  return ExitStatus::success;
}

}  // namespace crosstalk::cli
