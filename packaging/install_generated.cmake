# Run by `cmake --install`, since only then is the prefix known. `program` and `staging` are set by the caller.
file(MAKE_DIRECTORY ${staging})
get_filename_component(prefix "${CMAKE_INSTALL_PREFIX}/." ABSOLUTE)
if(prefix STREQUAL "/usr" OR prefix STREQUAL "/")
  set(config_folder /etc/tablecue)
else()
  set(config_folder ${prefix}/etc/tablecue)
endif()
set(readable OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)

# Installs what tablecue prints for the arguments after `name`.
macro(install_output folder name)
  execute_process(COMMAND ${program} ${ARGN} OUTPUT_FILE ${staging}/${name} COMMAND_ERROR_IS_FATAL ANY)
  file(INSTALL ${staging}/${name} DESTINATION ${prefix}/${folder} PERMISSIONS ${readable})
endmacro()

install_output(share/bash-completion/completions tablecue completion bash)
install_output(share/zsh/vendor-completions _tablecue completion zsh)
install_output(share/fish/vendor_completions.d tablecue.fish completion fish)

execute_process(COMMAND ${program} man-page COMMAND gzip -9n OUTPUT_FILE ${staging}/tablecue.1.gz
  COMMAND_ERROR_IS_FATAL ANY)
file(INSTALL ${staging}/tablecue.1.gz DESTINATION ${prefix}/share/man/man1 PERMISSIONS ${readable})

# file(INSTALL) takes two files of the same second for the same, and the last prefix may have been another.
configure_file(${CMAKE_CURRENT_LIST_DIR}/tablecue.service.in ${staging}/tablecue.service @ONLY)
file(REMOVE $ENV{DESTDIR}${prefix}/lib/systemd/system/tablecue.service)
file(INSTALL ${staging}/tablecue.service DESTINATION ${prefix}/lib/systemd/system PERMISSIONS ${readable})

if(EXISTS $ENV{DESTDIR}${config_folder}/tablecue.yaml)
  message(STATUS "Keeping: $ENV{DESTDIR}${config_folder}/tablecue.yaml")
else()
  file(INSTALL ${CMAKE_CURRENT_LIST_DIR}/tablecue.yaml DESTINATION ${config_folder} PERMISSIONS ${readable})
endif()
file(MAKE_DIRECTORY $ENV{DESTDIR}${config_folder}/conf.d)
