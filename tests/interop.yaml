format: 1
package: interop
ops:
  spike:
    doc: A step, with a surrogate gradient.
    inputs: [x]
    dtypes: [float64]
    formula: 1.0 if x > 0 else 0.0
    grad: {x: dout / (1 + x * x)}
    surrogate: true
  polar:
    doc: The two coordinates of a point, moved by an optional offset.
    inputs:
      r: Distance.
      angle: Angle.
      offset: {optional: true}
    outputs: [across, up]
    dtypes: [float64]
    requires: r >= 0
    formula: |
      across = r * cos(angle)
      across if offset is None else across + offset, r * sin(angle)
  scaled_sum:
    doc: The sum over the root of the count, or 0 for fewer than three elements.
    inputs: [x]
    params: {axis: {type: axis, default: 0}}
    dtypes: [float32]
    formula: |
      count = size(x, axis)
      sum(x, axis=axis) * (1 / sqrt(count) if count > 2 else 0)
  share:
    doc: Each row's sum, over the count of all the elements.
    inputs: [x]
    dtypes: [float64]
    formula: sum(x, axis=-1) / size(x)
  spread:
    doc: The largest and the smallest of each row.
    inputs: [x]
    outputs: [high, low]
    dtypes: [float64]
    formula: max(x, axis=-1), min(x, axis=-1)
  entropy:
    doc: The entropy of each row.
    inputs: [p]
    dtypes: [float64]
    requires: p >= 0
    formula: -sum(xlogy(p, p), axis=-1)
  rotary:
    doc: Turns pairs of features by an angle that grows along the rows.
    inputs: [x]
    dtypes: [float64]
    formula: |
      rows, width = x.shape[-2:]
      angle = arange(rows)[:, None] * 100.0 ** (-arange(0, width, 2) / width)
      a, b = unstack(reshape(x, (*x.shape[:-1], width // 2, 2)), axis=-1)
      turned = [a * cos(angle) - b * sin(angle), a * sin(angle) + b * cos(angle)]
      reshape(stack(turned, axis=-1), x.shape)
  halves:
    doc: The two halves of each row.
    inputs: [x]
    outputs: [left, right]
    dtypes: [float64]
    formula: |
      middle = size(x, -1) // 2
      x[..., :middle], x[..., middle:]
  noise:
    doc: A draw for each element.
    inputs: [x]
    dtypes: [float64]
    effect: random
    formula: x + uniform(x.shape)
  newer:
    doc: The second value, unless it is 0. This is associative, and not commutative.
    inputs: [a, b]
    dtypes: [int64]
    formula: a if b == 0 else b
  newest:
    doc: The last value that is not 0.
    inputs: [x]
    dtypes: [int64]
    reduce: {op: newer, identity: 0}
  filled:
    doc: Each 0 replaced by the last value before it.
    inputs: [x]
    dtypes: [int64]
    scan: {op: newer, identity: 0}
  median:
    doc: The median of each row.
    inputs: [x]
    dtypes: [float64]
    shape: (n)->()
    kernel:
      numpy: np.median(x, axis=-1)
    grad: none
