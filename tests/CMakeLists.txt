add_executable(astra_c_tests
  main.c reference.c scene.c support.c test_array.c test_center.c test_correct.c test_embedding.c
  test_fbp.c test_fdk.c test_geometries.c test_large.c test_lbfgs.c test_process.c test_projector.c
  test_reduce.c test_rings.c test_solver.c test_subsets.c test_texture.c test_tiled.c)
target_link_libraries(astra_c_tests PRIVATE astra_c PkgConfig::CHECK Threads::Threads m)

# Each device and each kernel is a test of its own, so that those that cannot run show as skipped.
foreach(target cpu portable avx2 avx512 cuda fp32 tensor texture fp16)
  add_test(NAME ${target} COMMAND astra_c_tests ${target})
  set_tests_properties(${target} PROPERTIES SKIP_RETURN_CODE 77)
endforeach()

# The large tests fill a card, so its suites take turns.
set_tests_properties(cuda fp32 tensor texture fp16 PROPERTIES RESOURCE_LOCK card)

add_test(NAME sample COMMAND sample_disc)
set_tests_properties(sample PROPERTIES PASS_REGULAR_EXPRESSION "disc is 0.020 per pixel")

foreach(mock cgroups full_disk loopback no_locks)
  add_library(${mock} MODULE cli/${mock}.c)
endforeach()
target_link_libraries(cgroups PRIVATE ${CMAKE_DL_LIBS})

# tools/fuzz.sh links these with libFuzzer. Here they are only kept compiling.
add_library(fuzz_targets OBJECT fuzz/config.c fuzz/options.c fuzz/table.c fuzz/xtekct.c)
target_include_directories(fuzz_targets PRIVATE ../include ../src)

set(ASTRA_C_PYTHON python3 CACHE STRING "A Python with the packages of cli/requirements.txt")
add_test(NAME command_line COMMAND ${ASTRA_C_PYTHON} -m pytest -q -rs -n auto -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/cli)
set_tests_properties(command_line PROPERTIES
  ENVIRONMENT ASTRA_C_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY} RESOURCE_LOCK card)
