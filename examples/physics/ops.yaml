format: 1
package: physics
doc: Pair potentials, and a loss to fit them with.
ops:
  lennard_jones:
    doc: Potential energy of two neutral atoms at distance r.
    inputs: [r, epsilon, sigma]
    domain: r > 0 and sigma > 0
    formula: |
      s6 = (sigma / r) ** 6
      4 * epsilon * s6 * (s6 - 1)
    examples:
      - {args: [1.122462, 2.0, 1.0], out: -2.00000}

  morse:
    doc: Potential energy of a chemical bond of length r.
    inputs:
      r: The length of the bond.
      depth: The energy that breaks it.
      stiffness: How fast the energy rises around the bond's rest length.
      rest: That length.
    formula: depth * (expm1(-stiffness * (r - rest)) ** 2 - 1)

  chi_squared:
    doc: Mean squared misfit of a model, in units of each measurement's error.
    inputs: [model, measured, error]
    domain: error > 0
    formula: mean(((model - measured) / error) ** 2)
