# Fails if a source in FOLDER includes a header from a folder that is not in ALLOWED, a list with
# commas.
cmake_minimum_required(VERSION 3.25)

string(REPLACE "," ";" allowed "${ALLOWED}")
file(GLOB sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${FOLDER}/*.cpp ${FOLDER}/*.h)

foreach(source ${sources})
  file(STRINGS ${source} includes REGEX "^#include \"")
  foreach(line ${includes})
    string(REGEX MATCH "\"([^\"]*)\"" ignored "${line}")
    cmake_path(GET CMAKE_MATCH_1 PARENT_PATH used)
    if(NOT used IN_LIST allowed)
      message(SEND_ERROR "${source} may not include ${CMAKE_MATCH_1}; see CMakeLists.txt")
    endif()
  endforeach()
endforeach()
