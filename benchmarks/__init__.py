"""Benchmarks. `python -m benchmarks --help` lists them; docs/performance.md has the method."""

import os

# Figures are without the accelerator, unless a job switches it on: see `accel.Accelerated`.
os.environ["ANSWERSEAL_ACCEL"] = "0"
