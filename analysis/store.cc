#include "analysis/store.h"

#include <algorithm>
#include <array>

#include "analysis/database.h"
#include "analysis/plan_json.h"
#include "core/error.h"
#include "core/text.h"

namespace crosstalk::analysis {
namespace {

constexpr std::int64_t kFormat = 1;
constexpr std::int64_t kApplicationId = 0x5854414c;  // "XTAL".

constexpr const char* kSchema = R"(
CREATE TABLE run (version TEXT, started_at TEXT, scenario TEXT, overrides TEXT, plan TEXT,
                  state TEXT, reason TEXT);
CREATE TABLE hosts (host INTEGER PRIMARY KEY, name TEXT, hostname TEXT, version TEXT, kernel TEXT,
                    cpus INTEGER);
CREATE TABLE phases (phase INTEGER PRIMARY KEY, round INTEGER, name TEXT, began_ns INTEGER);
CREATE TABLE clocks (phase INTEGER, host INTEGER, offset_ns INTEGER, error_ns INTEGER,
                     PRIMARY KEY (phase, host)) WITHOUT ROWID;
CREATE TABLE counters (phase INTEGER, workload INTEGER, rank INTEGER, name TEXT, value INTEGER,
                       PRIMARY KEY (phase, workload, rank, name)) WITHOUT ROWID;
CREATE TABLE threads (phase INTEGER, workload INTEGER, rank INTEGER, thread INTEGER, cpu INTEGER,
                      remote INTEGER, busy_ns INTEGER, waiting_ns INTEGER,
                      PRIMARY KEY (phase, workload, rank, thread)) WITHOUT ROWID;
CREATE TABLE samples (phase INTEGER, workload INTEGER, rank INTEGER, number INTEGER,
                      began_ns INTEGER, duration_ns INTEGER, finished INTEGER,
                      PRIMARY KEY (phase, workload, rank, number)) WITHOUT ROWID;
CREATE TABLE completions (phase INTEGER, workload INTEGER, rank INTEGER, floor_ns INTEGER,
                          count INTEGER,
                          PRIMARY KEY (phase, workload, rank, floor_ns)) WITHOUT ROWID;
)";

struct NamedCounter {
  std::string_view name;
  std::int64_t Counters::* member;
};

constexpr auto kCounters = std::to_array<NamedCounter>({
    {"samples", &Counters::samples},
    {"unfinished", &Counters::unfinished},
    {"total_ns", &Counters::total_ns},
    {"max_ns", &Counters::max_ns},
    {"started", &Counters::started},
    {"bytes_sent", &Counters::bytes_sent},
    {"bytes_received", &Counters::bytes_received},
    {"bytes_measured", &Counters::bytes_measured},
    {"verified", &Counters::verified},
    {"wrong", &Counters::wrong},
    {"late_ns", &Counters::late_ns},
    {"late_max_ns", &Counters::late_max_ns},
    {"backlog_early_ns", &Counters::backlog_early_ns},
    {"backlog_middle_ns", &Counters::backlog_middle_ns},
    {"backlog_late_ns", &Counters::backlog_late_ns},
    {"sum_ns", &Counters::sum_ns},
    {"nap_ns", &Counters::nap_ns},
    {"ring_drops", &Counters::ring_drops},
    {"handed_over", &Counters::handed_over},
    {"drained", &Counters::drained},
});
static_assert(kCounters.size() * sizeof(std::int64_t) == sizeof(Counters), "name every counter");

constexpr std::int64_t kNoCpu = -1;

constexpr auto kStateNames =
    std::to_array<std::string_view>({"running", "complete", "interrupted", "broken"});

std::string_view name_of(RunState state) { return kStateNames.at(static_cast<std::size_t>(state)); }

std::int64_t read_pragma(const Database& database, const char* sql) {
  Statement pragma(database, sql);
  return pragma.step() ? pragma.integer(0) : 0;
}

RunHeader read_header(const Database& database, const std::string& path) {
  if (read_pragma(database, "PRAGMA application_id") != kApplicationId) {
    fail("{} is not a crosstalk run; name a folder that `crosstalk run` wrote", printable(path));
  }
  if (const auto format = read_pragma(database, "PRAGMA user_version"); format > kFormat) {
    fail("{} has format {}, and this crosstalk reads up to {}; upgrade it", printable(path), format,
         kFormat);
  }
  Statement row(database,
                "SELECT version, started_at, scenario, overrides, plan, state, reason FROM run");
  const auto* state = row.step() ? std::ranges::find(kStateNames, row.text(5)) : kStateNames.end();
  if (state == kStateNames.end()) {
    fail("{} is damaged: its `run` table is empty or altered; use another copy", printable(path));
  }
  return {row.text(0),
          row.text(1),
          row.text(2),
          row.text(3),
          plan_from_json(row.text(4)),
          static_cast<RunState>(state - kStateNames.begin()),
          row.text(6)};
}

void read_rank(const Database& database, std::int64_t phase, RankResult& result) {
  Statement counters(
      database, "SELECT name, value FROM counters WHERE phase = ? AND workload = ? AND rank = ?");
  for (counters.with(phase, result.workload, result.rank); counters.step();) {
    const auto* counter = std::ranges::find(kCounters, counters.text(0), &NamedCounter::name);
    if (counter != kCounters.end()) {
      result.counters.*counter->member = counters.integer(1);
    }
  }
  Statement threads(database,
                    "SELECT cpu, remote, busy_ns, waiting_ns FROM threads "
                    "WHERE phase = ? AND workload = ? AND rank = ? ORDER BY thread");
  for (threads.with(phase, result.workload, result.rank); threads.step();) {
    const std::int64_t cpu = threads.integer(0);
    result.threads.push_back(
        {cpu == kNoCpu ? std::nullopt : std::optional(static_cast<std::uint32_t>(cpu)),
         threads.integer(1) != 0, Nanos{threads.integer(2)}, Nanos{threads.integer(3)}});
  }
  Statement samples(database,
                    "SELECT number, began_ns, duration_ns, finished FROM samples "
                    "WHERE phase = ? AND workload = ? AND rank = ? ORDER BY number");
  for (samples.with(phase, result.workload, result.rank); samples.step();) {
    result.samples.push_back({samples.integer(0), Nanos{samples.integer(1)},
                              Nanos{samples.integer(2)}, samples.integer(3) != 0});
  }
  if (result.samples.empty() && result.counters.samples > 0) {
    fail("the run is damaged: phase {} has lost its samples; use another copy", phase);
  }
  Statement completions(
      database,
      "SELECT floor_ns, count FROM completions WHERE phase = ? AND workload = ? AND rank = ?");
  for (completions.with(phase, result.workload, result.rank); completions.step();) {
    result.completions.push_back({Nanos{completions.integer(0)}, completions.integer(1)});
  }
}

PhaseRecord read_phase(const Database& database, std::int64_t phase, std::int64_t round) {
  PhaseRecord record{.phase = {.round = static_cast<std::uint32_t>(round)}};
  Statement ranks(
      database,
      "SELECT DISTINCT workload, rank FROM counters WHERE phase = ? ORDER BY workload, rank");
  for (ranks.with(phase); ranks.step();) {
    RankResult& result = record.results.emplace_back();
    result.workload = static_cast<std::uint32_t>(ranks.integer(0));
    result.rank = static_cast<std::uint32_t>(ranks.integer(1));
    read_rank(database, phase, result);
    if (result.rank == 0) {
      record.phase.workloads.push_back(result.workload);
    }
  }
  return record;
}

}  // namespace

