include_directories(.)

# Objects, so that their symbols take the place of libibverbs' own.
add_library(instant-verbs OBJECT support/instant_verbs.cc)
target_link_libraries(instant-verbs PUBLIC crosstalk::rdma)

add_library(modelled-run STATIC support/modelled_run.cc)
target_link_libraries(modelled-run PUBLIC crosstalk::analysis_verdict crosstalk::core_runtime)

add_library(simulated-fabric STATIC support/simulated_fabric.cc)
target_link_libraries(simulated-fabric PUBLIC crosstalk::gen_commands)

add_library(allocation-counter MODULE lab/allocation_counter.cc)
set_target_properties(allocation-counter PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_executable(next-hop lab/next_hop.cc)
target_link_libraries(next-hop PRIVATE crosstalk::etl)
add_executable(simulated-run support/simulated_run.cc)
target_link_libraries(simulated-run PRIVATE crosstalk::analysis_verdict crosstalk::core_runtime)
add_executable(small-packets lab/small_packets.cc)
add_custom_target(lab-helpers DEPENDS allocation-counter bundle-launcher next-hop simulated-run
                  small-packets)

add_subdirectory(bench)

# Only for its compile command, which clang-tidy needs. scripts/fuzz builds it.
add_library(fuzzed-parsers OBJECT fuzz/parsers.cc)
target_link_libraries(fuzzed-parsers PRIVATE crosstalk::gen_import crosstalk::gen_scenario)

find_package(GTest)
find_package(rapidcheck)
if(NOT GTest_FOUND OR NOT rapidcheck_FOUND)
  return()  # The product builds without them; scripts/test then fails for want of this target.
endif()

# Tests need no speed of their own, and compile in half the time without optimisation.
add_library(test-main STATIC main.cc)
target_link_libraries(test-main PUBLIC Boost::headers fmt::fmt GTest::gmock rapidcheck)
target_compile_options(test-main PUBLIC -O0)
target_compile_definitions(test-main PUBLIC CROSSTALK_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_precompile_headers(test-main PRIVATE ${common_headers} <gmock/gmock.h> <rapidcheck/gtest.h>)

add_custom_target(unit-tests)

# add_unit_tests(FOLDER library...) builds every *_test.cc under FOLDER into FOLDER-tests.
function(add_unit_tests folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*_test.cc)
  add_executable(${folder}-tests ${sources})
  target_link_libraries(${folder}-tests PRIVATE test-main ${ARGN})
  target_precompile_headers(${folder}-tests REUSE_FROM test-main)
  add_dependencies(unit-tests ${folder}-tests)
  add_test(NAME ${folder} COMMAND ${folder}-tests --gtest_brief=1)
endfunction()

# The slowest come first, so that ctest starts them first. The tests of rates run the real
# collectives and shuffles over a simulated network.
add_unit_tests(analysis crosstalk::analysis_report_html crosstalk::collectives crosstalk::etl
               modelled-run)
add_unit_tests(etl crosstalk::etl crosstalk::analysis_stats)
add_unit_tests(collectives crosstalk::collectives PkgConfig::highway)
add_unit_tests(gen crosstalk::gen_cli modelled-run simulated-fabric)
add_unit_tests(core crosstalk::core_net)
add_unit_tests(rdma instant-verbs)
add_unit_tests(lab crosstalk::lab_switch crosstalk::etl)

# Collectives at 100 to 800 Gb/s in simulated time, which also need an optimised build.
add_executable(collective-line-rate line_rate/collectives_test.cc support/verbs_network.cc)
target_link_libraries(collective-line-rate PRIVATE instant-verbs GTest::gtest_main)

# These are apart from the unit tests, because their thousands of runs need an optimised build.
add_executable(verdict-campaign campaign/interval_coverage_test.cc campaign/links_test.cc
                                campaign/matrices_and_trends_test.cc campaign/verdicts_test.cc)
set_target_properties(verdict-campaign PROPERTIES UNITY_BUILD OFF)
target_link_libraries(verdict-campaign PRIVATE modelled-run simulated-fabric GTest::gtest_main)

# It simulates tens of millions of frames, so it needs an optimised build too.
add_executable(tcp-line-rate line_rate/tcp_test.cc)
target_link_libraries(tcp-line-rate PRIVATE crosstalk::etl GTest::gtest_main)
