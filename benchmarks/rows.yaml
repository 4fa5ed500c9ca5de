# Formulas along rows as textbooks write them, with no tuning. The peers run the same text.
format: 1
package: bench_rows
ops:
  weighted_rms_norm:
    doc: Each row over its root mean square, times a weight for each column.
    inputs: [x, weight]
    formula: x / sqrt(mean(x * x, axis=-1, keepdims=True) + 1e-6) * weight

  affine_layer_norm:
    doc: Each row standardised, then scaled and shifted for each column.
    inputs: [x, weight, bias]
    formula: |
      centred = x - mean(x, axis=-1, keepdims=True)
      variance = mean(centred * centred, axis=-1, keepdims=True)
      centred / sqrt(variance + 1e-5) * weight + bias

  cosine_similarity:
    doc: Cosine of the angle between two rows.
    inputs: [x, y]
    formula: sum(x * y, axis=-1) / sqrt(sum(x * x, axis=-1) * sum(y * y, axis=-1))

  cross_entropy:
    doc: Cross entropy of each row of logits against a row of weights.
    inputs: [logits, target]
    formula: |
      shifted = logits - max(logits, axis=-1, keepdims=True)
      log_p = shifted - log(sum(exp(shifted), axis=-1, keepdims=True))
      -sum(target * log_p, axis=-1)
