file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
set(kernel_sources cpu/projectors/gather.c cpu/projectors/thin.c cpu/projectors/upright_tiles.c)
list(FILTER sources EXCLUDE REGEX "cpu/(projectors/(gather|thin|upright_tiles)|fourier/tasks).c$")
add_library(astra_c_host OBJECT ${sources})
target_include_directories(astra_c_host PRIVATE ../include . ${generated})
# Nothing reads errno after arithmetic, or traps on it, and allowing for either stops vectorising.
set(plain_math -fno-math-errno -fno-trapping-math)
# Labels are the same on every device only if all of them round alike.
target_compile_options(astra_c_host PRIVATE ${plain_math} -ffp-contract=off)
set(libraries OpenMP::OpenMP_C Threads::Threads HDF5::HDF5 PkgConfig::ASTRA_C_MODULES astra_c::csv m)
target_link_libraries(astra_c_host PRIVATE ${libraries})
set(parts astra_c_host)

# Makes a file into a string of the library's.
function(embed_text name file)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} digits HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes ${digits})
  file(CONFIGURE OUTPUT ${name}.c CONTENT "const unsigned char ${name}[] = {${bytes}0};\n")
  target_sources(astra_c_host PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${name}.c)
endfunction()

embed_text(PAGE_STYLE commands/results/page.css)
embed_text(SWEEP_SCRIPT commands/sweep/sweep.js)

# The same sources give the CPU's kernels for each instruction set; cpu/projectors/projector.c picks at run time.
function(add_cpu_kernels name)
  add_library(astra_c_${name} OBJECT ${kernel_sources})
  target_include_directories(astra_c_${name} PRIVATE ../include .)
  target_compile_definitions(astra_c_${name} PRIVATE GATHER=gather_${name} UPRIGHT=upright_${name}
    GATHER_THIN=gather_thin_${name} FOURIER=fourier_${name})
  target_compile_options(astra_c_${name} PRIVATE ${plain_math} -fopenmp-simd -ffp-contract=fast ${ARGN})
  set(parts ${parts} astra_c_${name} PARENT_SCOPE)
endfunction()

# Only inlined functions pass vectors, so how a call would pass them is of no concern.
add_cpu_kernels(portable -Wno-psabi)
target_sources(astra_c_portable PRIVATE cpu/fourier/tasks.c)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_cpu_kernels(avx2 -mavx2 -mfma)
  target_sources(astra_c_avx2 PRIVATE cpu/fourier/tasks.c)
  add_cpu_kernels(avx512 -mavx512f -mfma)
endif()

# The runtime is static and cuFFT is loaded on first use, so programs start with neither installed.
if(with_cuda)
  target_compile_definitions(astra_c_host PRIVATE ASTRA_WITH_CUDA)
  list(APPEND parts astra_c_cuda)
  list(APPEND libraries ${CMAKE_DL_LIBS} rt stdc++)
  set(cuda_runtime $<TARGET_FILE:CUDA::cudart_static>)
endif()
list(TRANSFORM parts REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)

# For the tests that put their own functions between the library and the system.
set(astra_c_parts ${parts} PARENT_SCOPE)
set(astra_c_objects ${objects} PARENT_SCOPE)
set(astra_c_libraries ${cuda_runtime} ${libraries} PARENT_SCOPE)

add_library(astra_c SHARED ${objects})
target_link_libraries(astra_c PRIVATE ${cuda_runtime} ${libraries})
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# OpenMP's threads outlive a call, so the library must stay loaded after a dlclose.
target_link_options(astra_c PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete)
set_target_properties(astra_c PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR} LINK_DEPENDS ${exports})

# An archive would show every internal name, and CUDA's runtime, to the program that links it. So it
# holds one object, in which all but the public names are local.
add_custom_command(OUTPUT astra_c.o DEPENDS ${parts} ${objects} COMMAND_EXPAND_LISTS VERBATIM
  COMMAND ${CMAKE_LINKER} -r --force-group-allocation -o astra_c.o ${objects} ${cuda_runtime}
  COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=astra_* astra_c.o)
add_library(astra_c_static STATIC astra_c.o)
target_link_libraries(astra_c_static PRIVATE ${libraries})
set_target_properties(astra_c_static PROPERTIES OUTPUT_NAME astra_c EXPORT_NAME static)

add_library(astra_c::astra_c ALIAS astra_c)
add_library(astra_c::static ALIAS astra_c_static)
foreach(library astra_c astra_c_static)
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  set_target_properties(${library} PROPERTIES LINKER_LANGUAGE C)
endforeach()
