"""The command line of scripts/soak."""

import argparse
import signal
import sys
import tempfile
from pathlib import Path

from harness import Lab

from .rounds import Soak


def main():
    parser = argparse.ArgumentParser(prog="scripts/soak", description="Soaks Sluice on servers of its own.")
    parser.add_argument("seconds", type=int, nargs="?", default=1200)
    seconds = parser.parse_args().seconds
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with tempfile.TemporaryDirectory(prefix="sluice-soak-") as directory, Lab(Path(directory)) as lab:
            Soak(lab).run(seconds)
    except AssertionError as failure:
        sys.exit(f"The soak failed: {failure}")
    except KeyboardInterrupt:
        sys.exit("The soak was interrupted.")
    print("The soak passed.")


main()
