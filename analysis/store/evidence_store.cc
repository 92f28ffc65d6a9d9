#include "analysis/store/evidence_store.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace crosstalk::analysis {
namespace {

constexpr const char* kEvidenceTables = R"(
CREATE TABLE clocks (phase INTEGER, after INTEGER, host INTEGER, at_ns INTEGER, offset_ns INTEGER,
                     time_of_day_offset_ns INTEGER, error_ns INTEGER,
                     PRIMARY KEY (phase, after, host)) WITHOUT ROWID;
CREATE TABLE traces (phase INTEGER, trace INTEGER, on_switch INTEGER, device TEXT, port TEXT,
                     peer TEXT, meaning TEXT, priority INTEGER, name TEXT, refresh_ns INTEGER,
                     was_reset INTEGER, PRIMARY KEY (phase, trace)) WITHOUT ROWID;
CREATE TABLE points (phase INTEGER, trace INTEGER, number INTEGER, at_ns INTEGER, value INTEGER,
                     PRIMARY KEY (phase, trace, number)) WITHOUT ROWID;
CREATE TABLE paths (workload INTEGER, sender INTEGER, receiver INTEGER, reached INTEGER,
                    full_size INTEGER, dscp INTEGER);
CREATE TABLE flows (round INTEGER, workload INTEGER, flow INTEGER, sender INTEGER, receiver INTEGER,
                    channel INTEGER, label INTEGER, udp_port INTEGER, bytes INTEGER, spine INTEGER,
                    PRIMARY KEY (round, workload, flow)) WITHOUT ROWID;
CREATE TABLE warnings (text TEXT UNIQUE);
CREATE VIEW timeline (at_ns, phase, what, place, priority, value) AS
  SELECT phases.began_ns + samples.began_ns, phase, ranks.workload_name, ranks.name, NULL,
         duration_ns
    FROM samples JOIN phases USING (phase)
    JOIN ranks ON (ranks.workload, ranks.rank) = (samples.workload, samples.rank)
  UNION ALL
  SELECT began_ns + at_ns, phase, meaning, device || '/' || port, priority, value
    FROM points JOIN traces USING (phase, trace) JOIN phases USING (phase);
)";

void write_warnings(const Database& database, const std::vector<std::string>& warnings) {
  Statement insert(database, "INSERT OR IGNORE INTO warnings VALUES (?)");
  for (const std::string& warning : warnings) {
    insert.bind_all(warning).step();
  }
}

// Decodes the column `was_reset`. An unknown value is read as a reset, because any value except
// zero means that the counter's total is only a lower bound.
Gap stored_gap(std::int64_t number) {
  return number >= 0 && number <= static_cast<std::int64_t>(Gap::early_end)
             ? static_cast<Gap>(number)
             : Gap::reset;
}

void read_traces(const Database& database, std::int64_t phase, std::vector<CounterTrace>& traces) {
  Statement row(database,
                "SELECT trace, on_switch, device, port, peer, meaning, priority, name, refresh_ns, "
                "was_reset FROM traces WHERE phase = ? ORDER BY trace");
  Statement point(database,
                  "SELECT at_ns, value FROM points WHERE phase = ? AND trace = ? ORDER BY at_ns");
  for (row.bind_all(phase); row.step();) {
    const auto counter_kind = enum_named<CounterKind>(row.text(5));
    if (!counter_kind) {
      continue;  // A newer version stored a kind that this one does not know.
    }
    CounterTrace& trace =
        traces.emplace_back(CounterTrace{.id = {{row.integer(1) != 0, row.text(2), row.text(3)},
                                                *counter_kind,
                                                row.optional_integer<int>(6).value_or(kWholePort)},
                                         .name = row.text(7),
                                         .peer = row.text(4),
                                         .refresh = row.optional_integer<Nanos>(8),
                                         .gap = stored_gap(row.integer(9))});
    for (point.bind_all(phase, row.integer(0)); point.step();) {
      trace.points.push_back({Nanos{point.integer(0)}, point.integer(1)});
    }
  }
}

