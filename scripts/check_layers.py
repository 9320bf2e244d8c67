"""Checks that the #include lines of the given files, named from the repository's root, respect the layers."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Lowest first. A layer may include itself and the layers of earlier ranks.
RANKS = [
    ["config/"],
    ["routing/"],
    ["proxy/pipeline/"],
    ["proxy/protocol/"],
    ["proxy/net/"],
    ["proxy/admin/"],
    ["proxy/cli/"],
    ["tests/", "bench/"],
]
RANK = {layer: rank for rank, layers in enumerate(RANKS) for layer in layers}
NETWORK_LIBRARIES = ("boost/asio", "boost/beast")
NETWORK_LAYERS = ("proxy/net/", "proxy/admin/", "bench/")
INCLUDE = re.compile(r'\s*#\s*include\s*[<"]([^>"]+)')


def layer_of(path: str) -> str | None:
    return next((layer for layer in RANK if path.startswith(layer)), None)


def faults(path: str) -> Iterator[str]:
    layer = layer_of(path)
    if layer is None:
        yield f"{path}: belongs to no layer"
        return
    for number, line in enumerate(Path(path).read_text().splitlines(), start=1):
        include = INCLUDE.match(line)
        if not include:
            continue
        header = include[1]
        used = layer_of(header)
        if header.startswith(".."):
            yield f"{path}:{number}: name {header} from the repository's root"
        elif header.startswith(NETWORK_LIBRARIES) and layer not in NETWORK_LAYERS:
            yield f"{path}:{number}: {header} belongs only in {', '.join(NETWORK_LAYERS)}"
        elif used and used != layer and RANK[used] >= RANK[layer]:
            yield f"{path}:{number}: {layer} may not use {used}"


if __name__ == "__main__":
    sys.exit("\n".join(fault for path in sys.argv[1:] for fault in faults(path)) or None)
