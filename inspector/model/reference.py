"""The request to call a user's Python reference, in a process that Stop can kill."""

from inspector.model.request import Request

#: The driver of the worker that answers it.
REFERENCE = "reference"


class CallReference(Request[None], frozen=True, kw_only=True):
    file: str
    function: str
    #: A pickle of the inputs, which the results replace. Whole buffers may be too large for a message.
    exchange: str
