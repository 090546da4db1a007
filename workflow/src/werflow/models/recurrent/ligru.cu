// A liGRU layer's whole loop over time as one kernel, in float32.
//
// A block keeps the weights of a few units in its registers, and steps a group of ROWS sequences.
// Each step needs what all other blocks wrote in the step before. There is no barrier for that:
// the output starts as UNWRITTEN, and a block reads until none of what it needs is. So all blocks
// must run at once, which a cooperative launch guarantees.
//
// Rows are in the order of packing.Steps. The caller defines SIZE, WARPS, ACTIVATE(x) and SLOPE(y).

constexpr int ROWS = 4;   // a float4
constexpr int UNITS = 2;  // of a warp
constexpr int SUMS = ROWS * UNITS;
constexpr int THREADS = 32 * WARPS;
constexpr int PER_LANE = (SIZE + 31) / 32;
constexpr int UNWRITTEN = -1;      // a NaN that arithmetic never gives
constexpr int PATIENCE = 1 << 24;  // reads; then an error is better than a hung GPU

using Tile = float4[32 * PER_LANE];

// Of the SUMS dot products that a warp makes, the one that this thread finishes.
struct Place {
    int lane = threadIdx.x % 32;
    int first_unit = (blockIdx.x * WARPS + threadIdx.x / 32) * UNITS;
    int row = lane / 4 / UNITS;
    int unit = first_unit + lane / 4 % UNITS;
    bool leads = lane % 4 == 0 && unit < SIZE;
};

// Wait for `rows` rows of PARTS * SIZE values, and put them in shared memory by column.
template <int PARTS>
__device__ void fetch(Tile* tiles, const volatile float* source, int rows) {
    constexpr int EACH = (PARTS * SIZE + THREADS - 1) / THREADS;
    float got[EACH][ROWS];
    bool missing = true;
    for (int reads = 0; missing; reads++) {
        if (reads == PATIENCE) __trap();
        missing = false;
#pragma unroll
        for (int i = 0; i < EACH; i++) {
            int k = threadIdx.x + i * THREADS;
#pragma unroll
            for (int r = 0; r < ROWS; r++) {
                got[i][r] = k < PARTS * SIZE && r < rows ? source[r * PARTS * SIZE + k] : 0;
            }
        }
#pragma unroll
        for (int i = 0; i < EACH * ROWS; i++) {
            missing |= __float_as_int(got[i / ROWS][i % ROWS]) == UNWRITTEN;
        }
    }
    __syncthreads();  // the last step's tiles are no longer read
#pragma unroll
    for (int i = 0; i < EACH; i++) {
        int k = threadIdx.x + i * THREADS;
        if (k < PARTS * SIZE) {
            tiles[k / SIZE][k % SIZE] = make_float4(got[i][0], got[i][1], got[i][2], got[i][3]);
        }
    }
    __syncthreads();
}

// A warp's part of one gate's matrix.
struct Weights {
    float of[PER_LANE][UNITS];

    __device__ Weights(const float* matrix, Place at, int unit_stride, int k_stride) {
#pragma unroll
        for (int i = 0; i < PER_LANE * UNITS; i++) {
            int k = at.lane + 32 * (i / UNITS), unit = at.first_unit + i % UNITS;
            bool inside = k < SIZE && unit < SIZE;
            of[i / UNITS][i % UNITS] = inside ? matrix[unit * unit_stride + k * k_stride] : 0;
        }
    }

    __device__ void add_products(float (&sums)[SUMS], const Tile& tile, int lane) const {
#pragma unroll
        for (int i = 0; i < PER_LANE; i++) {
            int k = lane + 32 * i;
            float4 column = k < SIZE ? tile[k] : make_float4(0, 0, 0, 0);
            float x[ROWS] = {column.x, column.y, column.z, column.w};
#pragma unroll
            for (int n = 0; n < SUMS; n++) sums[n] += x[n / UNITS] * of[i][n % UNITS];
        }
    }
};

