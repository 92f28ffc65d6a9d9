# Each folder is a library that can include only its own headers and those of the folders it USES.
add_layer(gen/protocol USES etl LIBRARIES nlohmann_json::nlohmann_json OpenSSL::SSL
          ALONE codec.cc control_transport.cc)
add_layer(gen/host USES etl rdma LIBRARIES PkgConfig::hwloc PkgConfig::mnl)
add_layer(gen/counters USES gen/host LIBRARIES CURL::libcurl)
add_layer(gen/scenario USES analysis/metrics gen/counters gen/protocol
          LIBRARIES PkgConfig::cgraph PkgConfig::toml ${csv_library} ALONE cabling/dot_cables.cc)
embed_files(crosstalk_gen_scenario switch_presets gen/scenario/switch_presets.h
            ${PROJECT_SOURCE_DIR}/presets/switches/*.toml)
add_layer(gen/launch USES gen/scenario LIBRARIES nlohmann_json::nlohmann_json)
add_layer(gen/agent USES gen/counters gen/launch LIBRARIES spdlog::spdlog)
add_layer(gen/discovery USES analysis/studies collectives gen/protocol)
add_layer(gen/controller USES analysis/report/export gen/counters gen/discovery
          LIBRARIES PkgConfig::microhttpd)
add_layer(gen/commands USES analysis/report/html gen/controller gen/launch)
embed_text(crosstalk_gen_commands acceptance_profile commands/accept/profile.toml)
add_layer(gen/import USES analysis/format core/model
          LIBRARIES nlohmann_json::nlohmann_json PkgConfig::archive PkgConfig::yajl)
add_layer(gen/cli USES gen/agent gen/commands gen/import)

add_executable(crosstalk cli/main.cc)
target_link_libraries(crosstalk PRIVATE crosstalk::gen_cli CLI11::CLI11)
