find_package(GTest REQUIRED)
find_package(benchmark REQUIRED)

add_library(fakes STATIC harness/fake_fleet.cpp harness/simulated_node.cpp)
target_link_libraries(fakes PUBLIC allot_agent_hub_client allot_cluster_fleet)

file(GLOB_RECURSE unit_tests CONFIGURE_DEPENDS *_test.cpp)
add_executable(unit_tests ${unit_tests} harness/fake_machine.cpp harness/fake_systemd.cpp harness/test_node.cpp)
target_link_libraries(unit_tests fakes allot_agent allot_cli GTest::gmock_main)
add_executable(store_tests cluster/store_suite.cpp)
target_link_libraries(store_tests allot_cluster_store GTest::gmock)
# Tests compile three times faster unoptimised.
set_property(TARGET unit_tests store_tests APPEND PROPERTY COMPILE_OPTIONS -O0 -U_FORTIFY_SOURCE)

add_executable(simulation simulation/invariants.cpp simulation/main.cpp)
add_executable(planning_bench bench/planning.cpp)
add_executable(swarm bench/swarm.cpp)
foreach(program simulation planning_bench swarm)
  target_link_libraries(${program} fakes)
endforeach()

add_executable(hog vm/hog.cpp)
set_target_properties(hog PROPERTIES POSITION_INDEPENDENT_CODE OFF)
target_compile_options(hog PRIVATE -fno-sanitize=all)
target_link_options(hog PRIVATE -static -fno-sanitize=all)

add_executable(decision_bench bench/decision.cpp)
target_link_libraries(decision_bench allot_agent_eviction benchmark::benchmark_main)

# Only the sources that parse, so that CI need not compile the rest a second time.
if(ALLOT_FUZZ)
  file(GLOB parsers CONFIGURE_DEPENDS fuzz/*.cpp)
  add_executable(fuzz ${parsers} ../agent/workloads/requests.cpp ../cluster/quota/quota_reply.cpp
                 ../reporters/kubernetes/kubeconfig.cpp ../systemd/properties.cpp ../systemd/unit_files.cpp)
  target_link_libraries(fuzz allot_cgroups allot_cluster_manifests -fsanitize=fuzzer)
endif()
