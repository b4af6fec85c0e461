"""Run the worker in this scratch folder, and end it as soon as the process that asked for it writes to us or dies.

The worker cannot watch for that itself: Python does not run during a call to ANTs, which can last a minute.
"""

import os
import shutil
import signal
import subprocess
import sys
import threading


def main() -> int | str:
    """Give the worker's exit status, as `sys.exit` takes it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # What Ctrl-C stops is for the parent to say.
    worker = subprocess.Popen([sys.executable, "-m", f"{__package__}.worker"], stdin=subprocess.DEVNULL)
    unwanted = threading.Event()

    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)  # However the parent dies, the system closes its end of the pipe.
        unwanted.set()
        worker.kill()

    threading.Thread(target=watch, daemon=True).start()
    code = worker.wait()
    if unwanted.is_set():
        shutil.rmtree(os.getcwd(), ignore_errors=True)
    return f"\nANTs ended with signal {-code}" if code < 0 else code


if __name__ == "__main__":
    sys.exit(main())
