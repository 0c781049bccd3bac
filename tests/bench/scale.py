"""Time `kriglet fit` as users call it, and record its peak memory: the search, and large tables."""

import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from product import KRIGLET, readings, write_table

JOBS = [(250, 1, []), (1000, 8, []), (2000, 8, ["--kernel", "matern52"])]
JOBS += [(rows, 3, ["--points", "32"]) for rows in (20_000, 200_000, 1_000_000)]


def table() -> Iterator[str]:
    yield "| rows × inputs | options | seconds | peak MiB |"
    yield "|---|---|--:|--:|"
    with tempfile.TemporaryDirectory() as scratch:
        for rows, inputs, options in JOBS:
            data = write_table(Path(scratch, "data.csv"), *readings(rows, inputs, varying=True))
            # GNU time, because a child of this process would start with this process's peak.
            command = ["/usr/bin/time", "--format=%M", KRIGLET, "fit", str(data), "-o", f"{data}.json", *options]
            start = time.perf_counter()
            peak = subprocess.run(command, check=True, capture_output=True, text=True).stderr.split()[-1]
            seconds = time.perf_counter() - start
            named = " ".join(options) or "none: the search"
            yield f"| {rows:,} × {inputs} | {named} | {seconds:.1f} | {int(peak) / 1024:.0f} |"


if __name__ == "__main__":
    print(*table(), sep="\n")
