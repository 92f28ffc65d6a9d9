#include "analysis/store/store.h"

#include <algorithm>
#include <filesystem>

#include "analysis/store/database.h"
#include "analysis/store/evidence_store.h"
#include "analysis/store/plan_json.h"
#include "analysis/store/store_checks.h"
#include "core/util/error.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

constexpr std::int64_t kStoreFormat = 1;
constexpr std::int64_t kApplicationId = 0x5854414c;  // "XTAL".

constexpr const char* kTables = R"(
CREATE TABLE run (version TEXT, started_at TEXT, scenario TEXT, overrides TEXT, plan TEXT,
                  state TEXT, reason TEXT, command TEXT, note TEXT);
CREATE TABLE attachments (name TEXT, text TEXT);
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

constexpr std::int64_t kNoCpu = -1;

std::int64_t read_number(const Database& database, const char* sql) {
  Statement row(database, sql);
  return row.step() ? row.integer(0) : 0;
}

RunHeader read_header(const Database& database, const std::string& path) {
  if (read_number(database, "PRAGMA application_id") != kApplicationId) {
    fail("{} is not a crosstalk run; name a folder that `crosstalk run` wrote", printable(path));
  }
  if (const auto format = read_number(database, "PRAGMA user_version"); format > kStoreFormat) {
    fail("{} has format {}, and this crosstalk reads up to {}; upgrade it", printable(path), format,
         kStoreFormat);
  }
  Statement row(database,
                "SELECT version, started_at, scenario, overrides, plan, state, reason, command, "
                "note FROM run");
  const auto state = row.step() ? enum_named<RunState>(row.text(5)) : std::nullopt;
  if (!state) {
    fail("{} is damaged: its `run` table is empty or altered; use another copy", printable(path));
  }
  RunHeader header{.version = row.text(0),
                   .started_at = row.text(1),
                   .scenario = row.text(2),
                   .overrides = row.text(3),
                   .plan = plan_from_json(row.text(4)),
                   .state = *state,
                   .reason = row.text(6),
                   .command = row.text(7),
                   .note = row.text(8)};
  for (Statement host(database, "SELECT hostname, version, kernel, cpus FROM hosts ORDER BY host");
       host.step();) {
    header.inventories.push_back({.hostname = host.text(0),
                                  .version = host.text(1),
                                  .kernel = host.text(2),
                                  .cpus = static_cast<std::uint32_t>(host.integer(3))});
  }
  for (Statement file(database, "SELECT name, text FROM attachments ORDER BY rowid");
       file.step();) {
    header.attachments.push_back({file.text(0), file.text(1)});
  }
  read_evidence(database, header);
  require_valid(header);
  return header;
}

void require_all_phases(const Database& database, const RunHeader& header) {
  const std::int64_t written = read_number(database, "SELECT count(*) FROM phases");
  const std::int64_t planned = std::ssize(phases_of(header.plan));
  if (written > planned || (header.state == RunState::complete && written < planned)) {
    fail_damaged(fmt::format("it has {} of the {} that its plan calls for", written,
                             count_of(planned, "phase")));
  }
}

void read_rank(const Database& database, std::int64_t phase, RankResult& result) {
  Statement counters(
      database, "SELECT name, value FROM counters WHERE phase = ? AND workload = ? AND rank = ?");
  for (counters.bind_all(phase, result.workload, result.rank); counters.step();) {
    const auto* counter = std::ranges::find(kCounters, counters.text(0), &NamedCounter::name);
    if (counter != kCounters.end()) {
      result.counters.*counter->member = counters.integer(1);
    }
  }
  Statement threads(database,
                    "SELECT cpu, remote, busy_ns, waiting_ns FROM threads "
                    "WHERE phase = ? AND workload = ? AND rank = ? ORDER BY thread");
  for (threads.bind_all(phase, result.workload, result.rank); threads.step();) {
    const std::int64_t cpu = threads.integer(0);
    result.threads.push_back(
        {cpu == kNoCpu ? std::nullopt : std::optional(static_cast<std::uint32_t>(cpu)),
         threads.integer(1) != 0, Nanos{threads.integer(2)}, Nanos{threads.integer(3)}});
  }
  Statement completions(
      database,
      "SELECT floor_ns, count FROM completions WHERE phase = ? AND workload = ? AND rank = ?");
  for (completions.bind_all(phase, result.workload, result.rank); completions.step();) {
    result.completions.push_back({Nanos{completions.integer(0)}, completions.integer(1)});
  }
}

std::vector<Sample> read_samples(const Database& database, const Plan& plan, std::int64_t phase,
                                 const RankResult& result) {
  std::vector<Sample> samples;
  Statement row(database,
                "SELECT number, began_ns, duration_ns, finished FROM samples "
                "WHERE phase = ? AND workload = ? AND rank = ? ORDER BY number");
  for (row.bind_all(phase, result.workload, result.rank); row.step();) {
    samples.push_back(
        {row.integer(0), Nanos{row.integer(1)}, Nanos{row.integer(2)}, row.integer(3) != 0});
  }
  require_valid(samples, result, plan, phase);
  return samples;
}

// `row` is positioned on a row of the table `phases`.
PhaseRecord read_phase(const Database& database, const Statement& row, const Plan& plan) {
  const std::int64_t phase = row.integer(0);
  const auto alone = row.optional_integer<std::uint32_t>(3);
  PhaseRecord record{.phase = {static_cast<std::uint32_t>(row.integer(1)),
                               alone ? std::vector{*alone} : all_workloads(plan)},
                     .began = Nanos{row.integer(4)},
                     .aborted_at = row.optional_integer<Nanos>(5)};
  read_evidence(database, phase, record);
  Statement ranks(
      database,
      "SELECT DISTINCT workload, rank FROM counters WHERE phase = ? ORDER BY workload, rank");
  for (ranks.bind_all(phase); ranks.step();) {
    RankResult& result = record.results.emplace_back();
    result.workload = static_cast<std::uint32_t>(ranks.integer(0));
    result.rank = static_cast<std::uint32_t>(ranks.integer(1));
    read_rank(database, phase, result);
  }
  require_valid(record, plan, phase);
  return record;
}

