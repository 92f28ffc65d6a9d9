add_layer(analysis
  acceptance.cc
  answers_json.cc
  budget.cc
  budget_search.cc
  budget_table.cc
  cabling.cc
  checks.cc
  checkup.cc
  checkup_columns.cc
  comparison.cc
  comparison_table.cc
  counter_figures.cc
  database.cc
  estimate.cc
  evidence.cc
  evidence_store.cc
  fabric_load.cc
  facts.cc
  figures.cc
  findings.cc
  forecast.cc
  grid.cc
  headroom.cc
  line_diff.cc
  measurement.cc
  narration.cc
  overlap.cc
  path_map.cc
  plan_json.cc
  port_rows.cc
  prose.cc
  quantity.cc
  readings.cc
  ring_links.cc
  scope.cc
  series.cc
  sign_off_json.cc
  slowdown.cc
  spread.cc
  statistics.cc
  store.cc
  store_checks.cc
  summary.cc
  summary_json.cc
  sweep.cc
  sweep_table.cc
  table.cc
  timeline.cc
  traffic.cc
  uplink_figures.cc
  uplinks.cc
  utf8.cc
  validity.cc
  causes/above_ceiling.cc
  causes/blame.cc
  causes/collisions.cc
  causes/congestion_control.cc
  causes/contention.cc
  causes/doubts.cc
  causes/loss.cc
  causes/missing_evidence.cc
  causes/paths.cc
  causes/pauses.cc
  causes/rails.cc
  causes/slow_links.cc
  report/acceptance_page.cc
  report/charts.cc
  report/comparison_page.cc
  report/csv.cc
  report/curve_pages.cc
  report/junit.cc
  report/page.cc
  report/run_page.cc
  report/run_timeline.cc
  report/trace.cc)
target_link_libraries(crosstalk_analysis
  PUBLIC crosstalk::core
  PRIVATE Boost::headers nlohmann_json::nlohmann_json SQLite::SQLite3)
set_target_properties(crosstalk_analysis PROPERTIES UNITY_BUILD ${CROSSTALK_UNITY})
# The fuzzer links its own build of this file with the rest.
set_source_files_properties(checks.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

embed_text(crosstalk_analysis d3 ${D3_SCRIPT})
embed_text(crosstalk_analysis charts_script report/charts.js)
embed_text(crosstalk_analysis fabric_script report/fabric.js)
embed_text(crosstalk_analysis page_style report/page.css)
embed_text(crosstalk_analysis summary_schema ${PROJECT_SOURCE_DIR}/docs/summary.schema.json)
