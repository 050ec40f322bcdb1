"""Starts programs that leave its process group and ignore SIGTERM. With "stay" it then hangs."""

import signal
import subprocess
import sys
import time

signal.signal(signal.SIGTERM, signal.SIG_IGN)
subprocess.Popen(["sh", "-c", "sleep 100; sleep 1"], start_new_session=True)
subprocess.run(["sh", "-c", "sleep 100 &"], start_new_session=True, env={"PATH": "/usr/bin:/bin"})
print("started")
if sys.argv[1] == "stay":
    time.sleep(100)
