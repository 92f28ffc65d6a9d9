#include "analysis/store.h"

#include <algorithm>
#include <array>

#include "analysis/database.h"
#include "analysis/evidence_store.h"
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
CREATE TABLE ranks (workload INTEGER, rank INTEGER, workload_name TEXT, name TEXT,
                    PRIMARY KEY (workload, rank)) WITHOUT ROWID;
CREATE TABLE phases (phase INTEGER PRIMARY KEY, round INTEGER, name TEXT, workload INTEGER,
                     began_ns INTEGER, cut_ns INTEGER);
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
    {"bytes_resent", &Counters::bytes_resent},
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
    {"exchange_ns", &Counters::exchange_ns},
    {"starved_ns", &Counters::starved_ns},
    {"bytes_spilled", &Counters::bytes_spilled},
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
  RunHeader header{.version = row.text(0),
                   .started_at = row.text(1),
                   .scenario = row.text(2),
                   .overrides = row.text(3),
                   .plan = plan_from_json(row.text(4)),
                   .state = static_cast<RunState>(state - kStateNames.begin()),
                   .reason = row.text(6)};
  read_evidence(database, header);
  for (const PathResult& each : header.paths) {
    const std::vector<WorkloadPlan>& workloads = header.plan.workloads;
    if (each.workload >= workloads.size() ||
        std::max(each.from, each.to) >= workloads[each.workload].ranks.size()) {
      fail("the run is damaged: a path has no such rank; use another copy");
    }
  }
  return header;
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

// `row` has the columns of `phases`.
PhaseRecord read_phase(const Database& database, const Statement& row, const Plan& plan) {
  const std::int64_t phase = row.integer(0);
  const auto alone = row.maybe<std::uint32_t>(3);
  PhaseRecord record{.phase = {static_cast<std::uint32_t>(row.integer(1)),
                               alone ? std::vector{*alone} : all_workloads(plan)},
                     .began = Nanos{row.integer(4)},
                     .cut_at = row.maybe<Nanos>(5)};
  read_evidence(database, phase, record);
  Statement ranks(
      database,
      "SELECT DISTINCT workload, rank FROM counters WHERE phase = ? ORDER BY workload, rank");
  for (ranks.with(phase); ranks.step();) {
    RankResult& result = record.results.emplace_back();
    result.workload = static_cast<std::uint32_t>(ranks.integer(0));
    result.rank = static_cast<std::uint32_t>(ranks.integer(1));
    read_rank(database, phase, result);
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
  Statement ranks(*database_, "INSERT INTO ranks VALUES (?, ?, ?, ?)");
  for (const std::uint32_t index : all_workloads(header.plan)) {
    const WorkloadPlan& workload = header.plan.workloads[index];
    for (std::size_t rank = 0; const std::string& name : rank_names(header.plan, workload)) {
      ranks.with(index, rank++, workload.name, name).step();
    }
  }
  begin_evidence(*database_, header);
  transaction.commit();
}

RunWriter::~RunWriter() = default;

void RunWriter::add(const PhaseRecord& record) {
  Transaction transaction(*database_);
  const Phase& phase = record.phase;
  Statement(*database_, "INSERT INTO phases VALUES (?, ?, ?, ?, ?, ?)")
      .with(phases_, phase.round, phase.together() ? "together" : "alone",
            phase.together() ? std::nullopt : std::optional(phase.workloads.at(0)), record.began,
            record.cut_at)
      .step();
  write_evidence(*database_, phases_, record);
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
  const RunHeader header = read_header(database, path);
  Summariser summariser(header);
  for (Statement phases(
           database,
           "SELECT phase, round, name, workload, began_ns, cut_ns FROM phases ORDER BY phase");
       phases.step();) {
    summariser.add(read_phase(database, phases, header.plan));
  }
  return summariser.summary();
}

}  // namespace crosstalk::analysis
