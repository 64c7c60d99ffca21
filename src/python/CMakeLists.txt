# Lays the Python package out in python/astra_c of the build folder: the modules, the library, the
# programs, and the public headers as cffi reads them. It needs no Python.
set(package ${PROJECT_BINARY_DIR}/python/astra_c)
file(GLOB_RECURSE modules CONFIGURE_DEPENDS astra_c/*.py astra_c/py.typed)
file(GLOB headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/astra_c/*.h)

# cffi knows the standard types itself.
foreach(standard stdbool stddef stdint)
  file(CONFIGURE OUTPUT empty/${standard}.h CONTENT "")
endforeach()

add_custom_command(OUTPUT ${package}/_api.h DEPENDS astra_c ${modules} ${headers} VERBATIM
  COMMAND ${CMAKE_COMMAND} -E copy_directory ${CMAKE_CURRENT_SOURCE_DIR}/astra_c ${package}
  COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:astra_c> ${package}/libastra_c.so
  COMMAND ${CMAKE_COMMAND} -E create_symlink ../../bin ${package}/bin
  COMMAND ${CMAKE_C_COMPILER} -E -P -nostdinc -Iempty -I${PROJECT_SOURCE_DIR}/include
          "-D__attribute__(x)=" ${PROJECT_SOURCE_DIR}/include/astra_c/astra_c.h -o ${package}/_api.h)
add_custom_target(astra_c_python ALL DEPENDS ${package}/_api.h)

if(NOT SKBUILD)
  return()
endif()

# A wheel has no links, so its library has one name. NVIDIA's wheel puts cuFFT beside the package.
set_property(TARGET astra_c PROPERTY VERSION)
set_property(TARGET astra_c PROPERTY SOVERSION)
set_property(TARGET astra_c APPEND PROPERTY INSTALL_RPATH $ORIGIN/../nvidia/cu13/lib)
set_property(TARGET astra-c reconstruct APPEND PROPERTY INSTALL_RPATH $ORIGIN/..)
install(DIRECTORY astra_c DESTINATION . PATTERN __pycache__ EXCLUDE)
install(FILES ${package}/_api.h DESTINATION astra_c)
install(TARGETS astra_c LIBRARY DESTINATION astra_c)
foreach(program astra-c reconstruct)
  install(TARGETS ${program} DESTINATION astra_c/bin)
  install(PROGRAMS command.py RENAME ${program} DESTINATION ${SKBUILD_SCRIPTS_DIR})
endforeach()
