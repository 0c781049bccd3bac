"""Calibrate simulated pressure sensors from nine readings each, with a family that is learned from six sweeps."""

import csv
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import sensors
from product import kriglet
from sensors import Array, Table

SPAN = 1000.0
SWEEPS, UNITS = 6, 10


def polynomial(sweeps: list[Table], unit: Table, queries: Table) -> Array:
    """What a production line uses otherwise: the average of the sweeps' quartics, and a quadratic correction."""

    def terms(table: Table, degree: int) -> Array:
        p, t = (table["p_raw"] - 7e6) / 3e6, (table["t_raw"] - 8.4e6) / 2e6
        return np.column_stack([p**i * t**j for i in range(degree + 1) for j in range(degree + 1 - i)])

    shared = np.mean([np.linalg.lstsq(terms(sweep, 4), sweep["kpa"])[0] for sweep in sweeps], 0)
    own = np.linalg.lstsq(terms(unit, 2), unit["kpa"] - terms(unit, 4) @ shared)[0]
    return terms(queries, 4) @ shared + terms(queries, 2) @ own


def passes(folder: Path, unit: Table) -> bool:
    try:
        table = sensors.write(folder / "unit.csv", unit)
        kriglet("fit", table, "-o", folder / "unit.json", "--like", folder / "golden.json")
    except RuntimeError as failure:
        if "bad unit" not in str(failure):
            raise
        return False
    return True


def trial(folder: Path, seed: int) -> Iterator[list[float]]:
    """For each new unit: its largest error, the polynomial's, its std and its coverage, and both verdicts."""
    rng = np.random.default_rng(seed)
    each = [sensors.pressure_sweep(rng, sensors.unit_spread(rng)) for _ in range(SWEEPS)]
    serials = np.repeat(np.arange(SWEEPS) + 1001.0, len(each[0]["kpa"]))
    sweeps = {"serial": serials} | {name: np.concatenate([sweep[name] for sweep in each]) for name in each[0]}
    table = sensors.write(folder / "sweeps.csv", sweeps)
    kriglet("fit", table, "-o", folder / "golden.json", "--unit", "serial")
    for _ in range(UNITS):
        spread = sensors.unit_spread(rng)
        unit, truth = sensors.pressure_sweep(rng, spread, 3, 3), sensors.pressure_truth(rng, spread)
        bad = unit | {"kpa": unit["kpa"] + 0.003 * SPAN * rng.choice([-1, 1]) * (np.arange(9) == rng.integers(9))}
        is_caught = not passes(folder, bad)
        if not passes(folder, unit):
            yield [*[np.nan] * 4, False, is_caught]
            continue
        printed = kriglet("predict", folder / "unit.json", sensors.write(folder / "truth.csv", truth))
        mean, std = np.array([[row["mean"], row["std"]] for row in csv.DictReader(printed.splitlines())], float).T
        errors, rival = abs(mean - truth["kpa"]), abs(polynomial(each, unit, truth) - truth["kpa"])
        yield [errors.max(), rival.max(), np.median(std), np.mean(errors <= 1.96 * std), True, is_caught]


def table(seeds: range = range(100, 105)) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as scratch:
        rows = np.array([row for seed in seeds for row in trial(Path(scratch), seed)])
    yield f"| over {len(rows)} units of {len(seeds)} families | median | worst |\n|---|--:|--:|"
    for name, values in zip(["largest error, kPa", "the polynomial's", "usual `std`"], rows.T):
        yield f"| {name} | {np.nanmedian(values):.2f} | {np.nanmax(values):.2f} |"
    yield f"| errors within 1.96 `std` | {np.nanmedian(rows[:, 3]):.0%} | {np.nanmin(rows[:, 3]):.0%} |"
    yield f"| good units that pass | {rows[:, 4].sum():.0f} | |"
    yield f"| units that fail with one reading 3 kPa off | {rows[:, 5].sum():.0f} | |"


if __name__ == "__main__":
    print("\n".join(table()))
