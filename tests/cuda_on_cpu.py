"""CUDA source compiled for the CPU, in the place of `nvrtc.Kernels`: a thread for each of CUDA's.

It knows `__syncthreads`, shared memory, and shuffles that a whole block makes.
Blocks run one after another.
"""

import ctypes
import re
import subprocess

PRELUDE = """
#include <barrier>
#include <bit>
#include <cmath>
#include <thread>
#include <vector>
#define __global__
#define __device__
#define __shared__ static
#define __launch_bounds__(...)
#define __syncthreads() barrier->arrive_and_wait()
struct { unsigned x, y; } blockIdx, gridDim, blockDim{BLOCK};
thread_local struct { unsigned x; } threadIdx;
std::barrier<>* barrier = new std::barrier<>(BLOCK);
#define __trap __builtin_trap
#define __float_as_int std::bit_cast<int, float>
struct float4 { float x, y, z, w; };
#define make_float4(...) float4{__VA_ARGS__}

float __shfl_xor_sync(unsigned, float own, int lanes) {
    static float all[BLOCK];
    __syncthreads();
    all[threadIdx.x] = own;
    __syncthreads();
    return all[threadIdx.x ^ lanes];
}

template <class... Types>
void launch(void (*kernel)(Types...), unsigned x, unsigned y, const long long* given) {
    gridDim = {x, y};
    std::vector<std::jthread> threads;
    for (unsigned n = 0; n < BLOCK; n++) threads.emplace_back([=] {
        threadIdx.x = n;
        for (unsigned block = 0; block < x * y; block++) {
            if (n == 0) blockIdx = {block % x, block / x};
            __syncthreads();
            const long long* next = given;
            std::apply(kernel, std::tuple<Types...>{(Types)*next++...});
            __syncthreads();
        }
    });
}
#define EXPORT(name) extern "C" void run_##name(unsigned x, unsigned y, const long long* given) { \\
    launch(name, x, y, given); }
"""


class CpuKernels:
    def __init__(self, source, threads, folder):
        names = re.findall(r"__global__ void\s+(?:__launch_bounds__\(.*\)\s+)?(\w+)", source)
        text = PRELUDE + source + "".join(f"EXPORT({name})\n" for name in names)
        command = ["g++", "-std=c++20", "-shared", "-fPIC", f"-DBLOCK={threads}", "-xc++", "-"]
        subprocess.run([*command, "-o", folder / "kernels.so"], input=text, text=True, check=True)
        self._library = ctypes.CDLL(str(folder / "kernels.so"))

    def launch(self, name, grid, _threads, *arguments, together=False):
        values = [each if isinstance(each, int) else each.data_ptr() for each in arguments]
        self._library[f"run_{name}"](*grid, (ctypes.c_int64 * len(values))(*values))
