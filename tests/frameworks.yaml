# A user's ops, for the tests on PyTorch and JAX.
format: 1
package: layers
ops:
  snake:
    doc: A periodic activation.
    inputs: [x, alpha]
    domain: alpha > 0.1
    formula: x + sin(alpha * x) ** 2 / alpha
  scale_norm:
    doc: Rows scaled to a learnt length.
    inputs: [x, gain]
    params:
      axis: {type: axes, default: -1}
      eps: 1e-6
    formula: gain * x * rsqrt(mean(x * x, axis=axis, keepdims=True) + eps)
  polar:
    doc: Length and angle of a point.
    inputs: [x, y]
    outputs: [radius, angle]
    formula: hypot(x, y), atan2(y, x)
  quantise:
    doc: Rounds, and lets a clipped gradient straight through.
    inputs: [x]
    formula: round(x)
    surrogate: true
    grad:
      x: clip(dout, -1, 1)
  _union:
    doc: Chance of either of two independent events.
    inputs: [p, q]
    formula: p + q - p * q
  any_of:
    doc: Chance of any of some independent events.
    inputs: [x]
    domain: 0 <= x < 1
    reduce: {op: _union, identity: 0}
    grad:
      x: dout * (1 - out) / (1 - x)
  _latest:
    doc: The second value, unless it is missing.
    inputs: [earlier, later]
    formula: where(isnan(later), earlier, later)
  fill_forward:
    doc: Replaces each missing value by the last one that is there.
    inputs: [x]
    scan: {op: _latest, identity: nan}
    grad: none
  cube:
    doc: A kernel with no text for another library.
    inputs: [x]
    kernel: {c: x * x * x, numpy: x * x * x}
    reference: x ** 3
    grad:
      x: 3 * dout * x * x
  running_pairs:
    doc: Sums of neighbours round a ring, by NumPy alone.
    inputs: [x]
    shape: (n)->(n)
    kernel:
      numpy: x + np.roll(x, 1, -1)
    grad:
      x: dout + roll(dout, -1, axis=-1)
  tail_sums:
    doc: Sums from the end, as a view that runs backwards.
    inputs: [x]
    shape: (n)->(n)
    kernel:
      numpy: np.cumsum(x[..., ::-1], -1)[..., ::-1]
    grad: none
  ramp:
    doc: Weighs the last axis of three by position.
    inputs: [x]
    shape: (3)->(3)
    formula: x * arange(3, dtype=x.dtype)
  square_in_place:
    doc: Squares an array where it is.
    inputs: [x]
    effect: inplace
    shape: same(x)
    kernel:
      numpy: np.multiply(x, x, out=x)
      torch: x.mul_(x)
    grad:
      x: 2 * x * dout
  cube_in_place:
    doc: Cubes an array where it is, by NumPy alone.
    inputs: [x]
    effect: inplace
    shape: same(x)
    kernel:
      numpy: np.power(x, 3, out=x)
    grad:
      x: 3 * x * x * dout
  mirror_product:
    doc: Each element times the one opposite.
    inputs: [x]
    shape: (n)->(n)
    formula: x * x[..., ::-1]
