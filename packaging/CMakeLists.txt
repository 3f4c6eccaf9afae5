set(ALLOT_SYSTEMD_DIR lib/systemd CACHE STRING "Where units and generators go")

# Each component is a package. The flags in a manual page come from the program's own help.
function(allot_program program section component)
  set(page ${program}.${section})
  add_custom_command(
    OUTPUT ${page}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/make-manual $<TARGET_FILE:${program}>
            ${CMAKE_CURRENT_SOURCE_DIR}/${page}.in > ${page}
    DEPENDS ${program} make-manual ${page}.in)
  add_custom_target(${program}-manual ALL DEPENDS ${page})
  set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME ${component})
  install(TARGETS ${program})
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section})
  install(FILES allot.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME ${program})
  if(section EQUAL 8)
    configure_file(${program}.service.in ${program}.service @ONLY)
    install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${program}.service DESTINATION ${ALLOT_SYSTEMD_DIR}/system)
  endif()
endfunction()

allot_program(allot 1 allot)
allot_program(allotd 8 allot)
allot_program(allot-hub 8 allot-hub)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME allot)
install(PROGRAMS allot-generator DESTINATION ${ALLOT_SYSTEMD_DIR}/system-generators)
# Only the package writes /etc: installing from source must not replace an administrator's file.
install(FILES config.yaml alerts.yaml rbac-beside-kubelet.yaml rbac-own-node.yaml
        DESTINATION ${CMAKE_INSTALL_DATADIR}/allot)
foreach(proto agent bundle documents event history hub node_status)
  install(FILES ../api/${proto}.proto DESTINATION ${CMAKE_INSTALL_DATADIR}/allot/api)
endforeach()
