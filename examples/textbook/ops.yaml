# Ops as textbooks write them. None states a gradient or an error bound, except that a kernel from
# a C library has no formula to derive its gradient from.
format: 1
package: textbook
doc: Ops from machine learning, science and finance.
constants:
  second_radiation: 1.438776877e-2 # h c / k, in metre kelvin
  first_radiation: 1.191042972e-16 # 2 h c^2, in watt square metres per steradian
ops:
  cross_entropy:
    doc: Negative log-probability of each row's label.
    group: Machine learning
    inputs:
      logits: One score for each class, along the last axis.
      labels: {dtypes: integer, doc: The right class of each row.}
    shape: (c),()->()
    domain: 0 <= labels < size(logits, -1)
    formula: |
      chosen = arange(size(logits, -1)) == labels[..., None]
      logsumexp(logits, axis=-1) - sum(where(chosen, logits, 0), axis=-1)

  nll_loss:
    doc: The same for log-probabilities, by indexing.
    group: Machine learning
    inputs:
      log_probabilities: One for each class, along the last axis.
      labels: {dtypes: integer}
    broadcast: none
    domain: 0 <= labels < size(log_probabilities, -1)
    formula: -take_along_axis(log_probabilities, labels[..., None], axis=-1)[..., 0]

  focal_loss:
    doc: Binary cross entropy that discounts the easy examples.
    group: Machine learning
    inputs: [logit, target]
    params: {alpha: 0.25, gamma: 2.0}
    domain: 0 <= target <= 1
    formula: |
      p = sigmoid(logit)
      entropy = -target * log_sigmoid(logit) - (1 - target) * log_sigmoid(-logit)
      miss = p * (1 - target) + (1 - p) * target
      (alpha * target + (1 - alpha) * (1 - target)) * miss ** gamma * entropy

  huber_loss:
    doc: Quadratic near zero, and linear beyond `delta`.
    group: Machine learning
    inputs: [prediction, target]
    params: {delta: 1.0}
    requires: delta > 0
    formula: |
      d = prediction - target
      0.5 * d ** 2 if abs(d) <= delta else delta * (abs(d) - 0.5 * delta)

  kl_divergence:
    doc: Relative entropy of two distributions along the last axis.
    group: Machine learning
    inputs: [p, q]
    domain: p > 0 and q > 0
    formula: sum(p * log(p / q), axis=-1)

  triplet_loss:
    doc: How much nearer a negative is than a positive, beyond a margin.
    group: Machine learning
    inputs: [anchor, positive, negative]
    params: {margin: 1.0}
    formula: |
      near = vector_norm(anchor - positive, axis=-1)
      far = vector_norm(anchor - negative, axis=-1)
      relu(near - far + margin)

  group_norm:
    doc: Channels normalised in groups, for an input of (batch, channels, length).
    group: Machine learning
    inputs: [x, weight, bias]
    params: {groups: 2, eps: 1e-5}
    shape: (n,c,l),(c),(c)->(n,c,l)
    requires: groups > 0
    formula: |
      grouped = reshape(x, (x.shape[0], groups, -1))
      centred = grouped - mean(grouped, axis=-1, keepdims=True)
      normal = centred / sqrt(var(grouped, axis=-1, keepdims=True) + eps)
      reshape(normal, x.shape) * weight[:, None] + bias[:, None]

  cosine_similarity:
    doc: Cosine of the angle between vectors.
    group: Machine learning
    inputs: [a, b]
    params: {axis: {type: axis, default: -1}, eps: 1e-8}
    formula: |
      lengths = maximum(vector_norm(a, axis=axis), eps) * maximum(vector_norm(b, axis=axis), eps)
      sum(a * b, axis=axis) / lengths

  rotary_embedding:
    doc: Turns each pair of features through an angle.
    group: Machine learning
    inputs: [x, angle]
    broadcast: none
    formula: |
      even, odd = x[..., 0::2], x[..., 1::2]
      turned = [even * cos(angle) - odd * sin(angle), even * sin(angle) + odd * cos(angle)]
      reshape(stack(turned, axis=-1), x.shape)
    examples:
      - {args: [[1.0, 0.0], [0.5]], out: [0.87758, 0.47943]}

  attention:
    doc: Scaled dot-product attention.
    group: Machine learning
    inputs: [query, key, value]
    shape: (m,d),(n,d),(n,e)->(m,e)
    formula: softmax(query @ matrix_transpose(key) / sqrt(size(query, -1))) @ value

  swiglu:
    doc: A gated unit.
    group: Machine learning
    inputs: [gate, x]
    formula: gate * sigmoid(gate) * x

  hard_swish:
    doc: A piecewise approximation of the swish activation.
    group: Machine learning
    inputs: [x]
    formula: x * clip(x + 3, 0, 6) / 6

  adam_step:
    doc: One step of the Adam optimiser.
    group: Machine learning
    inputs: [weight, gradient, m, v]
    params: {step: 1, rate: 1e-3, beta1: 0.9, beta2: 0.999, eps: 1e-8}
    outputs: [new_weight, new_m, new_v]
    requires: step >= 1 and 0 <= beta1 < 1 and 0 <= beta2 < 1
    domain: v >= 0
    formula: |
      m = beta1 * m + (1 - beta1) * gradient
      v = beta2 * v + (1 - beta2) * gradient ** 2
      m_hat, v_hat = m / (1 - beta1 ** step), v / (1 - beta2 ** step)
      weight - rate * m_hat / (sqrt(v_hat) + eps), m, v

  normal_logpdf:
    doc: Log-density of the normal distribution.
    group: Statistics
    inputs: [x, mu, sigma]
    domain: sigma > 0
    formula: -0.5 * ((x - mu) / sigma) ** 2 - log(sigma) - 0.5 * log(2 * pi)

  gamma_logpdf:
    doc: Log-density of the gamma distribution.
    group: Statistics
    inputs: [x, shape, rate]
    domain: x > 0 and shape > 0 and rate > 0
    formula: shape * log(rate) + (shape - 1) * log(x) - rate * x - lgamma(shape)

  beta_logpdf:
    doc: Log-density of the beta distribution.
    group: Statistics
    inputs: [x, a, b]
    domain: 0 < x < 1 and a > 0 and b > 0
    formula: xlogy(a - 1, x) + xlog1py(b - 1, -x) + lgamma(a + b) - lgamma(a) - lgamma(b)

  student_t_logpdf:
    doc: Log-density of Student's t distribution.
    group: Statistics
    inputs: [x, nu]
    domain: nu > 0
    formula: |
      norm = lgamma((nu + 1) / 2) - lgamma(nu / 2) - 0.5 * log(nu * pi)
      norm - (nu + 1) / 2 * log1p(x ** 2 / nu)

  poisson_logpmf:
    doc: Log-probability of a count.
    group: Statistics
    inputs: [k, rate]
    domain: k >= 0 and rate > 0
    formula: k * log(rate) - rate - lgamma(k + 1)

  dirichlet_logpdf:
    doc: Log-density of the Dirichlet distribution along the last axis.
    group: Statistics
    inputs: [x, alpha]
    broadcast: same_shape
    domain: x > 0 and alpha > 0
    formula: sum((alpha - 1) * log(x) - lgamma(alpha), axis=-1) + lgamma(sum(alpha, axis=-1))

  skewness:
    doc: Third standardised moment along an axis.
    group: Statistics
    inputs: [x]
    params: {axis: {type: axis, default: -1}}
    formula: |
      d = x - mean(x, axis=axis, keepdims=True)
      mean(d ** 3, axis=axis) / mean(d ** 2, axis=axis) ** 1.5

  planck:
    doc: Spectral radiance of a black body.
    group: Science
    inputs: [wavelength, temperature]
    dtypes: [float64]
    domain: wavelength > 0 and temperature > 0
    formula: first_radiation / wavelength ** 5 / expm1(second_radiation / (wavelength * temperature))

  haversine:
    doc: Angle between two points on a sphere.
    group: Science
    inputs: [lat1, lon1, lat2, lon2]
    formula: |
      h = sin((lat2 - lat1) / 2) ** 2 + cos(lat1) * cos(lat2) * sin((lon2 - lon1) / 2) ** 2
      2 * asin(sqrt(h))

  kepler:
    doc: Eccentric anomaly of an orbit, by Newton's method.
    group: Science
    inputs: [M, e]
    domain: 0 <= e < 0.8 and abs(M) < 7
    formula: |
      E = M + e * sin(M)
      for _ in range(6):
          E = E - (E - e * sin(E) - M) / (1 - e * cos(E))
      E

  trapezoid:
    doc: Area under samples along the last axis.
    group: Science
    inputs: [y, x]
    shape: (n),(n)->()
    formula: sum((x[..., 1:] - x[..., :-1]) * (y[..., 1:] + y[..., :-1]) / 2, axis=-1)

  bessel_j0:
    doc: Bessel function of the first kind and order 0, from the C library.
    group: Science
    inputs: [x]
    kernel: {c: j0(x), numpy: scipy.special.j0(x), imports: [scipy.special]}
    reference: mp.besselj(0, x)
    grad:
      x: -dout * bessel_j1(x)

  bessel_j1:
    doc: Bessel function of the first kind and order 1, from the C library.
    group: Science
    inputs: [x]
    kernel: {c: j1(x), numpy: scipy.special.j1(x), imports: [scipy.special]}
    reference: mp.besselj(1, x)
    grad:
      x: dout * (0.5 if x == 0 else bessel_j0(x) - out / x)

  normal_cdf:
    doc: Distribution function of the standard normal distribution.
    group: Finance
    inputs: [x]
    formula: 0.5 * erfc(-x / sqrt(2))

  black_scholes:
    doc: Price of a European option.
    group: Finance
    inputs: [S, K, T, r, σ]
    params:
      kind: {type: [call, put], default: call}
    domain: S > 0 and K > 0 and T > 0 and σ > 0
    formula: |
      d1 = (log(S / K) + (r + σ ** 2 / 2) * T) / (σ * sqrt(T))
      d2 = d1 - σ * sqrt(T)
      side = 1 if kind == "call" else -1
      side * (S * normal_cdf(side * d1) - K * exp(-r * T) * normal_cdf(side * d2))

  sharpe_ratio:
    doc: Yearly excess return for each unit of risk.
    group: Finance
    inputs: [returns]
    params: {periods: 252}
    requires: periods > 0
    formula: sqrt(periods) * mean(returns, axis=-1) / std(returns, axis=-1, correction=1)

  running_max:
    doc: The largest value so far.
    group: Finance
    inputs: [x]
    scan: {op: maximum}
    grad: none

  present_value:
    doc: Value today of the cash flows along the last axis, one for each period.
    group: Finance
    inputs: [flows, rate]
    shape: (n),()->()
    domain: rate > -1
    formula: |
      periods = astype(arange(size(flows, -1)), flows.dtype)
      sum(flows / (1 + rate[..., None]) ** periods, axis=-1)
