"""The worker process: answers one request at a time, until its parent goes."""

import contextlib
import os
import queue
import sys
import threading
import traceback
from typing import IO, NoReturn

from inspector.model.assembly import Disassemble
from inspector.model.compile import CompileJob
from inspector.model.device import FindTools, ListDevices, ProbeDevice
from inspector.model.driver import AskUsage
from inspector.model.errors import InspectorError
from inspector.model.plan import LaunchPlan
from inspector.model.program import BuildProgram, FindProgramTools, RunProgram
from inspector.model.progress import CancelToken
from inspector.model.reference import CallReference
from inspector.model.simulation import Simulate
from inspector.model.survey import SurveyMachine
from inspector.model.toolkit import FindNvcc
from inspector.worker import lifeline, protocol
from inspector.worker.protocol import Answered, AnyRequest, Ask, Failed, ProtocolError, Reported

#: An OpenCL build needs a context, which holds GPU memory.
_CONTEXT_IDLE_SECONDS = 30.0


def serve(driver: str) -> NoReturn:
    from inspector.backends import printf

    lifeline.hold()
    orders, replies = own_channel()
    printf.standard_output()
    waiting: queue.SimpleQueue[Ask] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(orders, waiting), daemon=True).start()
    while True:
        try:
            ask = waiting.get(timeout=_CONTEXT_IDLE_SECONDS)
        except queue.Empty:
            if opencl := sys.modules.get("inspector.backends.opencl"):
                opencl.release_gpu_contexts()
            continue
        try:
            _reply(driver, ask, replies)
        except OSError:
            lifeline.let_go()


def own_channel() -> tuple[IO[bytes], IO[bytes]]:
    """Takes the standard streams for the protocol, so that what drivers print goes to standard error."""
    orders, replies = os.fdopen(os.dup(0), "rb", buffering=0), os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return orders, replies


def _listen(orders: IO[bytes], waiting: queue.SimpleQueue[Ask]) -> None:
    with contextlib.suppress(EOFError, OSError, ProtocolError):
        while True:
            waiting.put(protocol.read(orders, Ask))
    lifeline.let_go()


def _reply(driver: str, ask: Ask, replies: IO[bytes]) -> None:
    token = CancelToken(lambda progress: protocol.write(replies, protocol.frame(Reported(ask.id, progress))))
    try:
        answer = _answer(driver, protocol.unpack(ask.request, AnyRequest), token)
        reply = protocol.frame(Answered(ask.id, protocol.pack(answer)))
    except Exception as error:
        if not isinstance(error, InspectorError) and (log := os.environ.get("INSPECTOR_WORKER_LOG")):
            with open(log, "a") as file:  # noqa: PTH123
                traceback.print_exc(file=file)
        reply = protocol.frame(Failed.of(ask.id, error))
    protocol.write(replies, reply)


def _answer(driver: str, request: AnyRequest, token: CancelToken) -> object:
    """Each backend is imported when first needed: a worker loads only its own driver."""
    match request:
        case ListDevices() if driver == "cuda":
            from inspector.backends import cuda_devices

            return cuda_devices.list_devices()
        case ListDevices():
            from inspector.backends import opencl_devices

            return opencl_devices.list_devices()
        case ProbeDevice():
            from inspector.backends import opencl_devices

            return opencl_devices.probe_device(request)
        case CompileJob():
            from inspector.backends import compilers

            return compilers.compile_job(request)
        case LaunchPlan() if driver == "cuda":
            from inspector.backends import cuda_plan

            return cuda_plan.run(request, token)
        case LaunchPlan():
            from inspector.backends import opencl_plan

            return opencl_plan.run(request, token)
    return _answer_with_no_driver(request, token)


def _answer_with_no_driver(request: AnyRequest, token: CancelToken) -> object:
    match request:
        case Simulate():
            from inspector.backends import simulator_plan

            return simulator_plan.run(request, token)
        case FindProgramTools() | BuildProgram() | RunProgram():
            from inspector.backends import programs

            if isinstance(request, RunProgram):
                lifeline.end_in_order(programs.end_descendants)
            return programs.answer(request, token)
        case CallReference():
            from inspector.buffers import reference_function

            reference_function.answer(request, token)
            return None
        case FindNvcc():
            from inspector.backends import nvcc

            return nvcc.find(request)
        case FindTools():
            from inspector.backends import tools

            return tools.find_tools()
        case Disassemble():
            from inspector.backends import nvdisasm

            return nvdisasm.disassemble(request)
        case SurveyMachine():
            from inspector.backends import survey

            return survey.survey(request)
        case AskUsage():
            from inspector.backends import nvml

            return nvml.usage(request)
    raise InspectorError(f"A worker cannot answer {type(request).__name__}.")