void write_header(const std::string& path, const RunHeader& header) {
  Database database(path, Database::Mode::create);
  Transaction transaction(database);
  database.execute(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {};",
                               kApplicationId, kStoreFormat)
                       .c_str());
  database.execute(kTables);
  Statement(database, "INSERT INTO run VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)")
      .bind_all(header.version, header.started_at, header.scenario, header.overrides,
                plan_to_json(header.plan), name_of(header.state), header.reason, header.command,
                header.note)
      .step();
  for (const auto& [name, text] : header.attachments) {
    Statement(database, "INSERT INTO attachments VALUES (?, ?)").bind_all(name, text).step();
  }
  Statement hosts(database, "INSERT INTO hosts VALUES (?, ?, ?, ?, ?, ?)");
  for (std::size_t host = 0; host < header.inventories.size(); ++host) {
    const Inventory& inventory = header.inventories[host];
    hosts
        .bind_all(host, header.plan.hosts.at(host).name, inventory.hostname, inventory.version,
                  inventory.kernel, inventory.cpus)
        .step();
  }
  Statement ranks(database, "INSERT INTO ranks VALUES (?, ?, ?, ?)");
  for (const std::uint32_t index : all_workloads(header.plan)) {
    const WorkloadPlan& workload = header.plan.workloads[index];
    for (std::size_t rank = 0; const std::string& name : rank_names(header.plan, workload)) {
      ranks.bind_all(index, rank++, workload.name, name).step();
    }
  }
  create_evidence_tables(database, header);
  transaction.commit();
  database.start_wal();
}

}  // namespace

RunWriter::RunWriter(const std::string& path, const RunHeader& header)
    : temporary_path_(path + std::string(kUnfinishedSuffix)) {
  try {
    write_header(temporary_path_, header);
    if (std::filesystem::exists(path)) {
      fail("{} exists, and a run is never overwritten; give --out another folder", printable(path));
    }
    std::filesystem::rename(temporary_path_, path);
  } catch (const std::exception&) {
    std::error_code ignored;
    std::filesystem::remove(temporary_path_, ignored);
    throw;
  }
  database_ = std::make_unique<Database>(path, Database::Mode::create);
  database_->start_wal();
}

RunWriter::~RunWriter() = default;

void RunWriter::add(const PhaseRecord& record) {
  Transaction transaction(*database_);
  const Phase& phase = record.phase;
  Statement(*database_, "INSERT INTO phases VALUES (?, ?, ?, ?, ?, ?)")
      .bind_all(phase_count_, phase.round, phase.together() ? "together" : "alone",
                phase.together() ? std::nullopt : std::optional(phase.workloads.at(0)),
                record.began, record.aborted_at)
      .step();
  write_evidence(*database_, phase_count_, record);
  Statement counters(*database_, "INSERT INTO counters VALUES (?, ?, ?, ?, ?)");
  Statement threads(*database_, "INSERT INTO threads VALUES (?, ?, ?, ?, ?, ?, ?, ?)");
  Statement samples(*database_, "INSERT INTO samples VALUES (?, ?, ?, ?, ?, ?, ?)");
  Statement completions(*database_, "INSERT INTO completions VALUES (?, ?, ?, ?, ?)");
  for (const RankResult& result : record.results) {
    for (const NamedCounter& counter : kCounters) {
      counters
          .bind_all(phase_count_, result.workload, result.rank, counter.name,
                    result.counters.*counter.member)
          .step();
    }
    for (std::size_t number = 0; const ThreadLoad& thread : result.threads) {
      threads
          .bind_all(phase_count_, result.workload, result.rank, number++,
                    thread.cpu ? *thread.cpu : kNoCpu, thread.remote, thread.busy,
                    thread.run_queue_wait)
          .step();
    }
    for (const Sample& sample : result.samples) {
      samples
          .bind_all(phase_count_, result.workload, result.rank, sample.index, sample.began,
                    sample.duration, sample.finished)
          .step();
    }
    for (const Histogram::Bucket& bucket : result.completions) {
      completions.bind_all(phase_count_, result.workload, result.rank, bucket.floor, bucket.count)
          .step();
    }
  }
  transaction.commit();
  database_->checkpoint_wal();
  ++phase_count_;
}

void RunWriter::finish(RunState state, std::string_view reason) {
  Statement(*database_, "UPDATE run SET state = ?, reason = ?")
      .bind_all(name_of(state), reason)
      .step();
  database_->finish_wal(temporary_path_);
}

StoredRun::StoredRun(const std::string& path)
    : path_(path), database_(std::make_unique<Database>(path, Database::Mode::read)) {
  header_ = read_header(*database_, path);
  require_all_phases(*database_, header_);
}

StoredRun::~StoredRun() = default;

void StoredRun::for_each_phase(const PhaseVisitor& visit) const {
  for (Statement row(
           *database_,
           "SELECT phase, round, name, workload, began_ns, cut_ns FROM phases ORDER BY phase");
       row.step();) {
    visit(read_phase(*database_, row, header_.plan), [&](const RankResult& result) {
      return read_samples(*database_, header_.plan, row.integer(0), result);
    });
  }
}

}  // namespace crosstalk::analysis
