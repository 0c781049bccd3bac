"""Score the exports that learn in their own ways: one that drifts, one that starts from nothing, and its tuning.

Each is the Rust export in `f32`, built for this machine and driven through a pipe.
"""

import argparse
import json
import subprocess
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

import sensors
from product import kriglet, write_table
from sensors import Array

ROOT = Path(__file__).resolve().parents[2]
DRIVER = """#![allow(unused)]
mod model;
fn main() -> kriglet::Result {
    let (mut state, mut watch) = (model::State::new(), kriglet::Watch::<f32>::new(4.0, 3));
    state.init()?;
    for line in std::io::stdin().lines().map(Result::unwrap) {
        let (verb, numbers) = line.split_once(' ').unwrap();
        let numbers: Vec<f32> = numbers.split(' ').map(|number| number.parse().unwrap()).collect();
        let (x, y) = (&numbers[..model::INPUTS].try_into().unwrap(), &numbers[model::INPUTS..]);
        println!("{:?}", match verb { %s _ => vec![] });
    }
    Ok(())
}"""


class Chip(Protocol):
    def __call__(self, verb: str, numbers: ArrayLike) -> Array: ...


@contextmanager
def exported(model: Path, options: str, verbs: str) -> Iterator[Chip]:
    """`verbs` are the arms of a match that each give a list of numbers."""
    folder = model.parent
    kriglet("export", model, "--lang", "rust", "-o", folder / "src", *options.split())
    (folder / "src/main.rs").write_text(DRIVER % verbs)
    core = f"kriglet = {{ path = '{ROOT / 'core'}', default-features = false }}"
    (folder / "Cargo.toml").write_text(f"[package]\nname = 'driver'\nedition = '2024'\n[dependencies]\n{core}")
    command = ["cargo", "run", "--quiet", "--release", "--target-dir", str(ROOT / "target/learners")]
    with subprocess.Popen(command, cwd=folder, text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as driver:

        def call(verb: str, numbers: ArrayLike) -> Array:
            assert driver.stdin and driver.stdout
            print(verb, *np.ravel(numbers), file=driver.stdin, flush=True)
            return np.array(json.loads(driver.stdout.readline()))

        yield call


def gyro(folder: Path, seed: int) -> list[float]:
    """Sixty days, in which one reading in a hundred is a glitch, and the bias jumps by 0.2 half way."""
    rng = np.random.default_rng(seed)
    life = sensors.gyro(rng, 60)
    knock = 0.2 * (np.arange(len(life["bias"])) >= 4400)
    glitches = (rng.random(len(knock)) < 0.01) * rng.choice([-1, 1], len(knock)) * rng.uniform(0.3, 1, len(knock))
    truth, rows = (
        life["truth"] + knock,
        np.column_stack([life["time_s"], life["temp_c"], life["bias"] + knock + glitches]),
    )
    model, table = folder / "model.json", write_table(folder / "first.csv", rows[:300, :2], rows[:300, 2])
    kriglet("fit", table, "-o", model, "--drift", "x0", "--range", "x1=-15:55")
    verbs = """"predict" => state.predict(x).map(|answer| vec![answer.mean, answer.latent_std])?,
        "observe" => state.observe_watched(&mut watch, x, y[0]).and(state.predict(x))
            .map(|answer| vec![answer.mean])?,"""
    errors, cold = [], []
    with exported(model, "--adapt", verbs) as chip:
        for step in range(300, len(rows)):
            if step % 720 == 576:
                mean, std = chip("predict", rows[step])
                cold.append([mean - truth[step], std])
            errors.append(chip("observe", rows[step])[0] - truth[step])
    later, first = np.array(cold)[1:, 0], abs(cold[0][0]) / cold[0][1]
    cycles = json.loads(kriglet("run", model, "--adapt", "--observe", table, "--json"))["reading"]["cycles"]
    return [np.mean(np.square(errors)) ** 0.5, np.mean(later**2) ** 0.5, abs(later).max(), first, cycles]


def drift(folder: Path) -> Iterator[str]:
    rows = np.array([gyro(folder, seed) for seed in range(100, 108)])
    yield "| over 8 gyros | median | worst |\n|---|--:|--:|"
    names = ["error, rms", "at cold starts after the first, rms", "the same, largest", "at the first, in `latent_std`"]
    for name, values in zip(names, rows.T):
        yield f"| {name} | {np.median(values):.2g} | {values.max():.2g} |"
    yield f"| cycles for a reading on an M4F | {np.median(rows[:, -1]):,.0f} | {rows[:, -1].max():,.0f} |"


def log_likelihood(x: Array, y: Array, learned: Array) -> float:
    mean, amplitude, noise, *lengths = learned
    r = np.sqrt(5 * (((x[:, None] - x) / lengths) ** 2).sum(2))
    covariance = amplitude**2 * (1 + r + r * r / 3) * np.exp(-r) + noise**2 * np.eye(len(y))
    misfit = (y - mean) @ np.linalg.solve(covariance, y - mean)
    return float(-0.5 * (misfit + np.linalg.slogdet(2 * np.pi * covariance)[1]))


def from_nothing(folder: Path) -> Iterator[str]:
    yield "| inputs | nats behind the host, median | nine in ten | worst | steps, median | M4F cycles a step |"
    yield "|---|--:|--:|--:|--:|--:|"
    verbs = """"clear" => state.init().map(|()| vec![])?,
        "observe" => state.observe(x, y[0]).map(|()| vec![])?,
        "refine" => {
            state.set_lengthscale(0, *x)?;
            let mut steps = 1.0;
            while state.refine()? { steps += 1.0 }
            let own = state.learned(0)?;
            [&[steps, own.mean, own.amplitude, own.noise][..], &own.lengthscale].concat()
        }"""
    for inputs in (1, 2, 3):
        rng, rows = np.random.default_rng(inputs + 100), []
        ranges = [f"--range=x{axis}=0:1" for axis in range(inputs)]
        kriglet("fit", "-o", folder / "model.json", *ranges, "--y", "y", "--kernel", "matern52")
        with exported(folder / "model.json", "--window 32", verbs) as chip:
            for _ in range(10):
                x, pace = rng.uniform(size=(32, inputs)), rng.normal(size=(4, inputs)) * 7 / inputs
                y = 50 * np.sin(x @ pace.T + rng.uniform(0, 6, 4)).sum(1) + rng.normal(300, rng.uniform(3, 15), 32)
                table, host = write_table(folder / "data.csv", x, y), folder / "host.json"
                fitted = json.loads(kriglet("fit", table, "-o", host, "--kernel", "matern52", "--json"))
                lengths = np.array(fitted["kernel"].split("=")[1].strip("[])").split(","), float)
                for wrong in (0.1, 10):
                    chip("clear", x[0])
                    for reading in np.column_stack([x, y]):
                        chip("observe", reading)
                    steps, *learned = chip("refine", wrong * lengths)
                    rows.append([fitted["log_marginal_likelihood"] - log_likelihood(x, y, np.array(learned)), steps])
        behind, steps = np.array(rows).T
        nats = " | ".join(f"{np.quantile(behind, share):.2f}" for share in (0.5, 0.9, 1))
        step = json.loads(kriglet("run", folder / "model.json", "--window", 32, "--json"))["refining"]
        yield f"| {inputs} | {nats} | {np.median(steps):.0f} | {step['cycles']:,} |"


BOX = [(-1.2, 0.8), (-1.8, 0.2), (-1.5, 0.7)]
START, LIMIT, TRIALS = [-0.6, -1.4, -0.8], 10.0, 30


def step_response(plant: Array, log_gains: ArrayLike) -> Array:
    """The integral of the error, and the overshoot in percent, of a lag, a resonance and a delay under PID control."""
    (gain, lag, pace, damping, delay), (kp, ki, kd), dt = plant.tolist(), (10 ** np.array(log_gains)).tolist(), 0.04
    queue, first, y, speed, integral, smoothed, cost, top = (
        [0.0] * int(1 + delay / dt),
        0.0,
        0.0,
        0.0,
        0.0,
        0.0,
        0.0,
        0.0,
    )
    for _ in range(1500):
        integral, slope = integral + (1 - y) * dt, (y - smoothed) / 0.2
        queue.append(min(max(kp * (1 - y) + ki * integral - kd * slope, -10), 10))
        first += dt * (gain * queue.pop(0) - first) / lag
        speed += dt * pace * (pace * (first - y) - 2 * damping * speed)
        y, smoothed, cost, top = y + dt * speed, smoothed + dt * slope, cost + abs(1 - y) * dt, max(top, y - 1)
    return np.array([cost, 100 * top])


def measured(plant: Array, log_gains: ArrayLike, rng: Generator) -> Array:
    cost, overshoot = step_response(plant, log_gains)
    return np.array([np.log(cost) + rng.normal(0, 0.01), overshoot + rng.normal(0, 0.2)])


def desktop(plant: Array, rng: Generator) -> tuple[list[list[float]], list[float]]:
    """scikit-optimize, which takes the limit as a penalty. Gives its trials, and the best within the limit."""
    from skopt import gp_minimize

    trials: list[tuple[list[float], Array]] = []

    def penalised(x: list[float]) -> float:
        trials.append((x, y := measured(plant, x, rng)))
        return float(y[0] + np.log1p(max(y[1] - LIMIT, 0) / 5))

    with warnings.catch_warnings(action="ignore"):
        gp_minimize(penalised, BOX, x0=START, n_calls=TRIALS, random_state=rng.integers(1 << 30))
    return [x for x, _ in trials], min((y[0], x) for x, y in trials if y[1] <= LIMIT)[1]


def tuning(folder: Path) -> Iterator[str]:
    ranges = [f"--range=x{axis}={low}:{high}" for axis, (low, high) in enumerate(BOX)]
    kriglet("fit", "-o", folder / "model.json", *ranges, "--y", "cost,overshoot")
    limits = f"[[f32::NEG_INFINITY, f32::INFINITY], [f32::NEG_INFINITY, {LIMIT}]]"
    aim = f"&kriglet::Tuning {{ goal: kriglet::Goal::Lowest, limits: {limits}, start: *x }}"
    verbs = f""""clear" => state.init().map(|()| vec![])?,
        "ask" => state.ask({aim})?.to_vec(),
        "tell" => state.tell(x, y.try_into().unwrap()).map(|()| vec![])?,
        "best" => state.best({aim})?.unwrap().x.to_vec(),"""
    rows = []
    with exported(folder / "model.json", f"--window {TRIALS}", verbs) as chip:
        for rng in map(np.random.default_rng, range(100, 120)):
            plant, trials = rng.uniform([0.7, 2, 1, 0.5, 0.2], [1.4, 6, 2.5, 1.2, 1.2]), []
            chip("clear", START)
            for _ in range(TRIALS):
                trials.append(chip("ask", START).tolist())
                chip("tell", [*trials[-1], *measured(plant, trials[-1], rng)])
            both = [(trials, chip("best", START).tolist()), desktop(plant, rng)]
            broken = [np.mean([step_response(plant, x)[1] > LIMIT for x in tried]) for tried, _ in both]
            rows.append(
                [*broken, *(step_response(plant, best)[0] / step_response(plant, START)[0] for _, best in both)]
            )
    means, ratios = np.mean(rows, 0), np.array(rows)[:, 2] / np.array(rows)[:, 3]
    yield "| over 20 plants | Kriglet | scikit-optimize |\n|---|--:|--:|"
    yield f"| trials that break the limit | {means[0]:.1%} | {means[1]:.1%} |"
    yield f"| the best cost, as a share of the start's | {means[2]:.3f} | {means[3]:.3f} |"
    yield f"| plants on which it is the lower | {np.sum(ratios < 1)} | {np.sum(ratios > 1)} |"


TABLES = {"drift": drift, "from-nothing": from_nothing, "tuning": tuning}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=TABLES)
    with tempfile.TemporaryDirectory() as scratch:
        print("\n".join(TABLES[parser.parse_args().table](Path(scratch))))
