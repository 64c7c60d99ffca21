file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cu)
add_library(astra_c_cuda OBJECT ${sources})
set_source_files_properties(analysis.cu sobel.cu PROPERTIES COMPILE_OPTIONS -fmad=false)
# The products of warp groups exist on 9.0 alone, which prefers this code to the plain one.
if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12 AND CMAKE_CUDA_ARCHITECTURES MATCHES "90($|[;-])|all|native")
  set_source_files_properties(2d/tensor/group.cu PROPERTIES
    COMPILE_OPTIONS -gencode=arch=compute_90a,code=sm_90a)
endif()
set_target_properties(astra_c_cuda PROPERTIES CUDA_STANDARD 17 CUDA_VISIBILITY_PRESET hidden)
target_include_directories(astra_c_cuda PRIVATE ../include ../src . ${generated})
set(ASTRA_C_CUFFT_DIR ${CUDAToolkit_LIBRARY_DIR} CACHE PATH "Where cuFFT is, if the loader does not find it")
set_source_files_properties(device/fft.cu PROPERTIES COMPILE_DEFINITIONS CUFFT_DIR="${ASTRA_C_CUFFT_DIR}")
target_compile_options(astra_c_cuda PRIVATE
  -Xcompiler=-Wall,-Wextra,-Wno-unused-parameter,-Wno-missing-field-initializers,-fno-exceptions
  "$<$<BOOL:${ASTRA_C_WERROR}>:--Werror=all-warnings;-Xcompiler=-Werror>")
