add_library(test_support OBJECT main.c support.c workloads_arrays.c workloads_files.c)
target_include_directories(test_support PUBLIC ../include)
target_link_libraries(test_support PUBLIC PkgConfig::CHECK Threads::Threads m)

add_executable(astra_c_tests
  reference.c scene.c suites.c test_array.c test_center.c test_correct.c test_custom.c
  test_embedding.c test_fbp.c test_fdk.c test_filters.c test_geometries.c test_labels.c test_large.c
  test_lbfgs.c test_live.c test_process.c test_projector.c test_reduce.c test_rings.c
  test_solver.c test_subsets.c test_texture.c test_threads.c test_tiled.c)
target_link_libraries(astra_c_tests PRIVATE astra_c test_support)
if(with_cuda)
  target_sources(astra_c_tests PRIVATE test_cuda_caller.c)
  target_compile_definitions(astra_c_tests PRIVATE WITH_CUDA)
  target_link_libraries(astra_c_tests PRIVATE CUDA::cudart_static)
endif()
add_subdirectory(faults)

# Each device and each kernel is a test of its own, so that those that cannot run show as skipped.
foreach(target cpu portable avx2 avx512 cuda fp32 tensor texture fp16)
  add_test(NAME ${target} COMMAND astra_c_tests ${target})
  set_tests_properties(${target} PROPERTIES SKIP_RETURN_CODE 77)
endforeach()

# The large tests fill a GPU, so its suites take turns.
set_tests_properties(cuda fp32 tensor texture fp16 PROPERTIES RESOURCE_LOCK GPU)

foreach(mock cgroups full_disk loopback no_locks same_place)
  add_library(${mock} MODULE cli/${mock}.c)
endforeach()
target_link_libraries(cgroups PRIVATE ${CMAKE_DL_LIBS})
target_link_libraries(same_place PRIVATE ${CMAKE_DL_LIBS})

# tools/fuzz.sh links these with libFuzzer. Here they are only kept compiling.
add_library(fuzz_targets OBJECT fuzz/config.c fuzz/options.c fuzz/table.c fuzz/xtekct.c)
target_include_directories(fuzz_targets PRIVATE ../include ../src)

set(ASTRA_C_PYTHON python3 CACHE STRING "A Python with the packages of requirements.txt")
add_test(NAME command_line COMMAND ${ASTRA_C_PYTHON} -m pytest -q -rs -n auto -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/cli)
set_tests_properties(command_line PROPERTIES
  ENVIRONMENT ASTRA_C_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY} RESOURCE_LOCK GPU)

add_test(NAME python COMMAND ${ASTRA_C_PYTHON} -m pytest -q -rs -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/python)
add_test(NAME sample_python COMMAND ${ASTRA_C_PYTHON} ${PROJECT_SOURCE_DIR}/samples/reconstruct.py)
set_tests_properties(sample_python PROPERTIES PASS_REGULAR_EXPRESSION "the closer is tv")
# Python cannot load a library that was built with a sanitizer.
set_tests_properties(python sample_python PROPERTIES RESOURCE_LOCK GPU
  ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python DISABLED $<BOOL:${ASTRA_C_SANITIZE}>)

add_test(NAME tools COMMAND ${ASTRA_C_PYTHON} -m pytest -q -rs -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/tools)
set_tests_properties(tools PROPERTIES RESOURCE_LOCK GPU
  ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python DISABLED $<BOOL:${ASTRA_C_SANITIZE}>)

add_test(NAME install COMMAND ${ASTRA_C_PYTHON} -m pytest -q -rs -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/install)
set_tests_properties(install PROPERTIES RESOURCE_LOCK GPU
  ENVIRONMENT ASTRA_C_BUILD=${PROJECT_BINARY_DIR} DISABLED $<BOOL:${ASTRA_C_SANITIZE}>)
