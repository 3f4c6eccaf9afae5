find_package(GTest REQUIRED)
find_package(benchmark REQUIRED)

add_library(fakes STATIC harness/fake_fleet.cpp harness/fake_node.cpp)
target_compile_options(fakes PRIVATE -O1)
target_link_libraries(fakes PUBLIC allot_agent allot_cluster)

# Tests compile three times faster unoptimised.
function(test_program name)
  add_executable(${name} ${ARGN})
  target_compile_options(${name} PRIVATE -O0 -U_FORTIFY_SOURCE)
  target_link_libraries(${name} fakes)
endfunction()

file(GLOB_RECURSE unit_tests CONFIGURE_DEPENDS *_test.cpp)
test_program(unit_tests ${unit_tests})
target_link_libraries(unit_tests GTest::gmock_main)
test_program(store_tests cluster/store_suite.cpp)
target_link_libraries(store_tests GTest::gmock)
test_program(simulation simulation/invariants.cpp simulation/main.cpp)
test_program(planning_bench bench/planning.cpp)
test_program(swarm bench/swarm.cpp)

add_executable(hog vm/hog.cpp)
set_target_properties(hog PROPERTIES POSITION_INDEPENDENT_CODE OFF)
target_compile_options(hog PRIVATE -fno-sanitize=all)
target_link_options(hog PRIVATE -static -fno-sanitize=all)

add_executable(decision_bench bench/decision.cpp)
target_link_libraries(decision_bench allot_agent benchmark::benchmark_main)
