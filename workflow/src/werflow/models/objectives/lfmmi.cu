// LF-MMI's two forward-backward passes, with a block for each sequence of a padded batch.
//
// denominator.py and numerator.py have the same arithmetic. Every sum is made in a fixed order, so
// results repeat exactly. The caller defines LEAK, and THREADS: the power of two that `denominator`
// is launched with.

using Int = long long;

#define FOR_THREADS(i, first, end) for (int i = (first) + threadIdx.x; i < (end); i += blockDim.x)

// The index of this block's sequence's frame `t` in a (sequence, time, width) tensor.
__device__ Int frame_at(Int t, Int longest, Int width) {
    return (blockIdx.x * longest + t) * width;
}

// Every thread gets the sum, and sees what the others wrote before they called this.
__device__ float block_sum(float own) {
    __shared__ float sums[THREADS];
    __syncthreads();
    sums[threadIdx.x] = own;
    for (int half = THREADS / 2; half; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
    }
    __syncthreads();
    return sums[0];
}

// A CSR matrix. Without values, they are all 1.
struct Sparse {
    const int *columns, *starts;
    const float* values;

    __device__ float row_times(int row, const float* x) const {
        float sum = 0;
#pragma unroll 8
        for (int i = starts[row]; i < starts[row + 1]; i++) {
            sum += (values ? values[i] : 1.f) * x[columns[i]];
        }
        return sum;
    }
};

// As `Denominator.fields` lists them.
struct Graph {
    Sparse into_pairs, from_pairs, by_target, by_pdf;
    const Int *target_of, *pdf_of;
    const float* initial;
    Int states, pairs, pdfs;
};

// `arrivals` leaves as each pair's posterior. `scratch` has room for the states and the pairs.
extern "C" __global__ void __launch_bounds__(THREADS)
denominator(const Graph* given, const float* emissions, const Int* lengths, Int longest,
            float* scratch, float* arrivals, float* totals) {
    const Graph graph = *given;
    const int length = lengths[blockIdx.x];
    float* alpha = scratch + blockIdx.x * (graph.states + graph.pairs);
    float *beta = alpha, *onward = alpha + graph.states;
    totals += frame_at(0, longest, 1);

    FOR_THREADS(s, 0, graph.states) alpha[s] = (1 + LEAK) * graph.initial[s];
    for (int t = 0; t < length; t++) {
        const float* emission = emissions + frame_at(t, longest, graph.pdfs);
        float* arrival = arrivals + frame_at(t, longest, graph.pairs);
        __syncthreads();
        FOR_THREADS(p, 0, graph.pairs) {
            arrival[p] = graph.into_pairs.row_times(p, alpha) * emission[graph.pdf_of[p]];
        }
        __syncthreads();
        float own = 0;
        FOR_THREADS(s, 0, graph.states) own += alpha[s] = graph.by_target.row_times(s, arrival);
        float total = block_sum(own);
        FOR_THREADS(s, 0, graph.states) alpha[s] = alpha[s] / total + LEAK * graph.initial[s];
        if (threadIdx.x == 0) totals[t] = total;
    }

    FOR_THREADS(s, 0, graph.states) beta[s] = 0;
    for (int t = length - 1; t >= 0; t--) {
        const float* emission = emissions + frame_at(t, longest, graph.pdfs);
        float* arrival = arrivals + frame_at(t, longest, graph.pairs);
        float own = 0;
        FOR_THREADS(s, 0, graph.states) own += LEAK * graph.initial[s] * beta[s];
        float shift = block_sum(own) + (t == length - 1), total = totals[t];
        FOR_THREADS(p, 0, graph.pairs) {
            float later = (beta[graph.target_of[p]] + shift) / total;
            arrival[p] *= later;
            onward[p] = later * emission[graph.pdf_of[p]];
        }
        __syncthreads();
        FOR_THREADS(s, 0, graph.states) beta[s] = graph.from_pairs.row_times(s, onward);
    }
}

// A block for each sequence and frame.
extern "C" __global__ void denominator_posteriors(const Graph* graph, const float* arrivals,
                                                  const Int* lengths, Int longest, float* out) {
    if (blockIdx.y >= lengths[blockIdx.x]) return;
    arrivals += frame_at(blockIdx.y, longest, graph->pairs);
    out += frame_at(blockIdx.y, longest, graph->pdfs);
    FOR_THREADS(pdf, 0, graph->pdfs) out[pdf] = graph->by_pdf.row_times(pdf, arrivals);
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
