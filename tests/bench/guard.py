"""Fail if a main case takes more than 5% more instructions than instructions.json records."""

import json
import sys
from pathlib import Path

import cases
import device
import versus

RECORD = Path(__file__).resolve().with_name("instructions.json")
ALLOWED = 1.05


def counts() -> dict[str, int]:
    found = {}
    for chip in device.TARGETS:
        for kernel in cases.KERNELS:
            for op, cost in versus.measure(chip, cases.Case(kernel, 30, 3)).items():
                found[f"{chip} {kernel} {op} from C"] = int(cost["instructions"])
        for op, region in device.measure(chip, cases.Case("gibbs", 30, 3)).items():
            found[f"{chip} gibbs {op} from Rust"] = region.instructions
    return found


def record() -> None:
    RECORD.write_text(json.dumps(counts(), indent=2) + "\n")


if __name__ == "__main__":
    recorded = json.loads(RECORD.read_text())
    grown = [f"{name}: {recorded[name]} -> {now}" for name, now in counts().items() if now > ALLOWED * recorded[name]]
    if grown:
        sys.exit("\n".join(["Instruction counts grew. If that is meant, run `cargo figures guard`.", *grown]))
