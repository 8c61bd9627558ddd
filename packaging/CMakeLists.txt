# app/daemon/process.cpp looks for the shim here, relative to the program.
install(TARGETS tablecue RUNTIME DESTINATION bin)
install(TARGETS tablecue-shim RUNTIME DESTINATION libexec/tablecue)
install(FILES ${PROJECT_SOURCE_DIR}/README.md DESTINATION share/doc/tablecue)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs ${PROJECT_SOURCE_DIR}/configs DESTINATION share/doc/tablecue
  USE_SOURCE_PERMISSIONS
  PATTERN .gitignore EXCLUDE PATTERN data EXCLUDE PATTERN *.log EXCLUDE PATTERN __pycache__ EXCLUDE)
install(CODE "set(program \"$<TARGET_FILE:tablecue>\")\nset(staging \"${CMAKE_CURRENT_BINARY_DIR}/staging\")")
install(SCRIPT install_generated.cmake)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "tablecue <tablecue@localhost>")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "starts a job when its tables change, exactly once")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
  "A daemon that follows Delta, Iceberg and file tables, and tells each job\nwhich versions or partition to process.")
# The prefix goes into the systemd unit, so it must be the real one while CPack stages the files.
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "adduser, ca-certificates, init-system-helpers, tzdata")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
foreach(file conffiles postinst prerm postrm)
  list(APPEND CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_SOURCE_DIR}/debian/${file})
endforeach()
include(CPack)
