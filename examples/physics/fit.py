"""Recovers the Lennard-Jones parameters of argon from noisy simulated energies."""

from pathlib import Path

import numpy as np

import opwright
import opwright_ops as ow

physics = opwright.load(Path(__file__).with_name("ops.yaml"))

EPSILON, SIGMA = 0.996, 3.405  # kJ/mol and ångström


def fit(steps: int = 3000) -> tuple[float, float]:
    r = np.linspace(3.3, 8.0, 400)
    error = np.full_like(r, 0.02)
    measured = physics.lennard_jones(r, EPSILON, SIGMA) + np.random.default_rng(0).normal(0, error)

    def misfit(epsilon: ow.Tensor, sigma: ow.Tensor) -> ow.Tensor:
        return ow.log(
            physics.chi_squared(physics.lennard_jones(r, epsilon, sigma), measured, error)
        )

    slopes = ow.grad(misfit, argnums=(0, 1))
    epsilon, sigma = 0.5, 3.0
    for _ in range(steps):
        by_epsilon, by_sigma = slopes(epsilon, sigma)
        epsilon -= 1e-3 * float(by_epsilon)
        sigma -= 1e-4 * float(by_sigma)
    return epsilon, sigma


if __name__ == "__main__":
    print("epsilon = {:.3f} kJ/mol, sigma = {:.3f} Å".format(*fit()))
