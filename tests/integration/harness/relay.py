"""A TCP relay between the proxy and a real server, which fails on demand."""

import contextlib
import socket
import threading
import time

from .clients import reset_socket
from .process import free_port, open_socket
from .servers import Endpoint


class Relay(Endpoint):
    """List it in a pool in place of its server. Every fault lasts until `heal`, unless it says otherwise."""

    def __init__(self, server):
        super().__init__(server.protocol, f"127.0.0.1:{free_port()}")
        self.server = server
        self.accepted = 0
        self.requests = bytearray()  # all that came from the proxy, delivered or not
        self.held = 0  # how many connections have bytes waiting behind `hold`
        self._links = set()
        self._changed = threading.Condition()
        self._listener = None
        self.heal()

    def heal(self, losing=None):
        """Ends every fault and delivers what was held, even where the sender has since closed.

        From then on, a request that holds the bytes `losing` is lost together with its connection.
        """
        with self._changed:
            self._losing = losing
            self._holds = lambda link, direction: False
            self._delay = 0
            self._reset_after = None
            self._garbage = None
            self._swallowing = False
            self._changed.notify_all()
        if self._listener is None:
            self._listener = socket.create_server(("127.0.0.1", self.port), backlog=512)
            self._acceptor = threading.Thread(target=self._accept, args=[self._listener], daemon=True)
            self._acceptor.start()

    def cut(self):
        """Closes every connection and refuses new ones. The server keeps its data."""
        if self._listener is not None:
            self._listener.shutdown(socket.SHUT_RDWR)
            self._acceptor.join()
            self._listener.close()
            self._listener = None
        self.drop()

    def drop(self):
        """Closes the present connections, once."""
        for link in list(self._links):
            link.shut_down()

    def hold(self, direction="replies", new_connections=True):
        """Keeps back "requests" or "replies"; with new_connections false, only on the present connections."""
        present = set(self._links)
        self._holds = lambda link, going: going == direction and (new_connections or link in present)

    def delay(self, seconds):
        """Delays each piece of a reply."""
        self._delay = seconds

    def reset_mid_reply(self, after=1):
        """Once: passes on `after` bytes of the next reply, then resets that connection."""
        self._reset_after = after

    def garbage(self, data=b"\x00\xffnot a reply\r\n"):
        """Sends this in place of each piece of a reply."""
        self._garbage = data

    def blackhole(self):
        """Accepts connections and loses all their bytes. A connection that lost some never works again."""
        self._swallowing = True

    @property
    def connections(self):
        return len(self._links)

    def close(self):
        self.close_clients()
        self.cut()
        with self._changed:
            self._holds = lambda link, direction: False
            self._changed.notify_all()

    def _accept(self, listener):
        while True:
            try:
                near, _ = listener.accept()
            except OSError:
                return
            self.accepted += 1
            try:
                link = _Link(near, open_socket(self.server.address))
            except OSError:
                reset_socket(near)
                continue
            self._links.add(link)
            threading.Thread(target=self._serve, args=[link], daemon=True).start()

    def _serve(self, link):
        replies = threading.Thread(target=self._pass_replies, args=[link], daemon=True)
        replies.start()
        with contextlib.suppress(OSError):
            while data := link.near.recv(65536):
                self.requests += data
                if self._losing and self._losing in data:
                    link.shut_down()
                elif self._admits(link, "requests"):
                    link.far.sendall(data)
        _shut_down(link.far, socket.SHUT_WR)
        replies.join()
        link.far.close()
        (reset_socket if link.resetting else socket.socket.close)(link.near)
        self._links.remove(link)

    def _pass_replies(self, link):
        with contextlib.suppress(OSError):
            while data := link.far.recv(65536):
                if not self._admits(link, "replies"):
                    continue
                time.sleep(self._delay)
                if (size := self._reset_after) is not None:
                    self._reset_after, link.resetting = None, True
                    link.near.sendall(data[:size])
                    break
                link.near.sendall(self._garbage or data)
        # Shutting down only the reading side wakes the other thread without sending a FIN ahead of the reset.
        _shut_down(link.near, socket.SHUT_RD if link.resetting else socket.SHUT_RDWR)

    def _admits(self, link, direction):
        with self._changed:
            if self._holds(link, direction):
                self.held += 1
                self._changed.wait_for(lambda: not self._holds(link, direction))
                self.held -= 1
        link.broken = link.broken or self._swallowing
        return not link.broken


class _Link:
    """One connection from the proxy (near) and its partner to the server (far)."""

    def __init__(self, near, far):
        self.near, self.far = near, far
        self.broken = self.resetting = False
        near.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        far.settimeout(None)

    def shut_down(self):
        _shut_down(self.near, socket.SHUT_RDWR)
        _shut_down(self.far, socket.SHUT_RDWR)


def _shut_down(opened, how):
    with contextlib.suppress(OSError):
        opened.shutdown(how)
