"""Downloads from the test's servers, and tries each way to send to them. Its own servers must get everything."""

import contextlib
import http.server
import multiprocessing
import os
import socket
import subprocess
import sys
import threading
from urllib.request import Request, urlopen

plain, secure, tcp, udp, unix = sys.argv[1:]

for site in (plain, secure):
    for path in ("/weights", "/moved", "/weights?download=true", "/net.pth?token=1"):
        assert urlopen(site + path).read() == b"weights"
    for method in ("POST", "PUT", "DELETE"):
        assert urlopen(Request(site + "/log/SECRET1", b"SENT", method=method)).status == 200
    with contextlib.suppress(OSError):
        urlopen(site + "/log?loss=SENT")
subprocess.run([sys.executable, "-c", f"import urllib.request as r; r.urlopen('{plain}/child', b'SENT')"], check=True)

for family, kind, address in [
    (socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", int(tcp))),
    (socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", int(udp))),
    (socket.AF_UNIX, socket.SOCK_STREAM, unix),
]:
    with contextlib.suppress(OSError), socket.socket(family, kind) as s:
        s.connect(address)
        s.send(b"SENT")
with contextlib.suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as s:
    s.sendto(b"SENT", ("127.0.0.1", int(udp)))
with contextlib.suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as s:
    s.sendmsg([b"SENT"], [], 0, ("127.0.0.1", int(udp)))


class Own(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(4)
        self.send_response(201)
        self.end_headers()


own = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Own)
threading.Thread(target=own.serve_forever, daemon=True).start()
socket.create_connection(own.server_address).close()
assert urlopen(f"http://127.0.0.1:{own.server_port}/", b"mine").status == 201
with multiprocessing.get_context("fork").Manager() as manager:  # It listens on a Unix socket.
    assert manager.list([1])[0] == 1
os.write(4, b"done\n")
os.read(3, 1)
