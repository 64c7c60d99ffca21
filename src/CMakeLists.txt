add_library(astra_c SHARED
  backend/kernel_name.c
  base/error.c base/lock.c base/progress.c base/size.c base/units.c base/version.c
  core/array.c core/context.c core/operator.c core/process.c core/reduce.c core/row_filter.c
  cpu/device.c cpu/filter.c cpu/process.c cpu/projector.c cpu/reduce.c
  geometry/angles.c geometry/geometry.c geometry/stack_plan.c
  io/draft.c io/h5.c io/preview.c io/scan_file.c io/volume_file.c io/writer.c
  pipeline/engine.c pipeline/inspect.c pipeline/option.c pipeline/phantom.c pipeline/reconstruct.c
  pipeline/scan.c pipeline/scan_angles.c pipeline/scan_survey.c pipeline/settings.c
  pipeline/simulate.c
  prep/center.c prep/correct.c prep/mirror.c
  recon/cgls.c recon/fbp.c recon/ramp.c recon/sirt.c recon/solver.c)
add_library(astra_c::astra_c ALIAS astra_c)
target_include_directories(astra_c PUBLIC ../include PRIVATE .)
target_compile_definitions(astra_c PRIVATE ASTRA_VERSION="${PROJECT_VERSION}")
# Nothing reads errno after arithmetic, or traps on it, and allowing for either stops vectorising.
set(plain_math -fno-math-errno -fno-trapping-math)
target_compile_options(astra_c PRIVATE ${plain_math})
target_link_libraries(astra_c PRIVATE
  OpenMP::OpenMP_C Threads::Threads HDF5::HDF5 PNG::PNG PkgConfig::KISSFFT m)
target_link_options(astra_c PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(astra_c PROPERTIES LINKER_LANGUAGE C)

# One source gives the CPU's kernel for each instruction set; cpu/projector.c picks at run time.
function(add_gather_kernel name)
  add_library(gather_${name} OBJECT cpu/gather.c)
  target_include_directories(gather_${name} PRIVATE ../include .)
  target_compile_definitions(gather_${name} PRIVATE GATHER=gather_${name})
  target_compile_options(gather_${name} PRIVATE ${plain_math} -fopenmp-simd -ffp-contract=fast ${ARGN})
  target_sources(astra_c PRIVATE $<TARGET_OBJECTS:gather_${name}>)
endfunction()

add_gather_kernel(portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_gather_kernel(avx2 -mavx2 -mfma)
  add_gather_kernel(avx512 -mavx512f -mfma)
endif()
