// Lets g++ compile and run a one-dimensional CUDA kernel unchanged. Blocks run one after another,
// and each thread is a fibre that runs until it has to wait at a barrier or a shuffle.
#include <math.h>
#include <ucontext.h>

#include <cstring>
#include <functional>
#include <vector>

#define __global__
#define __device__
#define __shared__

static struct { unsigned x; } threadIdx, blockIdx, blockDim;

namespace shim {

constexpr unsigned MAX_THREADS = 1024, LANES = 32, STACK_BYTES = 32 * 1024;

struct Barrier {
    unsigned waiting, generation;
};

static ucontext_t scheduler, fibres[MAX_THREADS];
static char stacks[MAX_THREADS][STACK_BYTES];
static Barrier block_barrier, warp_barriers[MAX_THREADS / LANES];
static bool finished[MAX_THREADS], progressed;
static std::function<void()> kernel;

static void wait(Barrier& barrier, unsigned parties) {
    const unsigned generation = barrier.generation;
    progressed = true;
    if (++barrier.waiting == parties) barrier = {0, generation + 1};
    // The last to arrive yields too, so that threads always leave in the order being tested.
    do swapcontext(&fibres[threadIdx.x], &scheduler);
    while (barrier.generation == generation);
}

static void run_thread() {
    kernel();
    finished[threadIdx.x] = progressed = true;
}

// False on deadlock, as when some threads leave while others wait at a barrier.
static bool run_block(bool reverse) {
    block_barrier = {};
    for (unsigned thread = 0; thread < blockDim.x; ++thread) {
        warp_barriers[thread / LANES] = {};
        finished[thread] = false;
        getcontext(&fibres[thread]);
        fibres[thread].uc_stack.ss_sp = stacks[thread];
        fibres[thread].uc_stack.ss_size = STACK_BYTES;
        fibres[thread].uc_link = &scheduler;
        makecontext(&fibres[thread], run_thread, 0);
    }
    // Each warp runs as far as it can before the next starts: the worst case for a lost barrier.
    for (unsigned running = blockDim.x; running;) {
        bool any_warp_progressed = false;
        for (unsigned first = 0; first < blockDim.x; first += LANES) {
            do {
                progressed = false;
                for (unsigned turn = first; turn < first + LANES; ++turn) {
                    const unsigned thread = reverse ? blockDim.x - 1 - turn : turn;
                    if (finished[thread]) continue;
                    threadIdx.x = thread;
                    swapcontext(&scheduler, &fibres[thread]);
                    running -= finished[thread];
                }
                any_warp_progressed |= progressed;
            } while (progressed);
        }
        if (!any_warp_progressed) return false;
    }
    return true;
}

}  // namespace shim

static void __syncthreads() { shim::wait(shim::block_barrier, blockDim.x); }

template <typename Value>
static Value __shfl_xor_sync(unsigned, Value value, int lane_mask) {
    static Value offered[shim::MAX_THREADS];
    shim::Barrier& warp = shim::warp_barriers[threadIdx.x / shim::LANES];
    offered[threadIdx.x] = value;
    shim::wait(warp, shim::LANES);
    value = offered[threadIdx.x ^ lane_mask];
    shim::wait(warp, shim::LANES);
    return value;
}
