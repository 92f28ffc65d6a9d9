#include "gen/import/report.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "analysis/format/text_format.h"
#include "core/util/text.h"
#include "gen/import/formats.h"

namespace crosstalk::records {
namespace {

using Json = nlohmann::ordered_json;

std::string training_finding(RecordFormat format, const TrainingRecord& training) {
  std::vector<std::string> parts;
  parts.reserve(training.totals.by_op.size());
  for (const auto& [op, total] : training.totals.by_op) {
    parts.push_back(fmt::format("{} {} of {}", total.count, name_of(op), format_size(total.bytes)));
  }
  return fmt::format("The record is {}{}. It has {}{}.", format_named(format).title,
                     training.gpus ? " of a job with " + count_of(*training.gpus, "GPU") : "",
                     parts.empty() ? "no operation" : join(parts, ", "),
                     parts.empty() ? "" : " in all");
}

std::string spark_finding(const SparkRecord& spark) {
  return fmt::format(
      "The record is the event log of the Spark job {}, with {} in {} on {} and {}. It read {} of "
      "shuffle from other "
      "executors, and {} locally.",
      quote(spark.application), count_of(spark.tasks, "task"), count_of(spark.stage_count, "stage"),
      count_of(spark.executors, "executor"), count_of(spark.hosts.size(), "host"),
      format_size(spark.remote_bytes), format_size(spark.local_bytes));
}

Json total_json(const Total& total) { return {{"count", total.count}, {"bytes", total.bytes}}; }

void add_training(const TrainingRecord& training, Json& json) {
  for (const auto& [op, total] : training.totals.by_op) {
    json["operations"][std::string(name_of(op))] = total_json(total);
  }
  json["receives"] = total_json(training.totals.receives);
  json["other_operations"] = training.totals.others;
  json["gpus"] = training.gpus ? Json(*training.gpus) : Json();
}

void add_spark(const SparkRecord& spark, Json& json) {
  json.update({{"remote_bytes", spark.remote_bytes},
               {"local_bytes", spark.local_bytes},
               {"hosts", spark.hosts},
               {"executors", spark.executors},
               {"stages", spark.stage_count},
               {"tasks", spark.tasks},
               {"remote_stages", Json::array()}});
  for (const SparkStage& stage : spark.stages) {
    json["remote_stages"].push_back({{"stage", stage.id},
                                     {"tasks", stage.tasks},
                                     {"remote_bytes", stage.remote_bytes},
                                     {"remote_blocks", stage.remote_blocks},
                                     {"start_ms", stage.start / 1ms},
                                     {"duration_ms", stage.duration / 1ms}});
  }
}

}  // namespace

std::vector<std::string> findings_of(const Record& record) {
  std::vector<std::string> sentences;
  for (const RecordFormat format : record.formats) {
    if (format == RecordFormat::spark && record.spark) {
      sentences.push_back(spark_finding(*record.spark));
    } else if (record.training) {
      sentences.push_back(training_finding(format, *record.training));
    }
  }
  return sentences;
}

std::string import_to_text(const Record& record) {
  return analysis::list_text("Found in " + count_of(record.files, "file"), findings_of(record)) +
         analysis::list_text("Assumed", record.assumptions) +
         analysis::list_text("Warnings", record.warnings);
}

std::string import_to_json(const Record& record, const std::optional<std::string>& scenario) {
  Json json{{"format", name_of(record.formats.front())},
            {"formats", Json::array()},
            {"files", record.files},
            {"damaged", record.damaged},
            {"operations", Json::object()},
            {"remote_bytes", nullptr}};
  for (const RecordFormat format : record.formats) {
    json["formats"].push_back(name_of(format));
  }
  if (record.training) {
    add_training(*record.training, json);
  }
  if (record.spark) {
    add_spark(*record.spark, json);
  }
  json.update({{"assumptions", record.assumptions},
               {"warnings", record.warnings},
               {"scenario", scenario ? Json(*scenario) : Json()}});
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace crosstalk::records
