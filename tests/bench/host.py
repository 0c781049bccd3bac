"""Time an ARD Matérn-5/2 on one thread: Kriglet beside gprx, GPy and scikit-learn.

Each library gets the same standardised table, a mean of zero, and its own default optimiser from one start.
"""

import os

os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"), "1"))

import argparse
import json
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import GPy
import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

import meter
from cases import Array
from product import readings, write_table

ROOT = Path(__file__).resolve().parents[2]
Timings = dict[str, float]


def least(work: Callable[[], Any]) -> tuple[float, Any]:
    """As timing.rs does it."""
    began, times = time.perf_counter(), list[float]()
    while True:
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
        if min(times) > 3 or (len(times) >= 2 and time.perf_counter() - began > 1):
            return min(times), result


def sklearn(x: Array, y: Array) -> Timings:
    kernel = kernels.ConstantKernel() * kernels.Matern(np.ones(x.shape[1]), nu=2.5) + kernels.WhiteKernel(0.1)
    fit, model = least(lambda: GaussianProcessRegressor(kernel).fit(x, y))
    gradient, _ = least(lambda: model.log_marginal_likelihood(model.kernel_.theta, eval_gradient=True))
    predict, _ = least(lambda: model.predict(x, return_std=True))
    return {"gradient": gradient, "fit": fit, "predict": predict, "likelihood": model.log_marginal_likelihood_value_}


def gpy(x: Array, y: Array) -> Timings:
    def fitted() -> Any:
        model = GPy.models.GPRegression(x, y[:, None], GPy.kern.Matern52(x.shape[1], ARD=True), noise_var=0.1)
        model.optimize()
        return model

    fit, model = least(fitted)
    likelihood, (predict, _) = float(model.log_likelihood()), least(lambda: model.predict(x.copy()))
    gradient, _ = least(lambda: model._objective_grads(model.optimizer_array + 1e-6))
    return {"gradient": gradient, "fit": fit, "predict": predict, "likelihood": likelihood}


def cargo(verb: str, manifest: str, *arguments: str | Path) -> Timings:
    printed = meter.run("cargo", verb, "--quiet", "--manifest-path", ROOT / manifest, *arguments)
    return dict(json.loads(printed))


def kriglet(*arguments: str | Path) -> Timings:
    return cargo("bench", "host/Cargo.toml", "--bench", "speed", "--", *arguments)


def compare(rows: int, inputs: int, table: Path, with_peers: bool) -> Iterator[str]:
    x, y = readings(rows, inputs)
    x, y = (x - x.mean(0)) / x.std(0), (y - y.mean()) / y.std()
    timings = {"kriglet": kriglet(write_table(table, x, y))}
    if with_peers:
        timings |= {"gprx": cargo("run", "tests/bench/gprx/Cargo.toml", "--release", table)}
        timings |= {"GPy": gpy(x, y), "scikit-learn": sklearn(x, y)}
    for task in ("gradient", "fit", "predict"):
        ours, *peers = (timing[task] for timing in timings.values())
        cells = " | ".join(f"{1e3 * own:,.0f}" if own >= 1 else f"{1e3 * own:.4g}" for own in (ours, *peers))
        yield f"| {task} | {rows} × {inputs} | {cells} | {min(peers, default=ours) / ours:.1f}× |"
    likelihoods = {name: round(timing["likelihood"], 2) for name, timing in timings.items()}
    print("log likelihoods:", likelihoods, file=sys.stderr)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", default=["128x1", "256x4", "1000x8", "2000x8"], metavar="NxD")
    parser.add_argument("--alone", action="store_true", help="leave the peers out")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "data.csv")
        print("| task | n × d | Kriglet | gprx | GPy | scikit-learn | lead over the fastest |")
        print("|---|---|--:|--:|--:|--:|--:|")
        for size in arguments.sizes:
            count, columns = map(int, size.split("x"))
            print(*compare(count, columns, path, not arguments.alone), sep="\n", flush=True)
        write_table(path, *readings(500, 4))
        deep, plain = (1e3 * kriglet(path, kernel)["gradient"] for kernel in ("warped(rbf, net([28], 2))", "rbf"))
        print(f"\nAt n = 500, the gradient of a deep kernel with 200 weights takes {deep:.1f} ms, and that of `rbf`",
              f"{plain:.1f} ms.")