// Add up over the warp. Lanes swap halves of their sums, so lane l ends with sum l / 4.
__device__ float reduce(float (&sums)[SUMS], int lane) {
#pragma unroll
    for (int half = SUMS / 2; half; half /= 2) {
        bool upper = lane & 4 * half;
#pragma unroll
        for (int n = 0; n < half; n++) {
            float kept = upper ? sums[half + n] : sums[n], sent = upper ? sums[n] : sums[half + n];
            sums[n] = kept + __shfl_xor_sync(~0u, sent, 4 * half);
        }
    }
    float total = sums[0] + __shfl_xor_sync(~0u, sums[0], 2);
    return total + __shfl_xor_sync(~0u, total, 1);
}

// `gates` arrives as the input projections, and leaves as z and the unmasked candidate.
extern "C" __global__ void __launch_bounds__(THREADS, 1)
forward(float* gates, volatile float* states, const float* weight, const float* mask,
        const long long* starts, long long steps) {
    __shared__ Tile tile;
    const Place at;
    const Weights to_update(weight, at, SIZE, 1), to_candidate(weight + SIZE * SIZE, at, SIZE, 1);
    for (int first = blockIdx.y * ROWS; first < starts[1]; first += gridDim.y * ROWS) {
        float state = 0;
        bool mine = at.leads && first + at.row < starts[1];
        float kept = mine ? mask[(first + at.row) * SIZE + at.unit] : 0;
        for (int t = 0; t < steps; t++) {
            int rows = starts[t + 1] - starts[t] - first;
            if (rows <= 0) break;
            mine = at.leads && at.row < rows;
            long long row = starts[t] + first + at.row;
            float* gate = gates + row * 2 * SIZE + at.unit;
            float update = mine ? gate[0] : 0, candidate = mine ? gate[SIZE] : 0;
            if (t) {
                float updates[SUMS] = {}, candidates[SUMS] = {};
                fetch<1>(&tile, states + (starts[t - 1] + first) * SIZE, rows);
                to_update.add_products(updates, tile, at.lane);
                to_candidate.add_products(candidates, tile, at.lane);
                update += reduce(updates, at.lane);
                candidate += reduce(candidates, at.lane);
            }
            if (mine) {
                update = 1 / (1 + expf(-update));
                candidate = ACTIVATE(candidate);
                state = update * state + (1 - update) * candidate * kept;
                states[row * SIZE + at.unit] = state;
                gate[0] = update, gate[SIZE] = candidate;
            }
        }
    }
}

// `before` has each row's previous state.
extern "C" __global__ void __launch_bounds__(THREADS, 1)
backward(volatile float* d_gates, const float* d_states, const float* gates, const float* before,
         const float* weight, const float* mask, const long long* starts, long long steps) {
    __shared__ Tile tiles[2];
    const Place at;
    const Weights of_update(weight, at, 1, SIZE), of_candidate(weight + SIZE * SIZE, at, 1, SIZE);
    for (int first = blockIdx.y * ROWS; first < starts[1]; first += gridDim.y * ROWS) {
        float carried = 0;
        bool mine = at.leads && first + at.row < starts[1];
        float kept = mine ? mask[(first + at.row) * SIZE + at.unit] : 0;
        for (int t = steps - 1, later_rows = 0; t >= 0; t--) {
            int rows = starts[t + 1] - starts[t] - first;
            if (rows <= 0) continue;
            mine = at.leads && at.row < rows;
            long long row = starts[t] + first + at.row;
            long long state = row * SIZE + at.unit, gate = row * 2 * SIZE + at.unit;
            float update = mine ? gates[gate] : 0, candidate = mine ? gates[gate + SIZE] : 0;
            float d_state = mine ? d_states[state] : 0, earlier = mine ? before[state] : 0;
            if (later_rows) {
                float sums[SUMS] = {};
                fetch<2>(tiles, d_gates + (starts[t + 1] + first) * 2 * SIZE, later_rows);
                of_update.add_products(sums, tiles[0], at.lane);
                of_candidate.add_products(sums, tiles[1], at.lane);
                d_state += carried + reduce(sums, at.lane);
            }
            if (mine) {
                float d_blend = d_state * (1 - update);
                d_gates[gate] = d_blend * update * (earlier - candidate * kept);
                d_gates[gate + SIZE] = d_blend * kept * SLOPE(candidate);
                carried = d_state * update;
            }
            later_rows = rows;
        }
    }
}
