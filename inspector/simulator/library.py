"""Loads the engine, and mirrors the structures of engine/engine.h."""

import ctypes
import os
import sys
from ctypes import CFUNCTYPE, POINTER, Structure, c_void_p
from ctypes import c_int64 as i64
from ctypes import c_uint8 as u8
from ctypes import c_uint16 as u16
from ctypes import c_uint32 as u32
from ctypes import c_uint64 as u64
from functools import cache
from pathlib import Path
from typing import Any

from inspector.model.errors import DriverFailure
from inspector.simulator.names import WARP_SIZE


def _fields(*groups: tuple[Any, str]) -> list[tuple[str, Any]]:
    return [(name, kind) for kind, names in groups for name in names.split()]


class Operation(Structure):
    _fields_ = _fields(
        (u16, "opcode site"),
        (u8, "type source_type mode space"),
        (u16, "results sources"),
        (u32, "flags guard operands target join"),
        (i64, "offset"),
    )


class Register(Structure):
    _fields_ = _fields((u64 * WARP_SIZE, "lane"), (u32, "undefined unwritten"))


class Function(Structure):
    _fields_ = _fields((u32, "entry registers results parameters local_bytes"))


class Program(Structure):
    _fields_ = _fields(
        (POINTER(Operation), "operations"),
        (POINTER(u32), "operands"),
        (POINTER(Register), "constants"),
        (POINTER(Function), "functions"),
        (POINTER(u32), "sites shared_sizes"),
        (POINTER(u8), "tables"),
        (u32, "operation_count function_count kernel shared_count shared_shift has_clocks"),
    )


class Counts(Structure):
    _fields_ = _fields(
        (u64, "executions lanes divergences sectors sectors_needed wavefronts wavefronts_needed"),
        (u64, "shared_requests sampled base_bits"),
        (u64 * 2, "merged merged_needed"),
        (u64, "atomics failed_atomics most_on_one_address lowest highest"),
    )


class Actor(Structure):
    _fields_ = _fields((u64, "block"), (u32, "thread operation"))


class Place(Structure):
    _fields_ = _fields((u32, "space object"), (i64, "offset"), (u64, "length"))


class Violation(Structure):
    _fields_ = _fields(
        (u32, "kind detail"),
        (u64, "count"),
        (Actor, "actor other"),
        (Place, "place"),
        (u32, "size related_operation mask other_mask"),
    )


class Waiter(Structure):
    _fields_ = _fields(
        (Actor, "first_of_warp"),
        (u32, "lanes state"),
        (Place, "watched"),
        (u64, "value"),
        (u32, "size"),
        (Actor, "changer"),
    )


class Request(Structure):
    _fields_ = _fields((Actor, "first_of_warp"), (u32, "lanes size cost"), (Place * WARP_SIZE, "places"))


class Texture(Structure):
    _fields_ = _fields(
        (u64, "address"),
        (u32, "width height depth channels channel_type"),
        (u32, "normalized_coordinates linear_filter normalized_read"),
        (u32 * 3, "address_mode"),
        (u32, "pitch"),
    )


class Footprint(Structure):
    _fields_ = _fields(
        (u32, "object kind operation size"), (u64, "first end reach wide_first wide_end"), (c_void_p, "bits")
    )


OnProgress = CFUNCTYPE(u32, u64, u64)
OnService = CFUNCTYPE(u32, u32, POINTER(u64), POINTER(Actor))
OnViolation = CFUNCTYPE(None, POINTER(Violation))
OnWaiter = CFUNCTYPE(None, POINTER(Waiter))
OnRequest = CFUNCTYPE(None, POINTER(Request))
FillPage = CFUNCTYPE(None, u64)
OnFootprint = CFUNCTYPE(None, POINTER(Footprint))


class Configuration(Structure):
    _fields_ = _fields(
        (u32 * 3, "grid block"),
        (u32, "resident_blocks multiprocessors lockstep is_opencl schedule"),
        (u32, "dynamic_shared total_shared texture_count"),
        (u64, "seed instruction_limit memory_limit heap_limit grid_workspace parameters"),
        (POINTER(Texture), "textures"),
        (POINTER(Counts), "counts"),
        (OnProgress, "on_progress"),
        (OnService, "on_service"),
        (OnViolation, "on_violation"),
        (OnWaiter, "on_waiter"),
        (OnRequest, "on_request"),
        (OnFootprint, "on_footprint"),
        (u32, "undo"),
    )


class Result(Structure):
    _fields_ = _fields(
        (u32, "ending written_input"), (Actor, "actor"), (u64, "blocks_started blocks_done instructions")
    )


STRUCTURES = [Operation, Register, Function, Program, Counts, Actor, Place, Violation, Waiter, Request]
STRUCTURES += [Texture, Footprint, Configuration, Result]

_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "engine_structure_sizes": (POINTER(u32),),
    "device_new": (c_void_p,),
    "device_delete": (None, c_void_p),
    "device_allocate": (u64, c_void_p, u64, u32, u32),
    "device_map": (u32, c_void_p, u64, c_void_p, u64, u64),
    "device_set_defined": (None, c_void_p, u64, u32),
    "device_forget_origins": (None, c_void_p),
    "device_free": (None, c_void_p, u64),
    "device_set_input": (None, c_void_p, u64, u32),
    "device_fill_on_demand": (None, c_void_p, u64, u32, c_void_p, FillPage),
    "device_bytes": (c_void_p, c_void_p, u64, u64),
    "device_undefined_bits": (c_void_p, c_void_p, u64, u64),
    "device_explain_undefined": (u32, c_void_p, u64, POINTER(Violation)),
    "device_peek": (u64, c_void_p, u64, c_void_p, u64, u32),
    "device_launch": (None, c_void_p, POINTER(Program), POINTER(Configuration), POINTER(Result)),
}


@cache
def engine() -> ctypes.CDLL:
    """INSPECTOR_ENGINE names another build of it, such as one with sanitizers."""
    name = {"win32": "engine.dll", "darwin": "libengine.dylib"}.get(sys.platform, "libengine.so")
    path = os.environ.get("INSPECTOR_ENGINE") or str(Path(__file__).with_name(name))
    try:
        library = ctypes.CDLL(path)
        for function, (result, *arguments) in _SIGNATURES.items():
            getattr(library, function).restype = result
            getattr(library, function).argtypes = arguments
    except (OSError, AttributeError) as error:  # One that was built from older sources lacks a function.
        raise DriverFailure(
            f"The simulator's engine cannot be loaded: {error}. Installing Kernel Inspector builds it."
        ) from error
    return library
