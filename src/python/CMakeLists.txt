# Lays the Python package out in python/astra_c of the build folder: the modules, the library, and
# the public headers as cffi reads them. It needs no Python, and a wheel is a copy of it.
set(package ${PROJECT_BINARY_DIR}/python/astra_c)
file(GLOB modules CONFIGURE_DEPENDS astra_c/*.py astra_c/py.typed)
file(GLOB headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/astra_c/*.h)

# cffi knows the standard types itself.
foreach(standard stdbool stddef stdint)
  file(CONFIGURE OUTPUT empty/${standard}.h CONTENT "")
endforeach()

add_custom_command(OUTPUT ${package}/_api.h DEPENDS astra_c ${modules} ${headers} VERBATIM
  COMMAND ${CMAKE_COMMAND} -E make_directory ${package}
  COMMAND ${CMAKE_COMMAND} -E copy ${modules} ${package}
  COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:astra_c> ${package}/libastra_c.so
  COMMAND ${CMAKE_C_COMPILER} -E -P -nostdinc -Iempty -I${PROJECT_SOURCE_DIR}/include
          "-D__attribute__(x)=" ${PROJECT_SOURCE_DIR}/include/astra_c/astra_c.h -o ${package}/_api.h)
add_custom_target(astra_c_python ALL DEPENDS ${package}/_api.h)

if(SKBUILD)
  install(DIRECTORY ${package} DESTINATION . USE_SOURCE_PERMISSIONS PATTERN __pycache__ EXCLUDE)
endif()
