# The C package: both libraries, the headers, and files for find_package and pkg-config.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# Before 1.0 a minor release may change the ABI.
set_target_properties(foothill PROPERTIES
                      VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
set_target_properties(foothill_static PROPERTIES EXPORT_NAME static)

install(TARGETS foothill foothill_static EXPORT foothill
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/foothill TYPE INCLUDE)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/foothill)
write_basic_package_version_file(foothill-config-version.cmake COMPATIBILITY SameMinorVersion)
install(EXPORT foothill NAMESPACE foothill:: FILE foothill-targets.cmake DESTINATION ${package_dir})
install(FILES cmake/foothill-config.cmake ${PROJECT_BINARY_DIR}/foothill-config-version.cmake
        DESTINATION ${package_dir})

# Paths relative to the file itself hold wherever `cmake --install --prefix` puts it.
file(RELATIVE_PATH pc_to_includedir ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/foothill.pc.in foothill.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/foothill.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
