"""Messages between two of our processes. Arrays go from memory to memory, with no copy between."""

import pickle
import selectors
import socket
import struct
from typing import Any

_HEADER = struct.Struct("!Q")


class Channel:
    def __init__(self, end: socket.socket) -> None:
        self._socket = end
        self._socket.setblocking(True)
        self._selector = selectors.PollSelector()
        self._selector.register(end, selectors.EVENT_READ)

    def send(self, message: object) -> None:
        arrays: list[pickle.PickleBuffer] = []
        rest = pickle.dumps(message, protocol=5, buffer_callback=arrays.append)
        buffers = [array.raw() for array in arrays]
        head = pickle.dumps((rest, [buffer.nbytes for buffer in buffers]))
        for part in (memoryview(_HEADER.pack(len(head)) + head), *buffers):
            self._socket.sendall(part)

    def poll(self, timeout: float) -> bool:
        return bool(self._selector.select(timeout))

    def receive(self) -> Any:
        """Raises EOFError once the other end has closed."""
        [size] = _HEADER.unpack(self._read(_HEADER.size))
        rest, sizes = pickle.loads(self._read(size))
        return pickle.loads(rest, buffers=[self._read(size) for size in sizes])

    def hang_up(self) -> None:
        """Wakes whoever reads, at both ends."""
        self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._socket.close()

    def _read(self, size: int) -> bytearray:
        content = bytearray(size)
        unread = memoryview(content)
        while unread.nbytes:
            if not (count := self._socket.recv_into(unread)):
                raise EOFError
            unread = unread[count:]
        return content
