# allot_folder(NAME [USES folder...] [LINKS library...] [LAYERS subfolder...])
#
# A folder is a library of all its sources but main.cpp. It may include only from the folders that it
# uses and those that they use. Each of its layers may include only from the layers before it.
function(allot_folder folder)
  cmake_parse_arguments(PARSE_ARGV 1 given "" "" "USES;LINKS;LAYERS")
  set(allowed ${given_USES})
  foreach(used ${given_USES})
    get_property(indirect TARGET allot_${used} PROPERTY ALLOT_USES)
    list(APPEND allowed ${indirect})
  endforeach()
  list(REMOVE_DUPLICATES allowed)

  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp ${folder}/*.h)
  list(JOIN allowed "," allowed_text)
  list(JOIN given_LAYERS "," layers_text)
  set(check ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/check_includes.cmake)
  set(stamp ${PROJECT_BINARY_DIR}/${folder}.checked)
  add_custom_command(
    OUTPUT ${stamp}
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${folder} -DALLOWED=${allowed_text} -DLAYERS=${layers_text} -P ${check}
    COMMAND ${CMAKE_COMMAND} -E touch ${stamp}
    DEPENDS ${sources} ${check}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    COMMENT "Checking what ${folder} includes"
    VERBATIM)

  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(allot_${folder} STATIC ${sources} ${stamp})
  set_property(TARGET allot_${folder} PROPERTY ALLOT_USES ${allowed})
  list(TRANSFORM given_USES PREPEND allot_)
  target_link_libraries(allot_${folder} PUBLIC ${given_USES} ${given_LINKS})
endfunction()
