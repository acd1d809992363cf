# The library's install rules. Its files refer to each other by relative paths, so a prefix can move.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/hopvec)
install(FILES ${PROJECT_SOURCE_DIR}/include/hopvec.h TYPE INCLUDE)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/hopvec)
install(TARGETS hopvec hopvec_static EXPORT hopvec_targets
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

install(EXPORT hopvec_targets NAMESPACE hopvec:: FILE hopvec-targets.cmake
        DESTINATION ${package_dir})
write_basic_package_version_file(${PROJECT_BINARY_DIR}/hopvec-config-version.cmake
                                 COMPATIBILITY SameMajorVersion)
install(FILES ${CMAKE_CURRENT_LIST_DIR}/hopvec-config.cmake
              ${PROJECT_BINARY_DIR}/hopvec-config-version.cmake DESTINATION ${package_dir})

file(RELATIVE_PATH pkgconfig_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${CMAKE_CURRENT_LIST_DIR}/hopvec.pc.in ${PROJECT_BINARY_DIR}/hopvec.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/hopvec.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
