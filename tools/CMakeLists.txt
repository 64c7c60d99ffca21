pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
add_library(commands OBJECT
  cli/analyze.c cli/arguments.c cli/batch.c cli/bench.c cli/bench_analysis.c cli/bench_arrays.c
  cli/bench_corrections.c cli/bench_projection.c cli/campaign.c cli/command.c cli/console.c
  cli/info.c cli/json.c cli/needs.c cli/reconstruct.c cli/selftest.c cli/signals.c cli/simulate.c
  cli/slurm.c cli/sweep.c)
target_link_libraries(commands PUBLIC astra_c PkgConfig::JANSSON m)

if(ASTRA_C_MPI STREQUAL "AUTO")
  find_package(MPI QUIET COMPONENTS C)
elseif(ASTRA_C_MPI)
  find_package(MPI REQUIRED COMPONENTS C)
endif()
if(ASTRA_C_MPI AND MPI_C_FOUND)
  message(STATUS "astra_c: with MPI")
  target_sources(commands PRIVATE cli/ranks.c)
  target_link_libraries(commands PUBLIC MPI::MPI_C Threads::Threads)
else()
  message(STATUS "astra_c: without MPI")
  target_sources(commands PRIVATE cli/no_ranks.c)
endif()

add_executable(astra-c cli/main.c)
target_link_libraries(astra-c PRIVATE commands)

add_executable(reconstruct cli/main.c)
target_compile_definitions(reconstruct PRIVATE ONLY_RECONSTRUCT)
target_link_libraries(reconstruct PRIVATE commands)

if(NOT CMAKE_CROSSCOMPILING)
  set(manual ${PROJECT_BINARY_DIR}/astra-c.1)
  add_custom_command(OUTPUT ${manual} DEPENDS astra-c cli/manual.cmake cli/astra-c.1.in VERBATIM
    COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:astra-c> -DVERSION=${PROJECT_VERSION}
            -DOUTPUT=${manual} -P ${CMAKE_CURRENT_SOURCE_DIR}/cli/manual.cmake)
  add_custom_target(astra_c_manual ALL DEPENDS ${manual})
endif()
