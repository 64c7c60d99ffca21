#include "device/fft.cuh"

#include "base/lock.h"

#include <dlfcn.h>

namespace {
astra_status check(cufftResult result, const char *call, astra_error *error) {
    if (result == CUFFT_SUCCESS)
        return ASTRA_OK;
    if (result == CUFFT_ALLOC_FAILED)
        return FAIL(error, ASTRA_OUT_OF_MEMORY, "the CUDA GPU has no memory left for %s", call);
    return FAIL(error, ASTRA_DEVICE_FAILED, "%s failed with cuFFT code %d", call, int(result));
}

template <class Function>
astra_status find(void *library, const char *name, Function &function, astra_error *error) {
    function = reinterpret_cast<Function>(dlsym(library, name));
    return function ? ASTRA_OK : FAIL(error, ASTRA_NO_DEVICE, "this cuFFT has no %s", name);
}

} // namespace

astra_status BatchFft::load(astra_error *error) {
    // The loader's own search comes first, then the toolkit that we were built with.
    char name[32], path[1024];
    text_format(name, sizeof name, "libcufft.so.%d", CUFFT_VER_MAJOR);
    text_format(path, sizeof path, "%s/%s", ASTRA_CUDA_LIBRARY_DIR, name);
    const int flags = RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE;
    library = dlopen(name, flags);
    if (!library)
        library = dlopen(path, flags);
    if (!library)
        return FAIL(error, ASTRA_NO_DEVICE,
                    "FBP and Paganin's filter on CUDA need %s (%s); add its folder to "
                    "LD_LIBRARY_PATH, or use the CPU",
                    name, dlerror());
    TRY(find(library, "cufftPlanMany", plan_many, error));
    TRY(find(library, "cufftSetStream", set_stream, error));
    TRY(find(library, "cufftExecC2C", execute, error));
    return find(library, "cufftDestroy", destroy, error);
}

astra_status BatchFft::plan(int height, int width, int batch, cudaStream_t stream,
                            astra_error *error) {
    TRY(load(error));
    int sizes[] = {height, width};
    const int rank = height > 1 ? 2 : 1;
    library_lock();
    const cufftResult result =
        plan_many(&handle, rank, sizes + 2 - rank, nullptr, 1, 0, nullptr, 1, 0, CUFFT_C2C, batch);
    library_unlock();
    TRY(check(result, "cufftPlanMany", error));
    planned = true;
    return check(set_stream(handle, stream), "cufftSetStream", error);
}

astra_status BatchFft::run(float2 *lines, int direction, astra_error *error) const {
    return check(execute(handle, lines, lines, direction), "cufftExecC2C", error);
}

BatchFft::~BatchFft() {
    if (planned) {
        library_lock();
        (void)destroy(handle);
        library_unlock();
    }
    if (library)
        (void)dlclose(library);
}
