# allot_folder(PATH [USES folder...] [PRIVATELY folder...] [LINKS library...])
#
# Makes a library of the sources directly in a folder, main.cpp aside. They may include headers from
# the folders that it USES, and from the folders that those use. A folder that it uses PRIVATELY is
# not passed on: whoever uses this folder may not include from that one.
function(allot_folder folder)
  cmake_parse_arguments(PARSE_ARGV 1 given "" "" "USES;PRIVATELY;LINKS")
  set(allowed ${folder})
  foreach(kind USES PRIVATELY)
    foreach(used ${given_${kind}})
      string(MAKE_C_IDENTIFIER allot_${used} library)
      get_property(passed_on TARGET ${library} PROPERTY ALLOT_PASSES_ON)
      list(APPEND allowed ${passed_on})
      list(APPEND given_LINKS ${library})
    endforeach()
    list(REMOVE_DUPLICATES allowed)
    set(allowed_with_${kind} ${allowed})
  endforeach()

  string(MAKE_C_IDENTIFIER allot_${folder} target)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp ${folder}/*.h)
  list(JOIN allowed "," allowed_text)
  set(check ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/check_includes.cmake)
  set(stamp ${PROJECT_BINARY_DIR}/${target}.checked)
  add_custom_command(
    OUTPUT ${stamp}
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${folder} -DALLOWED=${allowed_text} -P ${check}
    COMMAND ${CMAKE_COMMAND} -E touch ${stamp}
    DEPENDS ${sources} ${check}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    COMMENT "Checking what ${folder} includes"
    VERBATIM)

  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(${target} STATIC ${sources} ${stamp})
  set_property(TARGET ${target} PROPERTY ALLOT_PASSES_ON ${allowed_with_USES})
  target_link_libraries(${target} PUBLIC ${given_LINKS})
endfunction()
