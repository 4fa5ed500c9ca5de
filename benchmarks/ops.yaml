# Elementwise formulas as textbooks write them, with no tuning. The peers run the same text.
format: 1
package: bench_formulas
ops:
  swiglu:
    doc: A gated linear unit with a SiLU gate.
    inputs: [x, gate]
    formula: x * gate * sigmoid(gate)

  gelu_tanh:
    doc: The tanh approximation of GELU.
    inputs: [x]
    formula: 0.5 * x * (1 + tanh((2 / pi) ** 0.5 * (x + 0.044715 * x ** 3)))

  huber:
    doc: A loss that is quadratic near zero and linear beyond `delta`.
    inputs: [prediction, target]
    params: {delta: 1.0}
    domain: delta > 0
    formula: |
      error = abs(prediction - target)
      where(error <= delta, 0.5 * error ** 2, delta * (error - 0.5 * delta))

  focal_loss:
    doc: Binary cross entropy that discounts easy examples.
    inputs: [p, label]
    domain: 0 < p < 1 and 0 <= label <= 1
    formula: |
      -label * (1 - p) ** 2 * log(p) - (1 - label) * p ** 2 * log(1 - p)

  lennard_jones:
    doc: Potential energy of two neutral atoms at distance r.
    inputs: [r, epsilon]
    params: {sigma: 1.0}
    domain: r > 0 and sigma > 0
    formula: |
      s6 = (sigma / r) ** 6
      4 * epsilon * s6 * (s6 - 1)

  normal_log_density:
    doc: Logarithm of the normal density.
    inputs: [x, mu, sigma]
    domain: sigma > 0
    formula: |
      z = (x - mu) / sigma
      -0.5 * z ** 2 - log(sigma * (2 * pi) ** 0.5)

  haversine:
    doc: Distance along the Earth's surface in kilometres, from angles in radians.
    inputs: [lat1, lat2, dlon]
    domain: abs(lat1) < 1.5 and abs(lat2) < 1.5
    formula: |
      h = sin((lat2 - lat1) / 2) ** 2 + cos(lat1) * cos(lat2) * sin(dlon / 2) ** 2
      2 * 6371 * asin(sqrt(h))

  black_scholes:
    doc: Price of a European call option.
    inputs: [spot, strike, years]
    params: {rate: 0.03, volatility: 0.25}
    domain: spot > 0 and strike > 0 and years > 0 and volatility > 0
    formula: |
      spread = volatility * sqrt(years)
      d1 = (log(spot / strike) + (rate + volatility ** 2 / 2) * years) / spread
      n1 = 0.5 * (1 + erf(d1 / 2 ** 0.5))
      n2 = 0.5 * (1 + erf((d1 - spread) / 2 ** 0.5))
      spot * n1 - strike * exp(-rate * years) * n2
