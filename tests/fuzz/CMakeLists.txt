# A project of its own, since libFuzzer needs Clang. The parsers are compiled again, with coverage
# and sanitizers; what they call on comes from the release build.
cmake_minimum_required(VERSION 3.22)
project(fuzz LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
find_package(fmt REQUIRED)
find_package(SQLite3 REQUIRED)

set(root ${CMAKE_CURRENT_SOURCE_DIR}/../..)
set(parsers
  analysis/metrics/checks.cc
  core/plan/dscp.cc
  core/util/ip_address.cc
  core/util/text.cc
  core/util/units.cc
  etl/tcp/parse_frame.cc
  etl/tcp/write_frame.cc
  gen/protocol/codec.cc
  gen/protocol/key.cc
  gen/counters/exposition.cc
  gen/counters/mapped_samples.cc
  gen/counters/prometheus_text.cc
  gen/counters/switch_metrics.cc
  gen/scenario/host_files/ansible_inventory.cc
  gen/scenario/host_files/host_file.cc
  gen/scenario/hosts.cc
  gen/scenario/toml/parsers.cc)
foreach(name chakra input_file inspector json_stream kineto_events nccl_lines nccl_log spark_events
             spark_log)
  list(APPEND parsers gen/import/${name}.cc)
endforeach()
list(TRANSFORM parsers PREPEND ${root}/)
set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)

add_executable(parsers parsers.cc ${parsers})
target_include_directories(parsers PRIVATE ${root})
target_compile_options(parsers PRIVATE ${sanitizers} -gline-tables-only -D_GLIBCXX_ASSERTIONS
                                       -Wno-deprecated-declarations)
# The libraries hold uninstrumented copies of the parsers too. The linker keeps the first definition.
target_link_options(parsers PRIVATE ${sanitizers} -Wl,--gc-sections,--allow-multiple-definition)
set(layers gen_import analysis_metrics analysis_fabric analysis_stats analysis_store analysis_format
           core_model core_algorithms core_results core_plan core_util)
list(TRANSFORM layers REPLACE "^([a-z]+)_(.*)" "${root}/build/\\1/libcrosstalk_\\1_\\2.a")
target_link_libraries(parsers PRIVATE ${layers} fmt::fmt SQLite::SQLite3 archive yajl)
