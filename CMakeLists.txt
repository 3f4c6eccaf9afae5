cmake_minimum_required(VERSION 3.25)
project(allot VERSION 0.1.0 LANGUAGES CXX)

option(ALLOT_TESTS "Build the tests and benchmarks" OFF)
option(ALLOT_WERROR "Treat warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG -D_FORTIFY_SOURCE=2")

include(CheckPIESupported)
check_pie_supported()
include(GNUInstallDirs)

# Relative paths let the package's build reuse what the tests' build compiled.
find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${CCACHE})
endif()

add_compile_options(-Wall -Wextra -Wshadow -fstack-protector-strong -D_GLIBCXX_ASSERTIONS
                    $<$<BOOL:${ALLOT_WERROR}>:-Werror>)
add_link_options(-Wl,--as-needed,-z,relro,-z,now)
include_directories(${PROJECT_SOURCE_DIR})
include_directories(SYSTEM ${PROJECT_BINARY_DIR})

find_package(Boost REQUIRED COMPONENTS program_options)
find_package(fmt REQUIRED)
find_package(Protobuf REQUIRED)
find_package(Threads REQUIRED)
find_package(yaml-cpp REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(curl REQUIRED IMPORTED_TARGET libcurl)
pkg_check_modules(grpc REQUIRED IMPORTED_TARGET grpc++)
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core prometheus-cpp-pull)
pkg_check_modules(systemd REQUIRED IMPORTED_TARGET libsystemd)

# A folder is a library of all its sources but main.cpp. The other arguments are what it may use.
function(allot_folder folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(allot_${folder} STATIC ${sources})
  target_link_libraries(allot_${folder} PUBLIC ${ARGN})
endfunction()

allot_folder(errors fmt::fmt)
allot_folder(text allot_errors)
allot_folder(files allot_errors)
allot_folder(threads Threads::Threads)
allot_folder(resources allot_text)
allot_folder(yaml allot_text yaml-cpp)
allot_folder(cgroups allot_resources allot_files)
allot_folder(settings allot_resources allot_files allot_yaml Boost::program_options)
allot_folder(api allot_resources protobuf::libprotobuf)
allot_folder(rpc allot_text protobuf::libprotobuf PkgConfig::grpc)
allot_folder(systemd allot_resources allot_files allot_threads PkgConfig::systemd)
allot_folder(http allot_text PkgConfig::curl)
allot_folder(reporters allot_api allot_files allot_http allot_threads allot_yaml PkgConfig::prometheus)
allot_folder(agent allot_cgroups allot_settings allot_systemd allot_rpc allot_reporters)
allot_folder(cli allot_agent)
set_property(SOURCE settings/program.cpp PROPERTY COMPILE_DEFINITIONS ALLOT_VERSION="${PROJECT_VERSION}")

add_executable(allotd agent/main.cpp)
target_link_libraries(allotd allot_agent)
add_executable(allot cli/main.cpp)
target_link_libraries(allot allot_cli)

file(GLOB protos CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} api/*.proto)
list(TRANSFORM protos PREPEND ${PROJECT_SOURCE_DIR}/ OUTPUT_VARIABLE proto_paths)
list(TRANSFORM protos REPLACE "\\.proto$" ".pb.cc" OUTPUT_VARIABLE generated)
list(TRANSFORM protos REPLACE "\\.proto$" ".pb.h" OUTPUT_VARIABLE generated_headers)
add_custom_command(
  OUTPUT ${generated} ${generated_headers}
  COMMAND protobuf::protoc --cpp_out=${PROJECT_BINARY_DIR} -I ${PROJECT_SOURCE_DIR} ${proto_paths}
  DEPENDS ${proto_paths})
target_sources(allot_api PRIVATE ${generated})

add_subdirectory(packaging)
if(ALLOT_TESTS)
  add_subdirectory(tests)
endif()
