"""Hands a job to its compiler, importing only that one."""

from importlib import import_module

from inspector.model.compile import Compiled, CompileJob, Compiler

_MODULES: dict[Compiler, str] = {
    "nvrtc": "nvrtc",
    "nvcc": "nvcc",
    "ptxas": "ptxas",
    "opencl": "opencl_build",
    "clang": "clang",
    "clang-ptx": "clang_ptx",
    "clang-plain-ptx": "clang_ptx",
    "ocloc": "ocloc",
}


def compile_job(job: CompileJob) -> Compiled:
    compiled: Compiled = import_module(f"inspector.backends.{_MODULES[job.compiler]}").compile_job(job)
    return compiled
