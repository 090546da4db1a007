// LF-MMI's two forward-backward passes over a padded batch.
//
// They give what denominator.py and numerator.py do. Every sum is made in a fixed order, so results
// repeat exactly. The caller defines LEAK and LANES.

using Int = long long;

#define FOR_THREADS(i, first, end) for (int i = (first) + threadIdx.x; i < (end); i += blockDim.x)

// The denominator's arrays have the sequence as their last axis, so that neighbouring threads read
// neighbouring values. A block has one row and a few sequences, and splits each one's sum in parts.
struct Place {
    int lanes, row, sequence, part, parts;

    __device__ Place(int batch, int lanes = LANES) : lanes(lanes) {
        const int groups = (batch + lanes - 1) / lanes;
        const int own = blockIdx.x % groups * lanes + threadIdx.x % lanes;
        row = blockIdx.x / groups, sequence = own < batch ? own : -1;
        part = threadIdx.x / lanes, parts = blockDim.x / lanes;
    }

    // Every part gets the sum of all, whose number is a power of two.
    __device__ float sum(float own) const {
        __shared__ float sums[1024];
        sums[threadIdx.x] = own;
        for (int half = blockDim.x / 2; half >= lanes; half /= 2) {
            __syncthreads();
            if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
        }
        __syncthreads();
        return sums[threadIdx.x % lanes];
    }
};

// An arc, as `Denominator.terms` has it.
struct Term {
    int first, second;
    float probability;
};

// Over the terms from starts[0] to starts[1]: the sum of probability * x[first] * y[second].
__device__ float row_sum(const Place& at, const Term* terms, const int* starts, const float* x,
                         const float* y, int batch) {
    const int end = at.sequence < 0 ? 0 : starts[1];
    float own = 0;
#pragma unroll 4
    for (int i = starts[0] + at.part; i < end; i += at.parts) {
        const Term term = terms[i];
        own += term.probability * x[term.first * batch + at.sequence] *
               y[term.second * batch + at.sequence];
    }
    return at.sum(own);
}

// One frame of both passes. `emissions` is (longest, pdfs, batch). `values` is (2, longest + 1,
// states, batch): the alphas from the first frame on, and the betas from each sequence's last back.
extern "C" __global__ void cross_arcs(const Term* terms, const int* starts, const float* emissions,
                                      const Int* lengths, Int batch, Int longest, Int states,
                                      Int pdfs, float* values, Int step) {
    const Place at(batch);
    const Int back = blockIdx.y, left = at.sequence < 0 ? 0 : lengths[at.sequence] - 1 - step;
    emissions += (back ? (left > 0 ? left : 0) : step) * pdfs * batch;
    values += (back * (longest + 1) + step) * states * batch;
    float sum = row_sum(at, terms, starts + back * states + at.row, values, emissions, batch);
    if (at.part == 0 && at.sequence >= 0) values[(states + at.row) * batch + at.sequence] = sum;
}

// Rescale what `cross_arcs` made, and add the leak. `totals` is (longest, batch), of the alphas.
extern "C" __global__ void __launch_bounds__(1024)
leak(const float* initial, Int batch, Int longest, Int states, float* values, float* totals,
     Int step) {
    const Place at(batch, 1);
    const int back = blockIdx.y;
    values += (back * (longest + 1) + step + 1) * states * batch + at.sequence;
    float own = 0;
    for (int s = at.part; s < states; s += at.parts) {
        own += values[s * batch] * (back ? initial[s] : 1);
    }
    const float total = at.sum(own);
    for (int s = at.part; s < states; s += at.parts) {
        values[s * batch] = values[s * batch] / total + LEAK * (back ? 1 : initial[s]);
    }
    if (!back && at.part == 0) totals[step * batch + at.sequence] = total;
}

