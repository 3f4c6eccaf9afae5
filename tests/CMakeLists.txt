find_package(GTest REQUIRED)
find_package(benchmark REQUIRED)

file(GLOB_RECURSE unit_tests CONFIGURE_DEPENDS *_test.cpp)
add_executable(unit_tests ${unit_tests})
# Tests compile three times faster unoptimised.
target_compile_options(unit_tests PRIVATE -O0 -U_FORTIFY_SOURCE)
target_link_libraries(unit_tests allot_agent GTest::gmock_main)

add_executable(hog vm/hog.cpp)
set_target_properties(hog PROPERTIES POSITION_INDEPENDENT_CODE OFF)
target_compile_options(hog PRIVATE -fno-sanitize=all)
target_link_options(hog PRIVATE -static -fno-sanitize=all)

add_executable(decision_bench bench/decision.cpp)
target_link_libraries(decision_bench allot_agent benchmark::benchmark_main)
