"""Trains a network with its own activation, norm, loss and optimiser to tell spirals apart."""

from pathlib import Path

import numpy as np

import opwright
import opwright_ops as ow

layers = opwright.load(Path(__file__).with_name("ops.yaml"))

CLASSES, WIDTH = 3, 32


def spirals(rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
    labels, radius = rng.integers(CLASSES, size=count), rng.uniform(0.15, 1, count)
    angle = 2 * np.pi * labels / CLASSES + 5 * radius + rng.normal(0, 0.15, count)
    return np.float32(radius * [np.cos(angle), np.sin(angle)]).T, labels


def predict(weights: list[ow.Tensor], points: np.ndarray) -> ow.Tensor:
    first, bias, frequency, gain, last = weights
    return layers.scale_norm(layers.snake(points @ first + bias, frequency), gain) @ last


def train(steps: int = 400) -> float:
    """Returns the accuracy on points that it was not trained on."""
    rng = np.random.default_rng(0)
    points, labels = spirals(rng, 600)
    targets = np.eye(CLASSES, dtype=np.float32)[labels]
    start = [
        rng.normal(0, 2, (2, WIDTH)),
        rng.normal(0, 1, WIDTH),
        np.ones(WIDTH),
        np.ones(WIDTH),
        rng.normal(0, 0.1, (WIDTH, CLASSES)),
    ]
    weights = [ow.asarray(np.float32(each), requires_grad=True) for each in start]
    moments = [(ow.zeros_like(each), ow.zeros_like(each)) for each in weights]
    for step in range(1, steps + 1):
        ow.mean(layers.smoothed_cross_entropy(predict(weights, points), targets)).backward()
        with ow.no_grad():
            for weight, state in zip(weights, moments, strict=True):
                layers.adam(weight, weight.grad, *state, step, rate=0.03, out=(weight, *state))
                weight.grad = None
    points, labels = spirals(rng, 600)
    return float(np.mean(ow.argmax(predict(weights, points), axis=-1).numpy() == labels))


if __name__ == "__main__":
    print(f"accuracy: {train():.1%}")
