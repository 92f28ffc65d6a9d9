add_layer(analysis
  checks.cc
  database.cc
  figures.cc
  findings.cc
  grid.cc
  headroom.cc
  measurement.cc
  plan_json.cc
  statistics.cc
  store.cc
  summary.cc
  summary_json.cc
  table.cc)
target_link_libraries(crosstalk_analysis
  PUBLIC crosstalk::core
  PRIVATE Boost::headers nlohmann_json::nlohmann_json SQLite::SQLite3)
