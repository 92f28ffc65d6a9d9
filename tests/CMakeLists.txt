find_package(GTest)
find_package(rapidcheck)
if(NOT GTest_FOUND OR NOT rapidcheck_FOUND)
  return()  # The product builds without them; scripts/test then fails for want of this target.
endif()

add_executable(unit-tests
  main.cc
  analysis/coverage_test.cc
  analysis/summary_test.cc
  collectives/collective_test.cc
  collectives/relay_test.cc
  collectives/ring_test.cc
  core/plan_test.cc
  core/samples_test.cc
  core/units_test.cc
  etl/connection_test.cc
  etl/shuffle_test.cc
  etl/wire_test.cc
  gen/control_test.cc
  gen/placement_test.cc
  gen/scenario_test.cc
  rdma/path_test.cc)
target_include_directories(unit-tests PRIVATE .)
target_link_libraries(unit-tests PRIVATE crosstalk::gen GTest::gmock rapidcheck)
# Tests need no speed of their own, and compile in half the time so.
target_compile_options(unit-tests PRIVATE -Og)
