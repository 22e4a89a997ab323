"""Runs the simulator's cases on a real sm_90 card, and records its answers.

    python -m tests.simulator.record FOLDER

It writes FOLDER/recorded.json, to replace the one here, and the whole outputs in FOLDER/outputs.npz. It needs
CuPy, and Nsight Compute with leave to read the counters.
"""

import base64
import csv
import json
import subprocess
import sys
import tempfile
import zlib
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from tests.simulator import cases, forms, images, patterns

METRICS = [
    "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum",
    "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum",
    "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_ld.sum",
    "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_st.sum",
]
#: ptxas 13.0's optimiser changes what these compute, from -O1 on, so the card is given them without it.
UNOPTIMISED = {"k435"}


def load(ptx, *, optimised=True):
    import cupy

    with (
        tempfile.NamedTemporaryFile("w", suffix=".ptx") as file,
        tempfile.NamedTemporaryFile(suffix=".cubin") as cubin,
    ):
        file.write(ptx)
        file.flush()
        if not optimised:
            subprocess.run(["ptxas", "-arch=sm_90", "-O0", file.name, "-o", cubin.name], check=True)
        path = file.name if optimised else cubin.name
        module = cupy.RawModule(path=path, enable_cooperative_groups="%envreg" in ptx)
        module.compile()
    return module


def run(ptx, listed):
    """The buffers after each case, by its name."""
    import cupy

    module, outputs = load(ptx), {}
    for case in listed:
        given = [
            cupy.asarray(np.frombuffer(each, "u1"))
            if isinstance(each, bytearray)
            else np.frombuffer(each, "u4")[0]
            for each in case.arguments
        ]
        chosen = load(ptx, optimised=False) if case.name in UNOPTIMISED else module
        chosen.get_function(case.kernel)(
            (case.blocks,), (case.threads,), given, shared_mem=case.dynamic_shared
        )
        outputs[case.name] = b"".join(
            each.get().tobytes() for each in given[1:] if isinstance(each, cupy.ndarray)
        )
    return outputs


def run_made_by(make, *arguments):
    return run(*make(*arguments))


def sample_images():
    import cupy
    from cupy.cuda import runtime, texture

    module, outputs = load(cases.ptx_of(images.SOURCE)), {}
    for image in images.IMAGES:
        texels = image.texels
        kind = getattr(
            runtime, "cudaChannelFormatKind" + {"f": "Float", "u": "Unsigned", "i": "Signed"}[image.dtype[0]]
        )
        channels = texture.ChannelFormatDescriptor(*[8 * texels.itemsize] * 4, kind)
        if image.kernel == "indexed":
            memory = cupy.asarray(texels)
            resource = texture.ResourceDescriptor(
                runtime.cudaResourceTypeLinear, arr=memory, chDesc=channels, sizeInBytes=texels.nbytes
            )
        else:
            memory = texture.CUDAarray(channels, *image.sides, flags=8 if image.kernel == "gather" else 2)
            memory.copy_from(texels.reshape(*texels.shape[:-2], -1))
            resource = texture.ResourceDescriptor(runtime.cudaResourceTypeArray, cuArr=memory)
        mode = ["wrap", "clamp", "mirror", "border"].index(image.address_mode)
        sampling = texture.TextureDescriptor(
            [mode] * 3,
            int(image.is_linear),
            int(image.dtype[0] != "f"),
            normalizedCoords=int(image.is_normalized),
        )
        handle = (
            texture.SurfaceObject(resource)
            if "surface" in image.kernel
            else texture.TextureObject(resource, sampling)
        )
        out = cupy.zeros(4 * images.SAMPLES, "f4")
        module.get_function(image.kernel)(
            (1,), (images.SAMPLES,), (handle, cupy.asarray(image.coordinates), out)
        )
        outputs[str(tuple(image))] = out.get().tobytes()
    return outputs


def launch_patterns():
    buffers = [bytearray(patterns.BYTES), bytearray(patterns.BYTES)]
    run(
        cases.ptx_of(patterns.SOURCE),
        [cases.Case(n, n, patterns.BLOCKS, patterns.THREADS, buffers) for n in patterns.NAMES],
    )


def count_patterns():
    launcher = [sys.executable, "-c", "from tests.simulator.record import launch_patterns; launch_patterns()"]
    command = ["ncu", "--csv", "--clock-control", "none", "--metrics", ",".join(METRICS), *launcher]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    counts = {name: [None] * len(METRICS) for name in patterns.NAMES}
    for row in csv.DictReader(line for line in printed.splitlines() if line.startswith('"')):
        counts[row["Kernel Name"]][METRICS.index(row["Metric Name"])] = int(
            row["Metric Value"].replace(",", "")
        )
    return counts


def main(folder):
    with ProcessPoolExecutor(8, max_tasks_per_child=6) as pool:
        exact = [pool.submit(run_made_by, cases.feature_cases)]
        exact += [pool.submit(run_made_by, cases.form_cases, listed) for listed in forms.FAMILIES.values()]
        exact += [
            pool.submit(run_made_by, cases.generated_cases, first)
            for first in range(0, cases.GENERATED, cases.GENERATED_TOGETHER)
        ]
        inexact = [pool.submit(run_made_by, cases.form_cases, forms.APPROXIMATE), pool.submit(sample_images)]
        for failed in filter(None, (future.exception() for future in exact + inexact)):
            print("Not recorded:", repr(failed))
    exact, inexact = (
        {k: v for f in group if not f.exception() for k, v in f.result().items()}
        for group in (exact, inexact)
    )
    outputs = {name: np.frombuffer(data, "u1") for name, data in (exact | inexact).items()}
    np.savez_compressed(
        folder / "outputs.npz",
        names=list(outputs),
        **{f"a{i}": data for i, data in enumerate(outputs.values())},
    )
    card = subprocess.check_output(
        ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"], text=True
    )
    recorded = {
        "card": card.strip(),
        "digests": {name: cases.digest([data]) for name, data in exact.items()},
        "outputs": {
            name: base64.b64encode(zlib.compress(data, 9)).decode() for name, data in inexact.items()
        },
        "counts": count_patterns(),
    }
    (folder / "recorded.json").write_text(json.dumps(recorded, indent=0) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
