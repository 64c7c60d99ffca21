#include "backend/backend.h"

const char *astra_kernel_name(astra_kernel kernel) {
    static const char *const NAMES[] = {
        [ASTRA_KERNEL_AUTO] = "auto",       [ASTRA_KERNEL_PORTABLE] = "portable",
        [ASTRA_KERNEL_AVX2] = "avx2",       [ASTRA_KERNEL_AVX512] = "avx512",
        [ASTRA_KERNEL_FP32] = "fp32",       [ASTRA_KERNEL_TENSOR] = "tensor",
        [ASTRA_KERNEL_TEXTURE] = "texture", [ASTRA_KERNEL_FP16] = "fp16",
    };
    return (unsigned)kernel < COUNT_OF(NAMES) ? NAMES[kernel] : NULL;
}