// `emissions` leaves in proportion to each frame's posteriors, and as zero on padding.
extern "C" __global__ void occupancies(const Term* terms, const int* starts, float* emissions,
                                       const Int* lengths, Int batch, Int longest, Int states,
                                       Int pdfs, const float* values) {
    const Place at(batch);
    const Int t = blockIdx.y, left = at.sequence < 0 ? 0 : lengths[at.sequence] - 1 - t;
    const float* alphas = values + t * states * batch;
    const float* betas = values + (longest + 1 + (left > 0 ? left : 0)) * states * batch;
    float sum = row_sum(at, terms, starts + 2 * states + at.row, alphas, betas, batch);
    if (at.part == 0 && at.sequence >= 0) {
        emissions[(t * pdfs + at.row) * batch + at.sequence] *= left < 0 ? 0 : sum;
    }
}

// The numerator has a block for each sequence. This is the index of its frame `t` in a
// (sequence, time, width) tensor.
__device__ Int frame_at(Int t, Int longest, Int width) {
    return (blockIdx.x * longest + t) * width;
}

// As kaldi.chain.ARC. A frame has few, so a thread finds an arc's neighbours by looking at all.
struct Arc {
    int frame, source, target, pdf;
    float cost;
};

// The log of the sum of exp(value(i)), over the i from `first` to before `end` that are `chosen`.
template <class Chosen, class Value>
__device__ double log_sum(int first, int end, Chosen chosen, Value value) {
    double most = -1e300;
    float sum = 0;
    for (int i = first; i < end; i++) most = chosen(i) && value(i) > most ? value(i) : most;
    for (int i = first; i < end; i++) sum += chosen(i) ? expf(value(i) - most) : 0;
    return most + logf(sum);
}

// For each arc, the log-probability of the paths that end with it; or, in the grid's second row,
// of those that start with it. `starts` has each frame's first arc, and `firsts` each sequence's
// first frame.
extern "C" __global__ void numerator(const Arc* arcs, const int* starts, const Int* firsts,
                                     const float* scores, const Int* lengths, Int longest,
                                     Int pdfs, double* alphas, double* betas) {
    const bool back = blockIdx.y;
    const int length = lengths[blockIdx.x];
    double* sums = back ? betas : alphas;
    starts += firsts[blockIdx.x];
    for (int step = 0; step < length; step++) {
        const int t = back ? length - 1 - step : step, before = back ? t + 1 : t - 1;
        FOR_THREADS(a, starts[t], starts[t + 1]) {
            const Arc arc = arcs[a];
            auto joins = [&](int i) {
                return back ? arcs[i].source == arc.target : arcs[i].target == arc.source;
            };
            auto so_far = [&](int i) { return sums[i]; };
            double paths = step ? log_sum(starts[before], starts[before + 1], joins, so_far) : 0;
            sums[a] = paths + scores[frame_at(t, longest, pdfs) + arc.pdf] - arc.cost;
        }
        __syncthreads();
    }
}

// A block for each sequence and frame. A pdf that is on any path gets more than zero.
extern "C" __global__ void
numerator_posteriors(const Arc* arcs, const int* starts, const Int* firsts, const float* scores,
                     const Int* lengths, Int longest, Int pdfs, const double* alphas,
                     const double* betas, float* out, double* totals) {
    if (blockIdx.y >= lengths[blockIdx.x]) return;
    const Int frame = firsts[blockIdx.x] + blockIdx.y, row = frame_at(blockIdx.y, longest, pdfs);
    const int first = starts[frame], end = starts[frame + 1];
    auto through = [&](int i) {
        return alphas[i] + betas[i] - scores[row + arcs[i].pdf] + arcs[i].cost;
    };
    FOR_THREADS(a, first, end) {
        double total = log_sum(first, end, [](int) { return true; }, through);
        auto alike = [&](int i) { return arcs[i].pdf == arcs[a].pdf; };
        double own = log_sum(first, end, alike, through);
        out[row + arcs[a].pdf] = expf(own - total) + 1e-30f;  // arcs that share a pdf agree
        if (blockIdx.y == 0 && a == first) totals[blockIdx.x] = total;
    }
}