RunWriter::RunWriter(const std::string& path, const RunHeader& header,
                     std::span<const Inventory> inventories)
    : database_(std::make_unique<Database>(path, Database::Mode::create)) {
  Transaction transaction(*database_);
  database_->execute(
      fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {};", kApplicationId, kFormat)
          .c_str());
  database_->execute(kSchema);
  Statement(*database_, "INSERT INTO run VALUES (?, ?, ?, ?, ?, ?, ?)")
      .with(header.version, header.started_at, header.scenario, header.overrides,
            plan_to_json(header.plan), name_of(header.state), header.reason)
      .step();
  Statement hosts(*database_, "INSERT INTO hosts VALUES (?, ?, ?, ?, ?, ?)");
  for (std::size_t host = 0; host < inventories.size(); ++host) {
    const Inventory& inventory = inventories[host];
    hosts
        .with(host, header.plan.hosts.at(host).name, inventory.hostname, inventory.version,
              inventory.kernel, inventory.cpus)
        .step();
  }
  transaction.commit();
}

RunWriter::~RunWriter() = default;

void RunWriter::add(const PhaseRecord& record) {
  Transaction transaction(*database_);
  Statement(*database_, "INSERT INTO phases VALUES (?, ?, ?, ?)")
      .with(phases_, record.phase.round, record.phase.together() ? "together" : "alone",
            record.began)
      .step();
  Statement clocks(*database_, "INSERT INTO clocks VALUES (?, ?, ?, ?)");
  for (std::size_t host = 0; host < record.clocks.size(); ++host) {
    clocks.with(phases_, host, record.clocks[host].offset, record.clocks[host].error).step();
  }
  Statement counters(*database_, "INSERT INTO counters VALUES (?, ?, ?, ?, ?)");
  Statement threads(*database_, "INSERT INTO threads VALUES (?, ?, ?, ?, ?, ?, ?, ?)");
  Statement samples(*database_, "INSERT INTO samples VALUES (?, ?, ?, ?, ?, ?, ?)");
  Statement completions(*database_, "INSERT INTO completions VALUES (?, ?, ?, ?, ?)");
  for (const RankResult& result : record.results) {
    for (const NamedCounter& counter : kCounters) {
      counters
          .with(phases_, result.workload, result.rank, counter.name,
                result.counters.*counter.member)
          .step();
    }
    for (std::size_t number = 0; const ThreadLoad& thread : result.threads) {
      threads
          .with(phases_, result.workload, result.rank, number++, thread.cpu ? *thread.cpu : kNoCpu,
                thread.remote, thread.busy, thread.kept_waiting)
          .step();
    }
    for (const Sample& sample : result.samples) {
      samples
          .with(phases_, result.workload, result.rank, sample.index, sample.began, sample.duration,
                sample.finished)
          .step();
    }
    for (const Histogram::Bucket& bucket : result.completions) {
      completions.with(phases_, result.workload, result.rank, bucket.floor, bucket.count).step();
    }
  }
  transaction.commit();
  ++phases_;
}

void RunWriter::finish(RunState state, std::string_view reason) {
  Statement(*database_, "UPDATE run SET state = ?, reason = ?").with(name_of(state), reason).step();
}

Summary summarise_stored_run(const std::string& path) {
  Database database(path, Database::Mode::read);
  const Transaction snapshot(database);
  Summariser summariser(read_header(database, path));
  for (Statement phases(database, "SELECT phase, round FROM phases ORDER BY phase");
       phases.step();) {
    summariser.add(read_phase(database, phases.integer(0), phases.integer(1)));
  }
  return summariser.summary();
}

}  // namespace crosstalk::analysis
