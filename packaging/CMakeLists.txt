set(ALLOT_SYSTEMD_DIR lib/systemd CACHE STRING "Where units and generators go")

configure_file(allotd.service.in allotd.service @ONLY)

# The flags in the manual pages come from the programs' own help.
foreach(page allot.1 allotd.8)
  get_filename_component(program ${page} NAME_WE)
  get_filename_component(section ${page} EXT)
  string(SUBSTRING ${section} 1 1 section)
  add_custom_command(
    OUTPUT ${page}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/make-manual $<TARGET_FILE:${program}>
            ${CMAKE_CURRENT_SOURCE_DIR}/${page}.in > ${page}
    DEPENDS ${program} make-manual ${page}.in)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section})
  install(FILES allot.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME ${program})
endforeach()
add_custom_target(manuals ALL DEPENDS allot.1 allotd.8)

install(TARGETS allot allotd)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/allotd.service DESTINATION ${ALLOT_SYSTEMD_DIR}/system)
install(PROGRAMS allot-generator DESTINATION ${ALLOT_SYSTEMD_DIR}/system-generators)
# Only the package writes /etc: installing from source must not replace an administrator's file.
install(FILES config.yaml alerts.yaml rbac-beside-kubelet.yaml rbac-own-node.yaml
        DESTINATION ${CMAKE_INSTALL_DATADIR}/allot)
foreach(proto agent event history node_status)
  install(FILES ../api/${proto}.proto DESTINATION ${CMAKE_INSTALL_DATADIR}/allot/api)
endforeach()
