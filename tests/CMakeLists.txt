include_directories(.)

# Objects, so that their symbols take the place of libibverbs' own.
add_library(instant-verbs OBJECT support/instant_verbs.cc)
target_link_libraries(instant-verbs PUBLIC crosstalk::rdma)

add_library(allocation-counter MODULE lab/allocation_counter.cc)
set_target_properties(allocation-counter PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_executable(next-hop lab/next_hop.cc)
target_link_libraries(next-hop PRIVATE crosstalk::etl)
add_executable(simulated-run support/simulated_run.cc)
target_link_libraries(simulated-run PRIVATE crosstalk::analysis)
add_custom_target(lab-helpers DEPENDS allocation-counter next-hop simulated-run)

add_subdirectory(bench)

# Only for its compile command, which clang-tidy needs. scripts/fuzz builds it.
add_library(fuzzed-parsers OBJECT fuzz/parsers.cc)
target_link_libraries(fuzzed-parsers PRIVATE crosstalk::gen)

find_package(GTest)
find_package(rapidcheck)
if(NOT GTest_FOUND OR NOT rapidcheck_FOUND)
  return()  # The product builds without them; scripts/test then fails for want of this target.
endif()

add_executable(unit-tests
  main.cc
  analysis/budget_test.cc
  analysis/causes_test.cc
  analysis/checkup_test.cc
  analysis/comparison_test.cc
  analysis/coverage_test.cc
  analysis/headroom_test.cc
  analysis/rates_test.cc
  analysis/store_test.cc
  analysis/summary_test.cc
  analysis/timeline_test.cc
  analysis/validity_test.cc
  collectives/balance_test.cc
  collectives/collective_test.cc
  collectives/reduce_test.cc
  collectives/relay_test.cc
  collectives/ring_test.cc
  collectives/schedules_test.cc
  core/plan_test.cc
  core/samples_test.cc
  core/units_test.cc
  etl/arrivals_test.cc
  etl/connection_test.cc
  etl/port_setup_test.cc
  etl/shuffle_test.cc
  etl/wire_test.cc
  gen/acceptance_test.cc
  gen/control_test.cc
  gen/counters_test.cc
  gen/dpdk_placement_test.cc
  gen/exposition_test.cc
  gen/paths_test.cc
  gen/placement_test.cc
  gen/recorder_test.cc
  gen/redaction_test.cc
  gen/scenario_test.cc
  gen/wire_format_test.cc
  gen/worker_test.cc
  gen/workload_keys_test.cc
  lab/switch_test.cc
  rdma/links_test.cc
  rdma/path_test.cc
  rdma/timing_test.cc
  support/modelled_run.cc)
target_link_libraries(unit-tests PRIVATE crosstalk::gen crosstalk::lab instant-verbs GTest::gmock
                                         rapidcheck PkgConfig::highway)
target_precompile_headers(unit-tests PRIVATE ${common_headers} <gmock/gmock.h> <rapidcheck/gtest.h>)
# Tests need no speed of their own, and compile in half the time so.
target_compile_options(unit-tests PRIVATE -O0)
set_target_properties(unit-tests PROPERTIES UNITY_BUILD ${CROSSTALK_UNITY} UNITY_BUILD_BATCH_SIZE 6)
foreach(shard RANGE 7)
  add_test(NAME unit-${shard} COMMAND unit-tests --gtest_brief=1)
  set_tests_properties(unit-${shard} PROPERTIES
                       ENVIRONMENT "GTEST_TOTAL_SHARDS=8;GTEST_SHARD_INDEX=${shard}")
endforeach()

# Apart from the unit tests, because its thousands of runs need an optimised build.
add_executable(verdict-campaign campaign/verdicts_test.cc support/modelled_run.cc)
target_link_libraries(verdict-campaign PRIVATE crosstalk::gen GTest::gtest_main)
