# Names that shadow Python's own, and prose that is markup in some language.
format: 1
package: awkward
version: "1.2"
doc: Ops with """awkward""" <b>names</b> and \prose\.
ops:
  float:
    doc: |
      Quotes " ''' """, a \n and C:\new, */ {{ 7 * 7 }} {% raw %}, a | b, <script>alert(1)</script>.

      # No heading, *no emphasis*, [no](link), &amp; $x$ ~~no~~ {ref}`role` and `a <b> | c`.
      - no list
      1. nor here
      % no comment
      ```
    group: <i>Odd</i> | group
    inputs: {x: "Ends with a quote\" <img src=x>"}
    params:
      limit: {type: float, default: .inf, doc: "a | b"}
      mode: {type: ["it's", "```", "<b>"], default: "it's"}
    formula: minimum(x, limit) if mode == "```" else x
    aliases: [int, tuple, str]
  overload:
    doc: Sum and product.
    inputs: [Any, self]
    outputs: [count, index]
    formula: Any + self, Any * self
  _hints:
    doc: Twice the input.
    inputs: [σ]
    params: {n: 2, exact: false}
    formula: n * σ
    aliases: [Sequence, Literal, index]
  lennard_jones:
    doc: Potential energy of two neutral atoms at distance r.
    inputs: [r, epsilon]
    params: {sigma: 1.0}
    domain: r > 0 and sigma > 0
    formula: |
      s6 = (sigma / r) ** 6
      4 * epsilon * s6 * (s6 - 1)
    examples:
      - {args: [2, 1], out: -0.0615}
  bessel:
    doc: A kernel from a library that has no stubs.
    inputs: [x]
    kernel: {numpy: scipy.special.j0(x), imports: [scipy.special]}
    reference: mp.besselj(0, x)
    grad: none
