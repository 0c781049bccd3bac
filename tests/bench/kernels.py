"""Print the cost of a prediction with every kernel, field and warp, as `kriglet run` measures it."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

from product import kriglet, readings, write_table

POINTS = 32
KERNELS = [
    *"rbf matern12 matern32 matern52 rational_quadratic periodic linear polynomial(3) fbm mlp neural_net".split(),
    *(f"{net}(2, {activation})" for net in ("deep_net", "neural_tangent") for activation in ("relu", "erf")),
    "gibbs(log_linear)",
    "gibbs(log_linear, matern52)",
    "gibbs([log_linear, log_linear])",
    "locally_stationary(matern52, exponentials)",
    "locally_stationary(rbf, gaussian)",
    "on(rbf, [0])",
    "multi_fidelity(rbf, rbf, along=1)",
    *(f"scaled(rbf, {field})" for field in "quadratic cone log_linear steps knots latent_gp(8) net([8])".split()),
    *(f"warped(rbf, {warp})" for warp in "rescale log box_cox kumaraswamy beta_cdf probit sinusoidal".split()),
    "warped(rbf, net([8], 2))",
    "warped(rbf, latent_gp(8))",
]


def table() -> Iterator[str]:
    yield "| kernel | M4F mean | M4F with variance | M4F code, bytes | M0 mean | M0 with variance | M0 code, bytes |"
    yield "|---|--:|--:|--:|--:|--:|--:|"
    with tempfile.TemporaryDirectory() as scratch:
        data, model = Path(scratch, "data.csv"), Path(scratch, "model.json")
        for kernel in KERNELS:
            x, y = readings(POINTS, 2)
            x[:, 1] = x[:, 1].round() if kernel.startswith("multi_fidelity") else x[:, 1]
            kriglet("fit", write_table(data, x, y), "-o", model, "--kernel", kernel, "--noise", 0.5)
            cases = [("--form=sum", "--chip", chip, *mode) for chip in ("m4f", "m0") for mode in (["--mean-only"], [])]
            runs = [json.loads(kriglet("run", model, "--json", *case)) for case in cases]
            cells = [run["cycles"] for run in runs]
            for place, run in [(2, runs[1]), (5, runs[3])]:
                cells.insert(place, run["flash_bytes"] - run["constant_bytes"])
            wide = "" if all(run["float"] == "f32" for run in runs) else " (f64)"
            yield f"| `{kernel}`{wide} | {' | '.join(f'{cell:,}' for cell in cells)} |"


if __name__ == "__main__":
    print(*table(), sep="\n")
