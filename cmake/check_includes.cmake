# Fails if a source in FOLDER includes a header from a folder that is not in ALLOWED, or from a
# subfolder that comes after its own in LAYERS. Both are lists with commas.
cmake_minimum_required(VERSION 3.25)

string(REPLACE "," ";" allowed "${FOLDER},${ALLOWED}")
string(REPLACE "," ";" layers "${LAYERS}")
file(GLOB_RECURSE sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${FOLDER}/*.cpp ${FOLDER}/*.h)

foreach(source ${sources})
  set(own -1)
  if(layers AND source MATCHES "^${FOLDER}/([^/]+)/")
    list(FIND layers ${CMAKE_MATCH_1} own)
    if(own EQUAL -1)
      message(SEND_ERROR "${source}: add its folder to the LAYERS of ${FOLDER} in CMakeLists.txt")
    endif()
  endif()
  file(STRINGS ${source} includes REGEX "^#include \"")
  foreach(line ${includes})
    string(REGEX MATCH "\"(([^/]*)/?([^/]*).*)\"" ignored "${line}")
    list(FIND layers "${CMAKE_MATCH_3}" used)
    if(NOT CMAKE_MATCH_2 IN_LIST allowed
       OR (CMAKE_MATCH_2 STREQUAL FOLDER AND own GREATER -1 AND used GREATER own))
      message(SEND_ERROR "${source} may not include ${CMAKE_MATCH_1}; see CMakeLists.txt")
    endif()
  endforeach()
endforeach()
