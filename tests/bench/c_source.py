"""Meter the C source beside the C library, on the same models."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import cases
import firmware
import sensors
import versus
from cases import Array
from product import kriglet


def both(model: Path, chip: str, queries: Array, *options: str) -> list[str]:
    """For the mean and then with error bars: the source's flash and cycles, and those cycles over the library's."""
    cells = []
    with tempfile.TemporaryDirectory() as scratch:
        library, source = Path(scratch, "library"), Path(scratch, "source")
        kriglet("export", model, "--lang=c", "--chip", chip, "-o", library, *options)
        kriglet("export", model, "--lang=c-source", "--chip", chip, "-o", source, *options)
        for mean_only in (True, False):
            theirs = versus.call_from_c(library, chip, queries, mean_only)[0]["cycles"]
            firmware.archive(source, chip, '#include "model.c"')
            ours = firmware.linked(source, chip, queries, mean_only)[0]
            cells.append(f"{ours} ({ours.cycles / theirs:.2f}×)")
    return cells


def table() -> Iterator[str]:
    yield "| model | chip | mean | with error bars |\n|---|---|--:|--:|"
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        sensors.write_all(folder, seed=0)
        for name in ("thermistor", "pressure"):
            sensor = firmware.Sensor(folder / f"{name}.csv", folder)
            for chip in firmware.CHIPS:
                cells = " | ".join(both(sensor.model, chip, sensor.queries))
                yield f"| `{name}`, a table of {sensor.inputs} | `{chip}` | {cells} |"
        sums = [(kernel, n, d, "m4f", "") for n, d in [(32, 1), (128, 8), (17, 6)] for kernel in cases.KERNELS]
        for kernel, n, d, chip, wide in [*sums, ("matern", 45, 3, "m0", ""), ("matern", 45, 3, "m4f", " in `f64`")]:
            case, precision = cases.Case(kernel, n, d), f"--precision={'double' if wide else 'single'}"
            cells = " | ".join(both(versus.fitted(case, folder), chip, case.queries, "--form=sum", precision))
            name = {"matern": "matern52", "nn": "mlp"}.get(kernel, kernel)
            yield f"| `{name}`, {n} × {d}{wide} | `{chip}` | {cells} |"


if __name__ == "__main__":
    for row in table():
        print(row, flush=True)
