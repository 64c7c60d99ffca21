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
    // The loader's own search comes first. In a wheel, that includes NVIDIA's beside it.
    char name[32], path[1024];
    text_format(name, sizeof name, "libcufft.so.%d", CUFFT_VER_MAJOR);
    text_format(path, sizeof path, "%s/%s", CUFFT_DIR, name);
    const int flags = RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE;
    library = dlopen(name, flags);
    if (!library)
        library = dlopen(path, flags);
    if (!library)
        return FAIL(
            error, ASTRA_NO_DEVICE,
            "FBP, Paganin's filter and the Fourier projector on CUDA need %s (%s); pip install "
            "nvidia-cufft beside the wheel, or add its folder to LD_LIBRARY_PATH, or use the CPU",
            name, dlerror());
    TRY(find(library, "cufftCreate", create, error));
    TRY(find(library, "cufftSetAutoAllocation", set_auto_allocation, error));
    TRY(find(library, "cufftMakePlanMany64", make_plan, error));
    TRY(find(library, "cufftSetWorkArea", set_work_area, error));
    TRY(find(library, "cufftSetStream", set_stream, error));
    TRY(find(library, "cufftExecC2C", execute, error));
    TRY(find(library, "cufftExecR2C", execute_real, error));
    TRY(find(library, "cufftExecC2R", execute_to_real, error));
    return find(library, "cufftDestroy", destroy, error);
}

astra_status BatchFft::add_plan(cufftType type, int height, int width, int batch,
                                astra_error *error) {
    TRY(check(create(&handles[planned]), "cufftCreate", error));
    const cufftHandle handle = handles[planned++];
    TRY(check(set_auto_allocation(handle, 0), "cufftSetAutoAllocation", error));
    long long sizes[] = {height, width};
    const int rank = height > 1 ? 2 : 1;
    size_t bytes = 0;
    TRY(check(make_plan(handle, rank, sizes + 2 - rank, nullptr, 1, 0, nullptr, 1, 0, type, batch,
                        &bytes),
              "cufftMakePlanMany64", error));
    most_workspace = bytes > most_workspace ? bytes : most_workspace;
    return ASTRA_OK;
}

astra_status BatchFft::plan(FftOf kind, int height, int width, int batch, cudaStream_t stream,
                            astra_error *error) {
    TRY(load(error));
    library_lock();
    is_real = kind != FftOf::complexes;
    astra_status status = add_plan(!is_real                       ? CUFFT_C2C
                                   : kind == FftOf::reals_inverse ? CUFFT_C2R
                                                                  : CUFFT_R2C,
                                   height, width, batch, error);
    if (status == ASTRA_OK && kind == FftOf::reals)
        status = add_plan(CUFFT_C2R, height, width, batch, error);
    library_unlock();
    TRY(status);
    for (int i = 0; i < planned; ++i)
        TRY(check(set_stream(handles[i], stream), "cufftSetStream", error));
    return ASTRA_OK;
}

astra_status BatchFft::work_in(void *workspace, astra_error *error) {
    for (int i = 0; i < planned && most_workspace > 0; ++i)
        TRY(check(set_work_area(handles[i], workspace), "cufftSetWorkArea", error));
    return ASTRA_OK;
}

astra_status BatchFft::plan(int height, int width, int batch, const Gpu &gpu, astra_error *error) {
    TRY(plan(FftOf::complexes, height, width, batch, gpu.stream, error));
    TRY(own_workspace.reserve(workspace_bytes(), gpu, error));
    return work_in(own_workspace.get(), error);
}

astra_status BatchFft::run(float2 *lines, int direction, astra_error *error) const {
    float *reals = reinterpret_cast<float *>(lines);
    return check(!is_real                     ? execute(handles[0], lines, lines, direction)
                 : direction == CUFFT_FORWARD ? execute_real(handles[0], reals, lines)
                                              : execute_to_real(handles[planned - 1], lines, reals),
                 "cufftExec", error);
}

BatchFft::~BatchFft() {
    library_lock();
    for (int i = 0; i < planned; ++i)
        (void)destroy(handles[i]);
    library_unlock();
    if (library)
        (void)dlclose(library);
}
