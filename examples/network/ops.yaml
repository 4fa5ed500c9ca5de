format: 1
package: layers
doc: The parts of a small network.
ops:
  snake:
    doc: A periodic activation with a frequency to learn.
    inputs: [x, frequency]
    domain: frequency != 0
    formula: x + sin(frequency * x) ** 2 / frequency

  scale_norm:
    doc: Each row scaled to a root mean square of `gain`.
    inputs: [x, gain]
    params: {eps: 1e-6}
    formula: gain * x * rsqrt(mean(x * x, axis=-1, keepdims=True) + eps)

  smoothed_cross_entropy:
    doc: Cross entropy of each row of logits with one-hot targets that are softened.
    inputs: [logits, targets]
    params: {smoothing: 0.05}
    requires: 0 <= smoothing <= 1
    formula: |
      soft = (1 - smoothing) * targets + smoothing / size(logits, -1)
      -sum(soft * log_softmax(logits), axis=-1)

  adam:
    doc: One step of the Adam optimiser.
    inputs: [weight, gradient, mean, square]
    params: {step: 1, rate: 1e-3, beta1: 0.9, beta2: 0.999, eps: 1e-8}
    outputs: [new_weight, new_mean, new_square]
    requires: step >= 1 and 0 <= beta1 < 1 and 0 <= beta2 < 1
    domain: square >= 0
    formula: |
      m = beta1 * mean + (1 - beta1) * gradient
      v = beta2 * square + (1 - beta2) * gradient ** 2
      weight - rate / (1 - beta1 ** step) * m / (sqrt(v / (1 - beta2 ** step)) + eps), m, v
