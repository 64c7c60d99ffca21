# What `cmake --install` and CPack deliver. Every path in it is relative, so the prefix can move.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/astra_c)
foreach(library astra_c astra_c_static)
  install(TARGETS ${library} EXPORT ${library} INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT ${library} FILE ${library}-targets.cmake NAMESPACE astra_c:: DESTINATION ${config_dir})
endforeach()
install(DIRECTORY include/astra_c TYPE INCLUDE)
write_basic_package_version_file(astra_c-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/astra_c-config.cmake cmake/astra_c-dependencies.cmake
              ${PROJECT_BINARY_DIR}/astra_c-config-version.cmake DESTINATION ${config_dir})

# `path` gets the way from one of the installed folders to another.
function(way_between from to path)
  file(RELATIVE_PATH way ${CMAKE_INSTALL_FULL_${from}} ${CMAKE_INSTALL_FULL_${to}})
  set(${path} ${way} PARENT_SCOPE)
endfunction()

# The static library has a file of its own, or users of the shared one would need all that it links.
function(install_pkg_config name requires libraries)
  way_between(LIBDIR INCLUDEDIR to_headers)
  configure_file(cmake/astra_c.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

install_pkg_config(astra_c "" "-L\${libdir} -lastra_c")
list(JOIN astra_c_modules " " modules)
string(REPLACE ">=" " >= " modules "${modules}")
list(JOIN HDF5_C_LIBRARIES " " hdf5)
set(system "-lcsv -fopenmp -pthread -lm")
if(with_cuda)
  string(APPEND system " -ldl -lrt -lstdc++")
endif()
install_pkg_config(astra_c-static "${modules}" "\${libdir}/libastra_c.a ${hdf5} ${system}")

way_between(BINDIR LIBDIR to_library)
set_target_properties(astra-c reconstruct PROPERTIES INSTALL_RPATH $ORIGIN/${to_library})
install(TARGETS astra-c reconstruct)
if(TARGET astra_c_manual)
  file(CONFIGURE OUTPUT reconstruct.1 CONTENT ".so man1/astra-c.1\n")
  install(FILES ${PROJECT_BINARY_DIR}/astra-c.1 ${PROJECT_BINARY_DIR}/reconstruct.1
          DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()
foreach(program astra-c reconstruct)
  install(FILES tools/cli/completion.bash RENAME ${program}
          DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
endforeach()
# The manual links to the headers and the samples.
install(DIRECTORY docs include samples TYPE DOC PATTERN CMakeLists.txt EXCLUDE)
install(FILES README.md CHANGELOG.md TYPE DOC)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_CONTACT "The astra_c developers")
  set(CPACK_PACKAGE_VENDOR astra_c)
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_NAME astra-c)
  set(CPACK_DEBIAN_PACKAGE_SECTION science)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  include(CPack)
endif()
