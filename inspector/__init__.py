"""Kernel Inspector's Python interface. Everything that is not in `__all__` is internal."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from inspector.version import VERSION as __version__

if TYPE_CHECKING:
    from inspector.api.inspection import inspect
    from inspector.api.launches import launch
    from inspector.devices.listing import list_devices
    from inspector.devices.resolve import resolve_device
    from inspector.frontend.sources import load_source
    from inspector.model.build import BuildSettings
    from inspector.model.errors import InspectorError
    from inspector.model.launch import LaunchShape
    from inspector.worker.local import LocalMachine
    from inspector.worker.remote import RemoteMachine

__all__ = [
    "BuildSettings",
    "InspectorError",
    "LaunchShape",
    "LocalMachine",
    "RemoteMachine",
    "__version__",
    "inspect",
    "launch",
    "list_devices",
    "load_source",
    "resolve_device",
]

# Every worker and command imports this package, so a name is imported only when it is first used.
_HOMES = {
    "BuildSettings": "model.build",
    "InspectorError": "model.errors",
    "LaunchShape": "model.launch",
    "LocalMachine": "worker.local",
    "RemoteMachine": "worker.remote",
    "inspect": "api.inspection",
    "launch": "api.launches",
    "list_devices": "devices.listing",
    "load_source": "frontend.sources",
    "resolve_device": "devices.resolve",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'inspector' has no attribute {name!r}")
    return getattr(import_module(f"inspector.{_HOMES[name]}"), name)
