"""Measure the tables of docs/performance.md again, and write them in. With no names, it does them all."""

import functools
import os
import re
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import accuracy
import c_source
import cases
import device
import family
import firmware
import guard
import kernels
import meter
import scale
import versus
from product import kriglet

HERE = Path(__file__).resolve().parent
PAGE = HERE.parents[1] / "docs/performance.md"
NAMES = {"mean": "mean", "var": "with variance", "step": "window step", "sample": "sample at 8 inputs"}
WIDE_WORK = {
    "exported mean": "exported mean", "exported var": "exported, with variance", "mean": "mean by hand",
    "var": "by hand, with variance", "append": "append", "step": "window step", "adapt": "adapting to a reading",
}
HEADS = "`rbf` | `matern52` | `gibbs` | `mlp` |\n|---|---|--:|--:|--:|--:|"

case = functools.cache(cases.Case)


def predictions(chip: str, sizes: list[tuple[int, int]], inline_exp: bool = False) -> Iterator[str]:
    yield f"| n × d | answer | {HEADS}"
    for n, d in sizes:
        for rows in zip(*(versus.compare(chip, case(kernel, n, d), inline_exp) for kernel in cases.KERNELS)):
            cells = [f"{row.ratio:.2f}×" if inline_exp else f"{row.cycles:,} ({row.ratio:.2f}×)" for row in rows]
            yield f"| {n} × {d} | {NAMES[rows[0].op]} | {' | '.join(cells)} |"


def learning() -> Iterator[str]:
    yield f"| chip, n × d | work | {HEADS}"
    for chip, n, d in [("m4f", 32, 1), ("m4f", 64, 4), ("m3", 32, 2), ("m3", 16, 8), ("m0", 32, 2)]:
        for op in ("fit", "append", "step", "slopes", "sample"):
            cells = []
            for problem in (case(kernel, n, d) for kernel in cases.KERNELS):
                cycles = device.measure(chip, problem)[op].cycles
                lead = f" ({versus.peer_cycles(chip, problem, op) / cycles:.2f}×)" if op in cases.OPS else ""
                cells.append(f"{cycles:,}{lead}")
            yield f"| `{chip}`, {n} × {d} | {NAMES.get(op, op)} | {' | '.join(cells)} |"


def wide() -> Iterator[str]:
    yield f"| n × d | work | {HEADS}"
    for n, d in [(32, 3), (45, 6)]:
        ratios = [device.wide("m4f", case(kernel, n, d)) for kernel in cases.KERNELS]
        for op, name in WIDE_WORK.items():
            yield f"| {n} × {d} | {name} | {' | '.join(f'{ratio[op]:.1f}×' for ratio in ratios)} |"


def interfaces() -> Iterator[str]:
    yield "| chip | work | C | exported Rust | the same at `s` | core by hand | the same at `s` |"
    yield "|---|---|--:|--:|--:|--:|--:|"
    for chip, problem in [(chip, case("matern", 45, 3)) for chip in device.TARGETS]:
        fast, small = (device.measure(chip, problem, level) for level in "3s")
        for op in ("mean", "var", "step"):
            exported = [versus.measure(chip, problem)[op]["cycles"]] if op in cases.OPS else []
            exported += [costs[f"exported {op}"].cycles for costs in (fast, small) if exported]
            cells = [f"{cycles:,}" for cycles in exported] or [""] * 3
            yield f"| `{chip}` | {NAMES[op]} | {' | '.join(cells)} | {fast[op].cycles:,} | {small[op].cycles:,} |"


def waits() -> Iterator[str]:
    yield "| command | points | first time | again |\n|---|--:|--:|--:|"
    commands = ["export --lang c", "export --lang c --chip m0", "export --lang c --window 64", "run", "run --chip m0"]
    for command, n in [*((command, 45) for command in commands), ("export --lang c", 600), ("run", 600)]:
        with tempfile.TemporaryDirectory() as scratch:
            (verb, *options), model = command.split(), versus.fitted(case("matern", n, 3), Path(scratch))
            os.environ["KRIGLET_CACHE"], seconds = scratch, []
            for _ in range(2):
                start = time.perf_counter()
                kriglet(verb, model, *options, *["-o", scratch] * (verb == "export"))
                seconds.append(time.perf_counter() - start)
            del os.environ["KRIGLET_CACHE"]
        yield f"| `{command}` | {n} | {seconds[0]:.1f} | {seconds[1]:.1f} |"


def learners(name: str) -> list[str]:
    return meter.run(sys.executable, HERE / "learners.py", name).splitlines()


SIZES = [(32, 1), (64, 4), (128, 8), (17, 6), (45, 3)]
TABLES: dict[str, Callable[[], Iterable[str]]] = {
    "tables": firmware.table,
    "options": firmware.options,
    "m4f": lambda: predictions("m4f", SIZES),
    "inline-exp": lambda: predictions("m4f", SIZES[:3], inline_exp=True),
    "m3": lambda: predictions("m3", SIZES),
    "m0": lambda: predictions("m0", SIZES),
    "learning": learning,
    "wide": wide,
    "interfaces": interfaces,
    "c-source": c_source.table,
    "waits": waits,
    "kernels": kernels.table,
    # In a process of its own, which must limit its threads before it loads NumPy.
    "host": lambda: meter.run(sys.executable, HERE / "host.py").splitlines(),
    "scale": scale.table,
    "family": family.table,
    # In processes of their own, so that only these tables need scikit-learn and the data sets of R.
    "classes": lambda: meter.run(sys.executable, HERE / "classes.py").splitlines(),
    **{name: functools.partial(learners, name) for name in ("drift", "from-nothing", "tuning")},
    "networks": lambda: meter.run(sys.executable, HERE / "networks.py").splitlines(),
    "accuracy": lambda: accuracy.table(Path(os.environ.get("KRIGLET_DATA", HERE.parent / "data"))),
}

if __name__ == "__main__":
    wanted = sys.argv[1:] or [*TABLES, "guard"]
    if unknown := set(wanted) - {*TABLES, "guard"}:
        sys.exit(f"there is no table {', '.join(unknown)}; choose from {', '.join(TABLES)} and guard")
    for name in wanted:
        print(f"Measuring {name}", flush=True)
        if name == "guard":
            guard.record()
            continue
        table = "\n".join([f"<!-- {name} -->", *TABLES[name](), "<!-- end -->"])
        PAGE.write_text(re.sub(f"<!-- {name} -->.*?<!-- end -->", lambda _: table, PAGE.read_text(), flags=re.S))