// All phases of a round have the same flows, so they are stored once for each round.
void write_flows(const Database& database, const PhaseRecord& record) {
  Statement insert(database, "INSERT OR IGNORE INTO flows VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)");
  std::map<std::uint32_t, std::size_t> counts;
  for (const RoceFlow& flow : record.flows) {
    insert
        .bind_all(record.phase.round, flow.workload, counts[flow.workload]++, flow.from, flow.to,
                  flow.channel, flow.label,
                  flow.label != 0 ? std::optional(udp_port_of(flow.label)) : std::nullopt,
                  std::llround(flow.bytes), flow.spine)
        .step();
  }
}

void read_flows(const Database& database, PhaseRecord& record) {
  Statement row(database,
                "SELECT sender, receiver, channel, label, bytes, spine FROM flows "
                "WHERE round = ? AND workload = ? ORDER BY flow");
  const auto number = [&](int column) { return static_cast<std::uint32_t>(row.integer(column)); };
  for (const std::uint32_t workload : record.phase.workloads) {
    for (row.bind_all(record.phase.round, workload); row.step();) {
      record.flows.push_back({workload, number(0), number(1), number(2), number(3),
                              static_cast<double>(row.integer(4)),
                              row.optional_integer<std::uint32_t>(5)});
    }
  }
}

}  // namespace

void create_evidence_tables(const Database& database, const RunHeader& header) {
  database.execute(kEvidenceTables);
  Statement paths(database, "INSERT INTO paths VALUES (?, ?, ?, ?, ?, ?)");
  for (const PathResult& path : header.paths) {
    paths.bind_all(path.workload, path.from, path.to, path.reached, path.full_size, path.dscp)
        .step();
  }
  write_warnings(database, header.warnings);
}

void read_evidence(const Database& database, RunHeader& header) {
  for (Statement row(database,
                     "SELECT workload, sender, receiver, reached, full_size, dscp FROM paths");
       row.step();) {
    const auto number = [&](int column) { return static_cast<std::uint32_t>(row.integer(column)); };
    header.paths.push_back({number(0), number(1), number(2), number(3) != 0,
                            row.optional_integer<bool>(4), row.optional_integer<Dscp>(5)});
  }
  for (Statement row(database, "SELECT text FROM warnings ORDER BY rowid"); row.step();) {
    header.warnings.push_back(row.text(0));
  }
}

void write_evidence(const Database& database, std::int64_t phase, const PhaseRecord& record) {
  Statement clocks(database, "INSERT INTO clocks VALUES (?, ?, ?, ?, ?, ?, ?)");
  for (const bool after : {false, true}) {
    for (std::size_t host = 0;
         const ClockOffset& clock : after ? record.clocks_after : record.clocks) {
      clocks
          .bind_all(phase, after, host++, clock.at, clock.offset, clock.time_of_day_offset,
                    clock.error)
          .step();
    }
  }
  Statement traces(database, "INSERT INTO traces VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)");
  Statement points(database, "INSERT INTO points VALUES (?, ?, ?, ?, ?)");
  for (std::size_t index = 0; index < record.traces.size(); ++index) {
    const CounterTrace& trace = record.traces[index];
    const auto& [port, counter_kind, priority] = trace.id;
    traces
        .bind_all(phase, index, port.on_switch, port.device, port.name, trace.peer,
                  name_of(counter_kind),
                  priority == kWholePort ? std::nullopt : std::optional(priority), trace.name,
                  trace.refresh, static_cast<int>(trace.gap))
        .step();
    for (std::size_t number = 0; const TracePoint& point : trace.points) {
      points.bind_all(phase, index, number++, point.at, point.value).step();
    }
  }
  write_flows(database, record);
  write_warnings(database, record.warnings);
}

void read_evidence(const Database& database, std::int64_t phase, PhaseRecord& record) {
  Statement row(database,
                "SELECT after, offset_ns, error_ns, time_of_day_offset_ns, at_ns FROM clocks "
                "WHERE phase = ? ORDER BY after, host");
  for (row.bind_all(phase); row.step();) {
    (row.integer(0) != 0 ? record.clocks_after : record.clocks)
        .push_back({Nanos{row.integer(1)}, Nanos{row.integer(2)}, Nanos{row.integer(3)},
                    Nanos{row.integer(4)}});
  }
  read_traces(database, phase, record.traces);
  read_flows(database, record);
}

}  // namespace crosstalk::analysis
