"""Measure what `fit` and `export --lang c` give with no options, beside a lookup table and a polynomial in C.

The two rivals give only the mean, and only across the readings. Each is the smallest that stays within 5% of the
model's std there. With no files, this measures the sets of docs/performance.md.
"""

import argparse
import functools
import itertools
import os
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import NDArray

import meter
import peer
import sensors
import versus
from product import kriglet, predict

Array = NDArray[Any]

HERE = Path(__file__).resolve().parent
CHIPS = ("m4f", "m0")
AGREEMENT = 0.05
MOST_ENTRIES, MOST_DEGREE = 60_000, 20
RIVAL_HEADER = """typedef struct { float mean, std, latent_std; } model_prediction;
int model_mean(const float *x, float *mean), model_predict(const float *x, model_prediction *out);
"""


@dataclass
class Cost:
    flash: int
    cycles: int

    def __str__(self) -> str:
        return f"{self.flash:,} B, {self.cycles:,}"


class Sensor:
    """A table of readings with its default model."""

    def __init__(self, data: Path, folder: Path, *options: object) -> None:
        self.name, self.folder, self.model = data.stem, folder, folder / "fitted.json"
        self.header = data.read_text().splitlines()[0].rsplit(",", 1)[0]
        x = np.loadtxt(data, delimiter=",", skiprows=1)[:, :-1]
        self.low, self.high, self.queries = x.min(0), x.max(0), x[:: max(len(x) // 8, 1)][:8]
        self.inputs = x.shape[1]
        kriglet("fit", data, "-o", self.model, *options)

    def answers(self, x: Array, *options: str) -> Array:
        np.savetxt(self.folder / "queries.csv", x, "%.17g", ",", header=self.header, comments="")
        return predict(self.model, self.folder / "queries.csv", *options)

    def on_grid(self, shares: list[Array]) -> Array:
        """Mean, std and latent_std on a grid of shares of each input's range."""
        grid = np.stack(np.meshgrid(*shares, indexing="ij"), -1)
        x = self.low + grid.reshape(-1, self.inputs) * (self.high - self.low)
        return self.answers(x).reshape(3, *grid.shape[:-1])

    @functools.cached_property
    def dense(self) -> tuple[Array, Array, Array]:
        shares = np.linspace(0, 1, 20_011 if self.inputs == 1 else 211)
        mean, std, _ = self.on_grid([shares] * self.inputs)
        return shares, mean, std

    def agrees(self, values: Array) -> bool:
        return bool((abs(values - self.dense[1]) <= AGREEMENT * self.dense[2]).all())


def archive(export: Path, chip: str, source: str) -> None:
    (export / "rival.c").write_text(source)
    flags = ["-mthumb", *peer.CPU[chip].split(), "-O2", "-ffunction-sections", "-fdata-sections"]
    meter.run("arm-none-eabi-gcc", *flags, "-c", export / "rival.c", "-o", export / "rival.o")
    (export / "libmodel.a").unlink(missing_ok=True)
    meter.run("arm-none-eabi-ar", "rcs", export / "libmodel.a", export / "rival.o")


def linked(export: Path, chip: str, queries: Array, mean_only: bool) -> tuple[Cost, Array]:
    """What the library in `export` adds to firmware, the cycles of a call, and its answers."""

    def size() -> int:
        return sum(map(int, meter.run("arm-none-eabi-size", export / "client.elf").splitlines()[1].split()[:2]))

    cost, answers = versus.call_from_c(export, chip, queries, mean_only)
    whole = size()
    archive(export, chip, "int model_mean(void) { return 0; } int model_predict(void) { return 0; }")
    versus.call_from_c(export, chip, queries, mean_only)
    return Cost(whole - size(), round(cost["cycles"])), answers


def exported(sensor: Sensor, chip: str, tolerance: float = 0, *options: str) -> Cost:
    with tempfile.TemporaryDirectory() as scratch:
        accepted = ["--tolerance", tolerance] if tolerance else []
        kriglet("export", sensor.model, "--lang", "c", "--chip", chip, "-o", scratch, *accepted, *options)
        cost, answers = linked(Path(scratch), chip, sensor.queries, "--mean-only" in options)
    host = sensor.answers(sensor.queries, "--form", "sum" if "--form=sum" in options else "auto")
    if (abs(answers - host) > np.maximum(AGREEMENT * host[1], tolerance))[: 1 if tolerance else 3].any():
        raise ValueError(f"{sensor.name} disagrees on the {chip}")
    return cost


def floats(values: Array) -> str:
    return ", ".join(f"{value:.9e}f" for value in values.ravel())


def along_each(values: Array, matrices: list[Array]) -> Array:
    for axis, matrix in enumerate(matrices):
        values = np.moveaxis(np.tensordot(matrix, values, (1, axis)), 0, axis)
    return values


def lookup_table(sensor: Sensor) -> str | None:
    """An even table of floats with linear interpolation. It grows along whichever input gains most."""
    shares = sensor.dense[0]

    def tried(counts: list[int]) -> tuple[float, list[int], Array]:
        values = sensor.on_grid([np.linspace(0, 1, count) for count in counts])[0]
        between = values
        for axis, count in enumerate(counts):
            places = np.linspace(0, 1, count)
            between = np.apply_along_axis(lambda line: np.interp(shares, places, line), axis, between)
        errors = (between - sensor.dense[1]) / sensor.dense[2]
        return (0.0 if sensor.agrees(between) else float((errors**4).mean())), counts, values

    error, counts, values = tried([2] * sensor.inputs)
    while error > 0:
        grown = [[n + (axis == own) * (1 + n // 10) for own, n in enumerate(counts)] for axis in range(sensor.inputs)]
        error, counts, values = min(map(tried, grown), key=lambda trial: trial[0])
        if values.size > MOST_ENTRIES:
            return None
    places = "".join(
        f"float u{i} = (x[{i}] - {low:.9e}f) * {(n - 1) / (high - low):.9e}f; int i{i} = (int)u{i};"
        f"i{i} = i{i} < 0 ? 0 : i{i} > {n - 2} ? {n - 2} : i{i}; u{i} -= i{i};"
        for i, (low, high, n) in enumerate(zip(sensor.low, sensor.high, counts))
    )
    blend = "*mean = LERP(T[i0], T[i0 + 1], u0);"
    if sensor.inputs == 2:
        n = counts[1]
        blend = (
            f"const float *p = T + i0 * {n} + i1;"
            f"float a = LERP(p[0], p[1], u1), b = LERP(p[{n}], p[{n + 1}], u1); *mean = LERP(a, b, u0);"
        )
    return (
        f"#define LERP(a, b, u) ((a) + ((b) - (a)) * (u))\nstatic const float T[] = {{{floats(values)}}};\n"
        f"int model_mean(const float *x, float *mean) {{ {places} {blend} return 0; }}"
    )


def polynomial(sensor: Sensor) -> str | None:
    """The fewest terms that agree, fitted at Chebyshev points and summed by Horner's rule in floats."""
    nodes, u = chebyshev.chebpts1(4 * MOST_DEGREE), (2 * sensor.dense[0] - 1).astype(np.float32)
    series = along_each(
        sensor.on_grid([(nodes + 1) / 2] * sensor.inputs)[0],
        [np.linalg.pinv(chebyshev.chebvander(nodes, MOST_DEGREE))] * sensor.inputs,
    )
    basis = np.eye(MOST_DEGREE + 1)
    powers = np.column_stack([np.pad(chebyshev.cheb2poly(basis[n, : n + 1]), (0, MOST_DEGREE - n)) for n in range(21)])
    for counts in sorted(itertools.product(range(1, MOST_DEGREE + 2), repeat=sensor.inputs), key=np.prod):
        terms = along_each(series, [powers[:n] * (np.arange(len(basis)) < n) for n in counts]).astype(np.float32)
        values = terms
        for _ in counts:
            values = np.polynomial.polynomial.polyval(u, values)
        if sensor.agrees(values):
            break
    else:
        return None

    def horner(coefficients: Array, axis: int) -> str:
        parts = [floats(part) if part.ndim == 0 else horner(part, axis + 1) for part in coefficients]
        return functools.reduce(lambda higher, part: f"({part} + u{axis} * {higher})", reversed(parts))

    places = "".join(
        f"float u{i} = (x[{i}] - {(low + high) / 2:.9e}f) * {2 / (high - low):.9e}f;"
        for i, (low, high) in enumerate(zip(sensor.low, sensor.high))
    )
    return f"int model_mean(const float *x, float *mean) {{ {places} *mean = {horner(terms, 0)}; return 0; }}"


def rival(sensor: Sensor, chip: str, source: str | None) -> str:
    if source is None:
        return "none agrees"
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "model.h").write_text(RIVAL_HEADER)
        archive(Path(scratch), chip, source)
        return str(linked(Path(scratch), chip, sensor.queries, mean_only=True)[0])


def usual_files(folder: Path) -> list[Path]:
    sensors.write_all(folder, seed=0)
    data = Path(os.environ.get("KRIGLET_DATA", HERE.parent / "data"))
    real = [data / f"{name}.csv" for name in "chwirut1 co2 eckerle4 hahn1 lidar mcycle pontius".split()]
    simulated = [folder / f"{name}.csv" for name in "thermistor battery gyro pressure".split()]
    return [path for path in real if path.exists()] + simulated


def table(files: list[Path] | None = None) -> Iterator[str]:
    yield "| data, inputs | chip | Kriglet, with error bars | a linear table | a polynomial |\n|---|---|--:|--:|--:|"
    with tempfile.TemporaryDirectory() as scratch:
        for data in files or usual_files(Path(scratch)):
            sensor = Sensor(data, Path(scratch))
            rivals = [lookup_table(sensor), polynomial(sensor)]
            for chip in CHIPS:
                cells = [str(exported(sensor, chip)), *(rival(sensor, chip, source) for source in rivals)]
                yield f"| `{sensor.name}`, {sensor.inputs} | `{chip}` | {' | '.join(cells)} |"


def unit_cycles(golden: Sensor, unit: Path, chip: str) -> int:
    """Of one prediction from a unit's blob."""
    with tempfile.TemporaryDirectory() as scratch:
        export, model = Path(scratch), Path(scratch, "unit.json")
        kriglet("fit", unit, "-o", model, "--like", golden.model, "--on-top")
        kriglet("export", model, "--lang", "blob", "--chip", chip, "-o", export)
        kriglet("export", golden.model, "--lang", "c", "--chip", chip, "-o", export)
        blob = ", ".join(map(str, (export / "model.blob").read_bytes()))
        with (export / "model.h").open("a") as header:
            header.write(f"static _Alignas(8) const unsigned char BLOB[] = {{{blob}}};\n#define UNIT\n")
        return round(versus.call_from_c(export, chip, golden.queries, mean_only=False)[0]["cycles"])


def options() -> Iterator[str]:
    yield "| data | export | `m4f` | `m0` |\n|---|---|--:|--:|"
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        sensors.write_all(folder, seed=0)
        thermistor = Sensor(folder / "thermistor.csv", folder)
        for tolerance, flags in [(0, ["--form=sum"]), (0, []), (0.05, []), (0.05, ["--mean-only"])]:
            typed = " ".join([*flags, *[f"--tolerance {tolerance}"] * bool(tolerance)]).replace("=", " ")
            costs = " | ".join(str(exported(thermistor, chip, tolerance, *flags)) for chip in CHIPS)
            yield f"| `thermistor` | {f'`{typed}`' if typed else 'no options'} | {costs} |"
        golden = Sensor(folder / "pressure.csv", folder, "--kernel", "matern52")
        yield f"| `pressure` | the golden model | {' | '.join(f'{exported(golden, c).cycles:,}' for c in CHIPS)} |"
        units = " | ".join(f"{unit_cycles(golden, folder / 'unit0.csv', chip):,}" for chip in CHIPS)
        yield f"| `pressure` | a unit's blob, on top of that | {units} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="*", help="tables of one or two inputs, with the target last")
    for row in table(parser.parse_args().files):
        print(row, flush=True)
