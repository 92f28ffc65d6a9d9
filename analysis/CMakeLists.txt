set(json nlohmann_json::nlohmann_json)

add_layer(analysis/format USES core/util LIBRARIES ${json})
add_layer(analysis/store USES core/model core/results LIBRARIES ${json} SQLite::SQLite3)
add_layer(analysis/stats USES analysis/store)
add_layer(analysis/fabric USES analysis/format analysis/stats)
# The fuzzer links its own build of checks.cc with the rest of the library.
add_layer(analysis/metrics USES analysis/fabric ALONE checks.cc)
add_layer(analysis/findings USES analysis/metrics)
add_layer(analysis/verdict USES analysis/findings)
add_layer(analysis/report/text USES analysis/verdict)
add_layer(analysis/studies USES analysis/report/text)
add_layer(analysis/report/export USES analysis/studies LIBRARIES ${json})
add_layer(analysis/report/html USES analysis/report/export LIBRARIES ${json})

embed_text(crosstalk_analysis_report_html d3 ${D3_SCRIPT})
embed_text(crosstalk_analysis_report_html charts_script report/html/charts.js)
embed_text(crosstalk_analysis_report_html fabric_script report/html/fabric.js)
embed_text(crosstalk_analysis_report_html page_style report/html/page.css)
embed_text(crosstalk_analysis_report_html summary_schema
           ${PROJECT_SOURCE_DIR}/docs/summary.schema.json)
