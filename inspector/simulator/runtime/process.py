"""The program's process, as the runtime reaches it through cudart.c."""

import socket
import struct
from enum import IntEnum
from typing import Any, NamedTuple

_CALL = struct.Struct("<64sQQ10QQ80QQQ1024s")
_ALL_BITS = (1 << 64) - 1


class _Command(IntEnum):
    RETURN, RETRY, READ, WRITE, MAP, PROTECT, KEEP, PRINT, START, FIND_BLOCK = range(10)


class Call(NamedTuple):
    name: str
    thread: int
    #: Where the executable is loaded.
    image: int
    arguments: tuple[int, ...]
    #: A place in each function on the stack, innermost first, as an offset into the executable.
    frames: tuple[int, ...]
    stack_pointers: tuple[int, ...]


class BadAddress(Exception):
    """The program has no memory that can be used so at this address."""

    def __init__(self, address: int) -> None:
        self.address = address


class Process:
    """Its methods are for the time between a call and its answer. They raise EOFError once it has ended."""

    def __init__(self, channel: socket.socket) -> None:
        self._channel = channel
        #: The top of the calling thread's stack, and its address.
        self._nearby, self._nearby_start = b"", 0

    def next_call(self) -> Call:
        name, thread, image, *words, self._nearby_start, size, nearby = _CALL.unpack(
            self._receive(_CALL.size)
        )
        self._nearby = nearby[:size]
        stack = words[11 : 11 + 2 * words[10]]
        frames = tuple(address - image for address in stack[::2])
        return Call(
            name.rstrip(b"\0").decode(errors="replace"),
            thread,
            image,
            tuple(words[:10]),
            frames,
            tuple(stack[1::2]),
        )

    def answer(self, value: int) -> None:
        self._send(_Command.RETURN, value & _ALL_BITS)

    def retry(self) -> None:
        """The thread lets others make their calls, and then makes its own again."""
        self._send(_Command.RETRY)

    def read(self, address: int, size: int) -> bytearray:
        if 0 <= (offset := address - self._nearby_start) <= len(self._nearby) - size:
            return bytearray(self._nearby[offset : offset + size])
        self._send(_Command.READ, address, size)
        data = self._receive(size + 8)
        if not data[size]:
            raise BadAddress(address)
        del data[size:]
        return data

    def write(self, address: int, data: bytes | memoryview) -> None:
        self._nearby = b""
        if not self._ask(_Command.WRITE, address, len(data), data=data):
            raise BadAddress(address)

    def read_string(self, address: int) -> str:
        text = bytearray()
        while b"\0" not in text:
            # It stops at each page's end, since the next may not exist.
            text += self.read(address + len(text), 4096 - (address + len(text)) % 4096)
        return text.partition(b"\0")[0].decode(errors="replace")

    def map(self, descriptor: int, size: int) -> int | None:
        address = self._ask(_Command.MAP, descriptor, size)
        return None if address == _ALL_BITS else address

    def protect(self, address: int, size: int, protection: int) -> bool:
        return bool(self._ask(_Command.PROTECT, address, size, protection))

    def keep(self, data: bytes) -> int:
        """Gives the address of a lasting copy."""
        return self._ask(_Command.KEEP, len(data), data=data)

    def print(self, descriptor: int, text: bytes) -> None:
        """It goes through the program's own stream, and so takes its place among what the host prints."""
        self._ask(_Command.PRINT, descriptor, len(text), data=text)

    def start_callback(self, function: int, arguments: tuple[int, int, int], number: int) -> bool:
        return bool(self._ask(_Command.START, 40, data=struct.pack("<5Q", function, *arguments, number)))

    def heap_block(self, address: int) -> tuple[int, int] | None:
        """The start and size of the block from `malloc` or `new` that holds the address."""
        self._send(_Command.FIND_BLOCK, address)
        start, size = struct.unpack("<QQ", self._receive(16))
        return (start, size) if size else None

    def _ask(self, command: _Command, *words: int, data: bytes | memoryview = b"") -> int:
        self._send(command, *words, data=data)
        return int.from_bytes(self._receive(8), "little")

    def _send(self, command: _Command, *words: int, data: Any = b"") -> None:
        head = struct.pack("<4Q", command, *(word & _ALL_BITS for word in (*words, 0, 0, 0)[:3]))
        try:
            for part in (head, data) if len(data) > 4096 else (head + bytes(data),):
                self._channel.sendall(part)
        except ConnectionError as error:
            raise EOFError from error

    def _receive(self, size: int) -> bytearray:
        data = bytearray(size)
        with memoryview(data) as view:
            done = 0
            while done < size:
                try:
                    count = self._channel.recv_into(view[done:])
                except ConnectionError as error:
                    raise EOFError from error
                if not count:
                    raise EOFError
                done += count
        return data
