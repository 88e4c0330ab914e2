// Orthogonal matching pursuit, one thread block per signal.
// cpu_kernel.py takes the same steps and explains them: change the two together.

constexpr int WARP = 32;
constexpr unsigned WHOLE_WARP = 0xffffffffu;

struct Candidate {
    float score;
    int atom;
};

// A tie goes to the lower index, as on the CPU, whatever order the two arrive in.
__device__ inline Candidate stronger(Candidate a, Candidate b) {
    return b.score > a.score || (b.score == a.score && b.atom < a.atom) ? b : a;
}

__device__ inline float score_of(float correlation, float energy, bool order_recursive) {
    return fabsf(order_recursive ? correlation * correlation / energy : correlation);
}

// The strongest of all threads' candidates, for every thread. Contains one barrier, and needs
// another before `warp_winners` is used again.
__device__ inline Candidate strongest_in_block(Candidate mine, Candidate* warp_winners) {
    for (int distance = WARP / 2; distance > 0; distance /= 2) {
        const float score = __shfl_xor_sync(WHOLE_WARP, mine.score, distance);
        const int atom = __shfl_xor_sync(WHOLE_WARP, mine.atom, distance);
        mine = stronger(mine, {score, atom});
    }
    if (threadIdx.x % WARP == 0) warp_winners[threadIdx.x / WARP] = mine;
    __syncthreads();
    Candidate best = warp_winners[0];
    for (unsigned warp = 1; warp < blockDim.x / WARP; ++warp)
        best = stronger(best, warp_winners[warp]);
    return best;
}

// blockDim.x is a whole number of warps. Shared memory, in 4-byte words:
// 2 * warps + measurement_count + 2 * atom_count + 3 * max_atoms.
extern "C" __global__ void pursue(
    const float* __restrict__ dictionary,  // (measurement_count, atom_count)
    const float* __restrict__ gram,        // (atom_count, atom_count), ridge included
    const float* __restrict__ energies,    // (atom_count), as Problem gives them
    const float* __restrict__ signals,     // (blocks, measurement_count)
    float* factors,                        // (blocks, max_atoms, atom_count), working space
    int* __restrict__ indices,             // (blocks, max_atoms)
    float* __restrict__ coefficients,      // (blocks, max_atoms)
    int measurement_count, int atom_count, int max_atoms, int order_recursive,
    float negligible_correlation, float negligible_pivot) {
    extern __shared__ float shared_words[];
    const int thread = threadIdx.x, threads = blockDim.x;
    Candidate* warp_winners = reinterpret_cast<Candidate*>(shared_words);
    float* signal = shared_words + 2 * (threads / WARP);
    float* correlations = signal + measurement_count;
    float* unexplained = correlations + atom_count;  // Energies outside the chosen atoms' span.
    float* overlaps = unexplained + atom_count;      // The factor's column of the new atom.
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
        unexplained[atom] = energies[atom];
        mine = stronger(mine, {score_of(correlation, energies[atom], order_recursive), atom});
    }

    // Every thread decides to stop from the same values, so all reach the same barriers.
    float noise_floor = 0.0f;
    int found = 0;
    for (; found < max_atoms; ++found) {
        const Candidate best = strongest_in_block(mine, warp_winners);
        // Read before the next barrier, after which the atom's own thread changes them.
        const float correlation = correlations[best.atom];
        const float margin = negligible_pivot * energies[best.atom];
        const float pivot = unexplained[best.atom] - margin;
        if (found == 0) noise_floor = negligible_correlation * fabsf(correlation);
        if (!(fabsf(correlation) > noise_floor && pivot > margin)) break;

        for (int row = thread; row < found; row += threads)
            overlaps[row] = factor[row * atom_count + best.atom];
        __syncthreads();

        const float* gram_row = gram + best.atom * atom_count;
        const float scale = 1.0f / sqrtf(pivot);
        const float projection = correlation * scale;

        mine = {0.0f, 0};
        for (int atom = thread; atom < atom_count; atom += threads) {
            float component = gram_row[atom];
            for (int row = 0; row < found; ++row)
                component -= overlaps[row] * factor[row * atom_count + atom];
            component *= scale;
            factor[found * atom_count + atom] = component;
            correlations[atom] -= projection * component;
            unexplained[atom] -= component * component;
            const float score = score_of(correlations[atom], unexplained[atom], order_recursive);
            mine = stronger(mine, {score, atom});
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
