add_library(test_support OBJECT support/band_limited.c support/main.c support/reference.c support/scene.c support/support.c
  support/workloads_arrays.c support/workloads_files.c)
target_include_directories(test_support PUBLIC ../include support)
target_link_libraries(test_support PUBLIC PkgConfig::CHECK Threads::Threads m)

file(GLOB_RECURSE library_tests CONFIGURE_DEPENDS library/*.c)
add_executable(astra_c_tests ${library_tests})
target_link_libraries(astra_c_tests PRIVATE astra_c test_support)
if(with_cuda)
  target_compile_definitions(astra_c_tests PRIVATE WITH_CUDA)
  target_link_libraries(astra_c_tests PRIVATE CUDA::cudart_static)
else()
  set_source_files_properties(library/embedding/test_cuda_caller.c PROPERTIES HEADER_FILE_ONLY ON)
endif()

# In these two programs the library's own calls go to the injector's wrappers, and nobody else's do.
set(wrapped aligned_alloc calloc clock_gettime free kiss_fft_alloc libdeflate_alloc_compressor
  libdeflate_alloc_decompressor libdeflate_free_compressor libdeflate_free_decompressor malloc
  open_memstream pthread_create realloc strdup
  _ZdaPvm _ZdlPvm _ZnamRKSt9nothrow_t _ZnwmRKSt9nothrow_t cudaCreateTextureObject
  cudaDestroyTextureObject cudaFree cudaFreeArray cudaFreeHost cudaFuncGetAttributes
  cudaGetLastError cudaMalloc cudaMalloc3DArray cudaMallocHost cudaStreamCreate cudaStreamDestroy)
list(TRANSFORM wrapped PREPEND --wrap=)
add_custom_command(OUTPUT wrapped.o DEPENDS ${astra_c_parts} ${astra_c_objects}
  COMMAND ${CMAKE_LINKER} -r ${wrapped} -o wrapped.o ${astra_c_objects} COMMAND_EXPAND_LISTS VERBATIM)
add_library(wrapped_library STATIC support/injector.c wrapped.o)
target_link_libraries(wrapped_library PUBLIC ${astra_c_libraries})
if(with_cuda)
  target_sources(wrapped_library PRIVATE support/injector_cuda.cu)
  set_target_properties(wrapped_library PROPERTIES CUDA_STANDARD 17)
endif()

foreach(program faults internal)
  file(GLOB sources CONFIGURE_DEPENDS ${program}/*.c)
  add_executable(astra_c_${program} ${sources})
  target_link_libraries(astra_c_${program} PRIVATE test_support wrapped_library)
  set_target_properties(astra_c_${program} PROPERTIES LINKER_LANGUAGE C)
endforeach()
target_include_directories(astra_c_internal PRIVATE ../src ${generated})

foreach(mock cgroups full_disk loopback no_locks same_place)
  add_library(${mock} MODULE cli/mocks/${mock}.c)
endforeach()
target_link_libraries(cgroups PRIVATE ${CMAKE_DL_LIBS})
target_link_libraries(same_place PRIVATE ${CMAKE_DL_LIBS})

# Only tools/fuzz.sh links these with libFuzzer. Other builds keep them compiling.
add_custom_target(fuzzers)
foreach(target chunk config options scan table volume)
  if(ASTRA_C_SANITIZE STREQUAL "fuzzer")
    add_executable(fuzz_${target} fuzz/${target}.c ${astra_c_objects})
    target_link_libraries(fuzz_${target} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(fuzz_${target} OBJECT fuzz/${target}.c)
  endif()
  target_link_libraries(fuzz_${target} PRIVATE ${astra_c_libraries})
  target_include_directories(fuzz_${target} PRIVATE ../include ../src ${generated})
  add_dependencies(fuzzers fuzz_${target})
endforeach()

# Each device and each kernel is a test of its own, so that those that cannot run show as skipped.
# The large tests fill a GPU, so all that use one take turns.
function(add_check_test name program target label)
  add_test(NAME ${name} COMMAND ${program} ${target})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 LABELS ${label})
  if(label STREQUAL gpu)
    set_tests_properties(${name} PROPERTIES RESOURCE_LOCK GPU)
  endif()
endfunction()

foreach(target cpu portable avx2 avx512)
  add_check_test(${target} astra_c_tests ${target} cpu)
endforeach()
foreach(target cuda fp32 tensor texture fp16)
  add_check_test(${target} astra_c_tests ${target} gpu)
endforeach()
foreach(program faults internal)
  add_check_test(${program}_cpu astra_c_${program} cpu cpu)
  add_check_test(${program}_cuda astra_c_${program} cuda gpu)
endforeach()

set(ASTRA_C_PYTHON python3 CACHE STRING "A Python with the packages of requirements.txt")
set(pytest ${ASTRA_C_PYTHON} -m pytest -q -rs -p no:cacheprovider)
add_test(NAME command_line COMMAND ${pytest} -n auto ${CMAKE_CURRENT_SOURCE_DIR}/cli)
set_tests_properties(command_line PROPERTIES
  ENVIRONMENT ASTRA_C_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY} RESOURCE_LOCK GPU LABELS programs)

foreach(folder python hosts tools install)
  add_test(NAME ${folder} COMMAND ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/${folder})
endforeach()
add_test(NAME sample_python COMMAND ${ASTRA_C_PYTHON} ${PROJECT_SOURCE_DIR}/samples/reconstruct.py)
set_tests_properties(sample_python PROPERTIES PASS_REGULAR_EXPRESSION "the closer is tv")
set_property(TEST python hosts sample_python tools PROPERTY ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python)
set_property(TEST tools install APPEND PROPERTY ENVIRONMENT ASTRA_C_BUILD=${PROJECT_BINARY_DIR})
# Python cannot load a library that was built with a sanitizer.
set_tests_properties(python hosts sample_python tools install PROPERTIES
  RESOURCE_LOCK GPU LABELS python DISABLED $<BOOL:${ASTRA_C_SANITIZE}>)
