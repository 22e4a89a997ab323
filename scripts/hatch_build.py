"""The wheel's build hook, which compiles the simulator's engine.

INSPECTOR_ENGINE_TARGET names another of `engine_build.TARGETS`, to build a wheel for that platform.
"""

import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

sys.path.insert(0, str(Path(__file__).parent))

import engine_build


class EngineHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            engine_build.build_in_place()
            return
        target = os.environ.get("INSPECTOR_ENGINE_TARGET") or engine_build.own_target()
        self._folder = tempfile.TemporaryDirectory()
        library = engine_build.compile_engine(target, Path(self._folder.name))
        build_data["force_include"][str(library)] = f"inspector/simulator/{library.name}"
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{engine_build.TARGETS[target][1]}"
