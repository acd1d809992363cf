# Options, progress and reports, shared with the benchmark driver.
add_library(hopvec_cli_support STATIC
  support/arguments.c support/index_settings.c support/progress.c support/report.c)
target_link_libraries(hopvec_cli_support PRIVATE hopvec_warnings
                      PUBLIC hopvec_formats hopvec_static)

# The commands are a library so that tests can run them under an emulator, which cannot exec.
add_library(hopvec_commands STATIC
  build.c change.c cli.c command.c damage.c export.c feed.c inspect.c search.c tune.c)
target_link_libraries(hopvec_commands PRIVATE hopvec_warnings PUBLIC hopvec_cli_support)

add_executable(hopvec_cli main.c)
target_link_libraries(hopvec_cli PRIVATE hopvec_commands hopvec_warnings)
set_target_properties(hopvec_cli PROPERTIES OUTPUT_NAME hopvec)

if(HOPVEC_INSTALL)
  include(GNUInstallDirs)
  install(TARGETS hopvec_cli RUNTIME DESTINATION ${CMAKE_INSTALL_BINDIR})
endif()
