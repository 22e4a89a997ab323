"""What each atomic, scope, order, half type and warp intrinsic needs, and whether a device has it.

The atomics matrix, requirements and the explanations of build failures all read this one table.
"""

from inspector.hardware.capabilities.lookup import c_type, function, functions, names, need_of, operand_type
from inspector.hardware.capabilities.need import AtomicFunction, Family, Language, Need
from inspector.hardware.capabilities.support import (
    features_of,
    has_extension,
    has_feature,
    lacks,
    language_flag,
    language_versions,
    meets,
    sm_of,
)

__all__ = [
    "AtomicFunction",
    "Family",
    "Language",
    "Need",
    "c_type",
    "features_of",
    "function",
    "functions",
    "has_extension",
    "has_feature",
    "lacks",
    "language_flag",
    "language_versions",
    "meets",
    "names",
    "need_of",
    "operand_type",
    "sm_of",
]
