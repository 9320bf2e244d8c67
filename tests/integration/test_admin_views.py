"""The status page in headless Chromium, and `sluice top` on a terminal."""

import contextlib
import fcntl
import json
import os
import re
import select
import signal
import socket
import subprocess
import termios
import threading

import pytest

from harness import PATIENCE, SLUICE, free_port, run_sluice, table, wait_until

HOSTILE_KEY = "<img src=x onerror=document.title=1>\x1b[2J"
SHOWN_KEY = HOSTILE_KEY.replace("\x1b", "\\x1b")


class Browser:
    """One tab, driven through the DevTools protocol on descriptors 3 and 4. It can reach only 127.0.0.1."""

    def __init__(self, lab):
        self.pipe, theirs = socket.socketpair()
        self.pipe.settimeout(3 * PATIENCE)
        self.unread, self.events, self.session = b"", [], {}
        with theirs:
            process = lab.process("chromium", [
                "bash", "-c", f'exec "$@" 3<&{theirs.fileno()} 4>&3', "-", "chromium", "--headless", "--no-sandbox",
                "--disable-gpu", "--disable-dev-shm-usage", "--remote-debugging-pipe", "--no-proxy-server",
                "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                f"--user-data-dir={lab.directory}/chromium"], pass_fds=[theirs.fileno()])
        lab.callback(process.child.wait, PATIENCE)
        lab.callback(self.pipe.close)  # which ends the browser
        tab = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **tab)
        for domain in ("Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def call(self, method, **parameters):
        request = {"id": 1, "method": method, "params": parameters, **self.session}
        self.pipe.sendall(json.dumps(request).encode() + b"\0")
        while True:
            while b"\0" not in self.unread:
                received = self.pipe.recv(1 << 20)
                assert received, "the browser has ended"
                self.unread += received
            text, _, self.unread = self.unread.partition(b"\0")
            message = json.loads(text)
            if "id" in message:
                return message["result"]
            self.events.append(message)

    def texts(self, selector):
        script = f"[...document.querySelectorAll({json.dumps(selector)})].map(each => each.textContent)"
        return self.call("Runtime.evaluate", expression=script, returnByValue=True)["result"]["value"]

    def seen(self, method):
        return [event["params"] for event in self.events if event["method"] == method]


@pytest.fixture
def busy(lab):
    """A proxy with one of its two servers down, under reads of which three in four hit."""
    alive, dead = lab.fleet("redis", 2)
    routes = [{"prefix": "<i>", "pool": "main"}, {"pool": "main"}]
    proxy = lab.proxy(table([alive, dead], pool={"health": {"failures": 1}}, listener={"routes": routes},
                            admin={"show_keys": True}))
    tag = proxy.key_on(alive)
    client = proxy.connect()
    dead.kill()
    client.call("GET", proxy.key_on(dead))
    wait_until(lambda: proxy.metric("sluice_server_up") == 1)
    hot = f"{HOSTILE_KEY}{{{tag}}}"
    client.set(hot, "value")
    done = threading.Event()

    def read():
        with contextlib.suppress(OSError):
            while not done.wait(0.01):
                client.get_many([hot, hot, hot, tag])

    reader = threading.Thread(target=read)
    reader.start()
    yield proxy
    done.set()
    reader.join()


def test_the_page_draws_live_figures_and_keys_stay_text(lab, busy):
    browser = Browser(lab)
    origin = f"http://{busy.admin_address}/"
    browser.call("Page.navigate", url=origin)
    wait_until(lambda: browser.texts("#hit-rate p") == ["75%of keys read"], "the hit rate")
    wait_until(lambda: any(text.startswith(SHOWN_KEY) for text in browser.texts("#keys td")), "the hot key")
    assert browser.texts("#state") == ["ready"]
    assert browser.texts("#servers .badge") == ["down", "up"]
    assert "<i>*" in browser.texts("#routes td")
    assert browser.texts("img, i") == []
    assert len(browser.texts("svg .line")) >= 5
    assert browser.texts('path[d*="NaN"]') == []
    assert browser.seen("Runtime.exceptionThrown") + browser.seen("Log.entryAdded") == []
    fetched = {sent["request"]["url"] for sent in browser.seen("Network.requestWillBeSent")}
    assert fetched - {"data:,"} == {origin, f"{origin}status"}

    busy.reload("pools: [", result="error")
    wait_until(lambda: browser.texts("#reload:not([hidden])"), "the warning of a refused table")
    busy.kill()
    wait_until(lambda: browser.texts("#state") == ["unreachable"])
    busy.rewrite(busy.table)
    busy.start()
    wait_until(lambda: browser.texts("#state") == ["ready"])


def test_top_prints_once_into_a_pipe(busy):
    wait_until(lambda: busy.status()["hot_keys"])
    done = run_sluice("top", f"http://{busy.admin_address}/", "--interval", "500ms")
    assert done.returncode == 0, done.stderr
    assert 70 < float(re.search(r"^hit rate +([\d.]+)%", done.stdout, re.MULTILINE)[1]) < 80
    assert re.findall(r"^main +\S+ +(\w+)", done.stdout, re.MULTILINE) == ["DOWN", "up"]
    assert SHOWN_KEY in done.stdout
    assert "\x1b" not in done.stdout


@pytest.mark.parametrize("ending", ["q", signal.SIGINT])
def test_top_fits_a_terminal_and_gives_it_back(lab, busy, ending):
    ours, theirs = os.openpty()
    lab.callback(os.close, ours)
    lab.callback(os.close, theirs)
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, bytes([17, 0, 80, 0, 0, 0, 0, 0]))
    settings = termios.tcgetattr(theirs)
    top = lab.enter_context(subprocess.Popen([SLUICE, "top", busy.admin_address, "--interval", "50ms"],
                                             stdin=theirs, stdout=theirs))
    lab.callback(top.kill)
    shown = bytearray()

    def shows(text):
        while select.select([ours], [], [], 0)[0]:
            shown.extend(os.read(ours, 65536))
        return text.encode() in shown

    wait_until(lambda: shows(SHOWN_KEY))
    assert max(frame.count(b"\n") for frame in shown.split(b"\x1b[H")) < 17
    busy.kill()
    wait_until(lambda: shows("Trying again"))
    os.write(ours, b"q") if ending == "q" else top.send_signal(ending)
    wait_until(lambda: shows("\x1b[?1049l"))
    assert top.wait(PATIENCE) == 0
    assert termios.tcgetattr(theirs) == settings


def test_top_says_why_it_cannot_start(lab):
    for address, reason in [(f"127.0.0.1:{free_port()}", "Connection refused"), ("9150", "is not an address"),
                            (lab.server("memcached").address, "admin.listen")]:
        done = run_sluice("top", address)
        assert (done.returncode, done.stdout) == (1, "")
        assert reason in done.stderr
