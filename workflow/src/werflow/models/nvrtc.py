"""Compiling and launching CUDA source with NVRTC, which torch's CUDA builds bring along."""

import ctypes
from typing import Any

import torch
from torch import Tensor


def _checked(returned: tuple[Any, ...]) -> Any:
    """The result of a CUDA call, which returns a status first. A bad status is raised."""
    status, *results = returned
    if status:
        raise RuntimeError(status.name)
    return results[0] if results else None


def compile_source(source: str, capability: tuple[int, int]) -> bytes:
    from cuda.bindings import nvrtc

    program = _checked(nvrtc.nvrtcCreateProgram(source.encode(), b"kernel.cu", 0, [], []))
    options = [b"--gpu-architecture=sm_%d%d" % capability, b"--std=c++17"]
    try:
        if nvrtc.nvrtcCompileProgram(program, len(options), options)[0]:
            log = bytearray(_checked(nvrtc.nvrtcGetProgramLogSize(program)))
            nvrtc.nvrtcGetProgramLog(program, log)
            raise RuntimeError(log.decode().strip("\0\n"))
        binary = bytearray(_checked(nvrtc.nvrtcGetCUBINSize(program)))
        _checked(nvrtc.nvrtcGetCUBIN(program, binary))
        return bytes(binary)
    finally:
        nvrtc.nvrtcDestroyProgram(program)


class Kernels:
    """A source's kernels on one GPU. Their arguments are pointers and 64-bit integers."""

    def __init__(self, source: str, device: torch.device) -> None:
        from cuda.bindings import driver

        self._driver, self._device = driver, device
        binary = compile_source(source, torch.cuda.get_device_capability(device))
        # Unlike a module, a library needs no context to be current in the calling thread.
        self._library = _checked(driver.cuLibraryLoadData(binary, [], [], 0, [], [], 0))

    def launch(
        self,
        name: str,
        grid: tuple[int, int],
        threads: int,
        *arguments: Tensor | int,
        together: bool = False,
    ) -> None:
        """Launch a kernel on torch's current stream. With `together`, all blocks run at once."""
        driver = self._driver
        kernel = _checked(driver.cuLibraryGetKernel(self._library, name.encode()))
        values = tuple(arg if isinstance(arg, int) else arg.data_ptr() for arg in arguments)
        stream = torch.cuda.current_stream(self._device).cuda_stream
        packed = values, (ctypes.c_int64,) * len(values)
        given = driver.CUfunction(int(kernel)), *grid, 1, threads, 1, 1, 0, stream, packed
        if together:
            _checked(driver.cuLaunchCooperativeKernel(*given))
        else:
            _checked(driver.cuLaunchKernel(*given, 0))
