add_library(astra_c_cuda OBJECT
  analysis.cu card.cu fft.cu filter.cu half_scale.cu memory.cu process.cu projector.cu reduce.cu
  sample.cu sobel.cu sort.cu steps.cu texture.cu transform.cu
  2d/fp32.cu 2d/group.cu 2d/stack.cu 2d/tensor.cu 2d/tensor_fan.cu 2d/tensor_projector.cu
  2d/texture.cu 2d/texture_fan.cu
  3d/brick.cu 3d/coupled.cu 3d/general.cu 3d/upright.cu)
set_source_files_properties(analysis.cu sobel.cu PROPERTIES COMPILE_OPTIONS -fmad=false)
# The products of warp groups exist on 9.0 alone, which prefers this code to the plain one.
if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12 AND CMAKE_CUDA_ARCHITECTURES MATCHES "90($|[;-])|all|native")
  set_source_files_properties(2d/group.cu PROPERTIES
    COMPILE_OPTIONS -gencode=arch=compute_90a,code=sm_90a)
endif()
set_target_properties(astra_c_cuda PROPERTIES CUDA_STANDARD 17 CUDA_VISIBILITY_PRESET hidden)
target_include_directories(astra_c_cuda PRIVATE ../include ../src .)
target_compile_definitions(astra_c_cuda PRIVATE ASTRA_CUDA_LIBRARY_DIR="${CUDAToolkit_LIBRARY_DIR}")
target_compile_options(astra_c_cuda PRIVATE
  -Xcompiler=-Wall,-Wextra,-Wno-unused-parameter,-Wno-missing-field-initializers,-fno-exceptions
  "$<$<BOOL:${ASTRA_C_WERROR}>:--Werror=all-warnings;-Xcompiler=-Werror>")
