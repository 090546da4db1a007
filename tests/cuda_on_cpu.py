"""CUDA source compiled for the CPU, in the place of `nvrtc.Kernels`: a thread for each of CUDA's.

It knows `__syncthreads` and shared memory, but no warps. Blocks run one after another.
"""

import ctypes
import re
import subprocess

PRELUDE = """
#include <barrier>
#include <cmath>
#include <thread>
#include <vector>
#define __global__
#define __device__
#define __shared__ static
#define __launch_bounds__(...)
#define __syncthreads() barrier->arrive_and_wait()
struct { unsigned x, y; } blockIdx, blockDim{THREADS};
thread_local struct { unsigned x; } threadIdx;
std::barrier<>* barrier = new std::barrier<>(THREADS);

template <class... Types>
void launch(void (*kernel)(Types...), unsigned x, unsigned y, const long long* given) {
    std::vector<std::jthread> threads;
    for (unsigned n = 0; n < THREADS; n++) threads.emplace_back([=] {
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
        command = ["g++", "-std=c++20", "-shared", "-fPIC", f"-DTHREADS={threads}", "-xc++", "-"]
        subprocess.run([*command, "-o", folder / "kernels.so"], input=text, text=True, check=True)
        self._library = ctypes.CDLL(str(folder / "kernels.so"))

    def launch(self, name, grid, _threads, *arguments):
        values = [each if isinstance(each, int) else each.data_ptr() for each in arguments]
        self._library[f"run_{name}"](*grid, (ctypes.c_int64 * len(values))(*values))
