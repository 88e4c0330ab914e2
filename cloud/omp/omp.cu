// Orthogonal matching pursuit, one thread block per signal.
// cpu_kernel.py takes the same steps and explains them: change the two together.

constexpr int WARP = 32;
constexpr unsigned WHOLE_WARP = 0xffffffffu;

struct Candidate {
    float correlation;
    int atom;
};

// A tie goes to the lower index, as on the CPU, whatever order the two arrive in.
__device__ inline Candidate stronger(Candidate a, Candidate b) {
    const float size_a = fabsf(a.correlation), size_b = fabsf(b.correlation);
    return size_b > size_a || (size_b == size_a && b.atom < a.atom) ? b : a;
}

// The strongest of all threads' candidates, for every thread. Contains one barrier, and needs
// another before `warp_winners` is used again.
__device__ inline Candidate strongest_in_block(Candidate mine, Candidate* warp_winners) {
    for (int distance = WARP / 2; distance > 0; distance /= 2) {
        const float correlation = __shfl_xor_sync(WHOLE_WARP, mine.correlation, distance);
        const int atom = __shfl_xor_sync(WHOLE_WARP, mine.atom, distance);
        mine = stronger(mine, {correlation, atom});
    }
    if (threadIdx.x % WARP == 0) warp_winners[threadIdx.x / WARP] = mine;
    __syncthreads();
    Candidate best = warp_winners[0];
    for (unsigned warp = 1; warp < blockDim.x / WARP; ++warp)
        best = stronger(best, warp_winners[warp]);
    return best;
}

// blockDim.x is a whole number of warps. Shared memory, in 4-byte words:
// 2 * warps + measurement_count + atom_count + 3 * max_atoms.
extern "C" __global__ void pursue(
    const float* __restrict__ dictionary,  // (measurement_count, atom_count)
    const float* __restrict__ gram,        // (atom_count, atom_count), ridge included
    const float* __restrict__ signals,     // (blocks, measurement_count)
    float* factors,                        // (blocks, max_atoms, atom_count), working space
    int* __restrict__ indices,             // (blocks, max_atoms)
    float* __restrict__ coefficients,      // (blocks, max_atoms)
    int measurement_count, int atom_count, int max_atoms,
    float negligible_correlation, float negligible_pivot) {
    extern __shared__ float shared_words[];
    const int thread = threadIdx.x, threads = blockDim.x;
    Candidate* warp_winners = reinterpret_cast<Candidate*>(shared_words);
    float* signal = shared_words + 2 * (threads / WARP);
    float* correlations = signal + measurement_count;  // Each is touched by one thread only.
    float* overlaps = correlations + atom_count;       // The factor's column of the new atom.
    float* projections = overlaps + max_atoms;
    int* chosen = reinterpret_cast<int*>(projections + max_atoms);

    const size_t block = blockIdx.x;
    float* factor = factors + block * max_atoms * atom_count;
    signals += block * measurement_count;
    indices += block * max_atoms;
    coefficients += block * max_atoms;

    for (int row = thread; row < measurement_count; row += threads) signal[row] = signals[row];
    __syncthreads();

    Candidate mine = {0.0f, 0};
    for (int atom = thread; atom < atom_count; atom += threads) {
        float correlation = 0.0f;
        for (int row = 0; row < measurement_count; ++row)
            correlation += signal[row] * dictionary[row * atom_count + atom];
        correlations[atom] = correlation;
        mine = stronger(mine, {correlation, atom});
    }

    // Every thread decides to stop from the same values, so all reach the same barriers.
    float noise_floor = 0.0f;
    int found = 0;
    for (; found < max_atoms; ++found) {
        const Candidate best = strongest_in_block(mine, warp_winners);
        if (found == 0) noise_floor = negligible_correlation * fabsf(best.correlation);
        if (!(fabsf(best.correlation) > noise_floor)) break;

        for (int row = thread; row < found; row += threads)
            overlaps[row] = factor[row * atom_count + best.atom];
        __syncthreads();

        const float* gram_row = gram + best.atom * atom_count;
        float pivot = gram_row[best.atom];
        for (int row = 0; row < found; ++row) pivot -= overlaps[row] * overlaps[row];
        if (!(pivot > negligible_pivot * gram_row[best.atom])) break;
        const float scale = 1.0f / sqrtf(pivot);
        const float projection = best.correlation * scale;

        mine = {0.0f, 0};
        for (int atom = thread; atom < atom_count; atom += threads) {
            float component = gram_row[atom];
            for (int row = 0; row < found; ++row)
                component -= overlaps[row] * factor[row * atom_count + atom];
            component *= scale;
            factor[found * atom_count + atom] = component;
            correlations[atom] -= projection * component;
            mine = stronger(mine, {correlations[atom], atom});
        }
        if (thread == 0) {
            chosen[found] = best.atom;
            projections[found] = projection;
        }
    }

    for (int step = found - 1; step >= 0; --step) {
        __syncthreads();
        const int atom = chosen[step];
        const float coefficient = projections[step] / factor[step * atom_count + atom];
        for (int row = thread; row < step; row += threads)
            projections[row] -= coefficient * factor[row * atom_count + atom];
        if (thread == 0) {
            indices[step] = atom;
            coefficients[step] = coefficient;
        }
    }
    for (int step = found + thread; step < max_atoms; step += threads) {
        indices[step] = -1;
        coefficients[step] = 0.0f;
    }
}
