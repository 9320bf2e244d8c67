"""Reads the metrics at HOST:PORT once a second, for ten minutes at most."""

import sys
import time
from http.client import HTTPConnection

if __name__ == "__main__":
    for _ in range(600):
        connection = HTTPConnection(sys.argv[1], timeout=10)
        connection.request("GET", "/metrics")
        connection.getresponse().read()
        connection.close()
        time.sleep(1)
