// Launches omp.cu on the shim, taking its arguments as cuLaunchKernel does.
#include <algorithm>
#include <tuple>
#include <type_traits>

#include "cuda_shim.h"
#include "omp.cu"

extern "C" {
alignas(16) float shared_words[64 * 1024];
}

template <typename... Parameters>
static const char* kinds(void (*)(Parameters...)) {
    static const char letters[] = {
        (std::is_pointer_v<Parameters>       ? 'P'
         : std::is_same_v<Parameters, int>   ? 'i'
         : std::is_same_v<Parameters, float> ? 'f'
                                             : '?')...,
        0};
    return letters;
}

template <typename... Parameters>
static void call(void (*kernel)(Parameters...), void** arguments) {
    // A braced list is evaluated from left to right.
    std::apply(kernel, std::tuple<Parameters...>{*static_cast<Parameters*>(*arguments++)...});
}

// The kernel's parameter types, one `struct` letter each.
extern "C" const char* parameter_kinds() { return kinds(pursue); }

// Null, or what went wrong.
extern "C" const char* launch(int blocks, int threads, int shared_bytes, int reverse,
                              void** arguments) {
    auto* shared = reinterpret_cast<unsigned char*>(shared_words);
    const auto untouched = [](unsigned char byte) { return byte == 0xff; };
    shim::kernel = [=] { call(pursue, arguments); };
    blockDim.x = threads;
    for (int block = 0; block < blocks; ++block) {
        blockIdx.x = block;
        std::memset(shared, 0xff, sizeof shared_words);  // NaN, to show up any unset word.
        if (!shim::run_block(reverse)) return "deadlock";
        if (!std::all_of(shared + shared_bytes, shared + sizeof shared_words, untouched))
            return "a write beyond the shared memory asked for";
    }
    return nullptr;
}
