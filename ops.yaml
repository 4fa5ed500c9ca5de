# The standard catalogue: the only place where a standard op is defined.
#
# Formulas are inlined into one branch-free loop, which pays for both sides of every `where`. So
# they select the arguments of a division or a transcendental call, and make that call once.
format: 1
package: opwright_ops
doc: The standard ops of Opwright, which follow the Python Array API standard.

constants:
  LN2: 0.6931471805599453
  LOG2_E: 1.4426950408889634
  LOG10_E: 0.4342944819032518
  SQRT_HALF: 0.7071067811865476
  TWO_OVER_SQRT_PI: 1.1283791670955126
  EXP_MINUS_64: 1.603810890548638e-28

ops:
  # Arithmetic

  add:
    doc: Sum of two arrays. Integers wrap around, and for booleans it is the logical or.
    group: Arithmetic
    inputs: &operands
      x1: First operand.
      x2: Second operand.
    dtypes: all
    kernel:
      c: {all: x1 + x2, bool: x1 | x2}
      numpy: np.add(x1, x2)
    reference: x1 + x2
    grad:
      x1: dout
      x2: dout
    ulp: {bool: 0, integer: 0, floating: 0.5, complex: 1}
    examples:
      - {args: [[1, 2, 3], [10, 20, 30]], out: [11, 22, 33]}
      - {args: [[0.5, 1.5], 2.0], out: [2.5, 3.5]}
    laws:
      - add(x1, x2) == add(x2, x1)
    operator: __add__

  subtract:
    doc: Difference of two arrays. Integers wrap around.
    group: Arithmetic
    inputs:
      x1: Values to subtract from.
      x2: Values to subtract.
    dtypes: numeric
    kernel:
      c: x1 - x2
      numpy: np.subtract(x1, x2)
    reference: x1 - x2
    grad:
      x1: dout
      x2: -dout
    ulp: {integer: 0, floating: 0.5, complex: 1}
    examples:
      - {args: [[5, 3], [1, 4]], out: [4, -1]}
    laws:
      - subtract(x1, x2) == add(x1, negative(x2))
    operator: __sub__

  multiply:
    doc: Product of two arrays. Integers wrap around, and for booleans it is the logical and.
    group: Arithmetic
    inputs: *operands
    dtypes: all
    kernel:
      c:
        all: x1 * x2
        # A term may overflow where its sum does not, but never by more than a factor of 2.
        complex: |
          __auto_type a = creal(x1);
          __typeof__(a) b = cimag(x1), c = creal(x2), d = cimag(x2);
          __typeof__(a) re = a * c - b * d, half_re = a / 2 * c - b / 2 * d;
          __typeof__(a) im = a * d + b * c, half_im = a / 2 * d + b / 2 * c;
          return ow_complex(isinf(re) & isfinite(half_re) ? 2 * half_re : re,
                            isinf(im) & isfinite(half_im) ? 2 * half_im : im);
      numpy:
        all: np.multiply(x1, x2)
        complex: |
          z, half = np.array(x1 * x2), x1 / 2 * x2
          for part, halved in ((z.real, half.real), (z.imag, half.imag)):
              np.copyto(part, 2 * halved, where=np.isinf(part) & np.isfinite(halved))
          return z
    reference: x1 * x2
    grad:
      x1: dout * x2
      x2: dout * x1
    ulp: {bool: 0, integer: 0, floating: 0.5, complex: 4}
    examples:
      - {args: [[1, 2, 3], [4, 5, 6]], out: [4, 10, 18]}
      - {args: [1+2j, 3-1j], out: 5+5j}
    laws:
      - multiply(x1, x2) == multiply(x2, x1)
    operator: __mul__

  _multiply_add:
    doc: A step of `polyval`, `x1 * x2 + x3`, rounded once where the processor can do that.
    inputs:
      x1: First factor.
      x2: Second factor.
      x3: Term to add.
    dtypes: numeric
    kernel:
      c: {numeric: x1 * x2 + x3, floating: 'ow_muladd(x1, x2, x3)'}
      numpy: x1 * x2 + x3
      torch: x1 * x2 + x3
      jax: x1 * x2 + x3
    reference: x1 * x2 + x3
    grad:
      x1: dout * x2
      x2: dout * x1
      x3: dout

  divide:
    doc: Quotient of two arrays. Integers are divided as float64.
    group: Arithmetic
    inputs: &division
      x1: Dividend.
      x2: Divisor.
    dtypes: &inexact [floating, complex]
    kernel:
      c:
        floating: x1 / x2
        # Smith's method, on operands scaled away from both ends of the range.
        complex: |
          __auto_type a = creal(x1);
          __typeof__(a) b = cimag(x1), c = creal(x2), d = cimag(x2);
          __typeof__(a) m = fabs(a) + fabs(b), n = fabs(c) + fabs(d);
          __typeof__(a) s = m > 0x1p100f ? 0.25f : m < 0x1p-100f ? 0x1p60f : 1;
          __typeof__(a) t = n > 0x1p100f ? 0.25f : n < 0x1p-100f ? 0x1p60f : 1;
          int turn = fabs(c) < fabs(d);
          __typeof__(a) p = (turn ? b : a) * s, q = (turn ? -a : b) * s;
          __typeof__(a) major = (turn ? d : c) * t, minor = (turn ? -c : d) * t;
          __typeof__(a) ratio = minor / (major == 0 ? 1 : major), size = major + minor * ratio;
          return ow_complex((p + q * ratio) / size * (t / s), (q - p * ratio) / size * (t / s));
      numpy:
        floating: np.divide(x1, x2)
        complex: |
          a, b, c, d = (part.astype(np.float64) for part in (x1.real, x1.imag, x2.real, x2.imag))
          s, t = (
              np.where(m > 2.0**100, 0.25, np.where(m < 2.0**-100, 2.0**60, 1))
              for m in (abs(a) + abs(b), abs(c) + abs(d))
          )
          turn = abs(c) < abs(d)
          p, q = np.where(turn, b, a) * s, np.where(turn, -a, b) * s
          major, minor = np.where(turn, d, c) * t, np.where(turn, -c, d) * t
          ratio = minor / np.where(major == 0, 1, major)
          size = major + minor * ratio
          z = np.array((p + q * ratio) / size * (t / s), np.complex128)
          z.imag = (q - p * ratio) / size * (t / s)
          return z
    reference: x1 / x2
    grad:
      x1: dout / x2
      # A subnormal quotient has lost digits, which dividing by a small x2 would bring back into view.
      x2: |
        small = 1e-16 < abs(x2) < 1
        -dout * (where(small, x1, out) / where(small, x2 * x2, x2))
    ulp:
      floating: {value: 0.5, grad: 16}
      complex: 4
    examples:
      - {args: [[1, 3, -1], [2, 4, 0]], out: [0.5, 0.75, -.inf]}
    aliases: [truediv, true_divide]
    operator: __truediv__

  floor_divide:
    doc: |
      Exact quotient rounded toward minus infinity.

      An integer divided by zero gives 0. With an infinite operand the result is that of `divide`,
      as the Array API standard asks; NumPy and Python give NaN or -1 there. A floating quotient is
      inexact only where the dtype is too coarse to tell neighbouring integers apart.
    group: Arithmetic
    inputs: *division
    dtypes: &real [integer, floating]
    kernel:
      # Integer division does not vectorise. A float quotient has the right floor if the float
      # holds the operands exactly.
      c:
        int8: &floor_divide_in_float |
          int32_t q = floor((float)x1 / (float)(x2 == 0 ? 1 : x2));
          return x2 == 0 ? 0 : q;
        uint8: *floor_divide_in_float
        int16: *floor_divide_in_float
        uint16: *floor_divide_in_float
        int32: |
          T q = floor((double)x1 / (double)((x2 == 0) | (x2 == -1) ? 1 : x2));
          return (x2 == 0) | (x2 == -1) ? x1 * x2 : q;
        uint32: |
          T q = (double)x1 / (double)(x2 == 0 ? 1 : x2);
          return x2 == 0 ? 0 : q;
        int64: |
          T d = (x2 == 0) | (x2 == -1) ? 1 : x2;
          T q = x1 / d - ((x1 % d != 0) & ((x1 ^ d) < 0));
          return (x2 == 0) | (x2 == -1) ? x1 * x2 : q;
        uint64: 'x2 == 0 ? 0 : x1 / x2'
        # The quotient may have been rounded up to an integer; the sign of the rest tells.
        floating: |
          T q = floor(x1 / x2), rest = fma(-q, x2, x1);
          return rest * copysign((T)1, x2) < 0 ? q - 1 : q;
      numpy:
        integer: np.floor_divide(x1, x2)
        floating: |
          q = np.divide(x1, x2, dtype=np.float64)
          plain = np.isinf(x2) | (abs(q) >= 2.0**51)
          return np.where(plain, np.floor(q), np.floor_divide(x1, x2, dtype=np.float64))
      torch:
        integer: torch.where(x2 == 0, 0, x1 // torch.where(x2 == 0, 1, x2))
        floating: torch.where(x1.isinf() | x2.isinf(), (x1 / x2).floor(), x1 // x2)
      jax:
        integer: jnp.where(x2 == 0, 0, x1 // x2)
        floating: jnp.where(jnp.isinf(x1) | jnp.isinf(x2) | (x2 == 0), jnp.floor(x1 / x2), x1 // x2)
    reference:
      integer: x1 // x2
      floating: x1 / x2 if isinf(x1) or isinf(x2) else x1 // x2
    grad: zero
    ulp: {integer: 0, floating: 2}
    examples:
      - {args: [[7, -7, 7], [2, 2, 0]], out: [3, -4, 0]}
      - {args: [1.0, 0.1], out: 9.0}
    operator: __floordiv__

  remainder:
    doc: |
      What is left after `floor_divide`, with the sign of the divisor.

      This is Python's `%`; `fmod` has the sign of the dividend. An integer divisor of zero gives 0.
    group: Arithmetic
    inputs: *division
    dtypes: *real
    kernel:
      c:
        int8: &remainder_in_float |
          int32_t q = floor((float)x1 / (float)(x2 == 0 ? 1 : x2));
          return x2 == 0 ? 0 : x1 - q * x2;
        uint8: *remainder_in_float
        int16: *remainder_in_float
        uint16: *remainder_in_float
        int32: |
          T d = (x2 == 0) | (x2 == -1) ? 1 : x2;
          return x1 - (T)floor((double)x1 / (double)d) * d;
        uint32: &unsigned_remainder_in_double |
          T d = x2 == 0 ? 1 : x2;
          return x1 - (T)((double)x1 / (double)d) * d;
        int64: |
          T r = x1 % ((x2 == 0) | (x2 == -1) ? 1 : x2);
          return (r != 0) & ((r ^ x2) < 0) ? r + x2 : r;
        uint64: &unsigned_remainder 'x1 % (x2 == 0 ? 1 : x2)'
        floating: |
          T r = fmod(x1, x2);
          return copysign(r * copysign((T)1, x2) < 0 ? r + x2 : r, x2);
      numpy: np.remainder(x1, x2)
      torch:
        integer: x1 % torch.where(x2 == 0, 1, x2)
        floating: torch.copysign(x1 % x2, x2)
      jax:
        integer: x1 % x2
        floating: jnp.copysign(x1 % x2, x2)
    reference: x1 % x2
    grad:
      x1: dout
      x2: -dout * (x1 // x2)
    ulp:
      integer: 0
      floating: {value: 0.5, grad: 16}
    examples:
      - {args: [[7, -7, 7], [3, 3, -3]], out: [1, 2, -2]}
    aliases: [mod, floor_mod]
    operator: __mod__

  fmod:
    doc: |
      What is left after a division that rounds toward zero, with the sign of the dividend.

      This is C's `%`; `remainder` has the sign of the divisor. An integer divisor of zero gives 0.
    group: Arithmetic
    inputs: *division
    dtypes: *real
    kernel:
      c:
        integer: |
          int32_t d = x2 == 0 ? 1 : x2;
          return x1 - (int32_t)((float)x1 / (float)d) * d;
        int32: |
          T d = (x2 == 0) | (x2 == -1) ? 1 : x2;
          return x1 - (T)((double)x1 / (double)d) * d;
        uint32: *unsigned_remainder_in_double
        int64: 'x1 % ((x2 == 0) | (x2 == -1) ? 1 : x2)'
        uint64: *unsigned_remainder
        floating: fmod(x1, x2)
      numpy: np.fmod(x1, x2)
      torch:
        integer: torch.fmod(x1, torch.where(x2 == 0, 1, x2))
        floating: torch.fmod(x1, x2)
    reference:
      integer: |
        r = x1 % x2
        r - x2 if r != 0 and (x1 < 0) != (x2 < 0) else r
      floating: copysign(abs(x1) % abs(x2), x1)
    grad:
      x1: dout
      x2: where((x1 < 0) == (x2 < 0), -dout, dout) * (abs(x1) // abs(x2))
    ulp: {value: 0, grad: 16}
    examples:
      - {args: [[7, -7, 7], [3, 3, -3]], out: [1, -1, 1]}

  negative:
    doc: Each element with its sign reversed. Integers wrap around.
    group: Arithmetic
    inputs: &values
      x: Input values.
    dtypes: numeric
    kernel:
      c: -x
      numpy: np.negative(x)
    reference: -x
    grad:
      x: -dout
    ulp: 0
    examples:
      - {args: [[1, -2]], out: [-1, 2]}
    laws:
      - negative(negative(x)) == x
    operator: __neg__

  positive:
    doc: A copy of each element, as the unary plus gives.
    group: Arithmetic
    inputs: *values
    dtypes: numeric
    kernel:
      c: x
      numpy: np.positive(x)
    reference: +x
    grad:
      x: dout
    ulp: 0
    examples:
      - {args: [[1, -2]], out: [1, -2]}
    operator: __pos__

  abs:
    doc: |
      Absolute value, or the modulus of a complex number.

      The most negative integer of a dtype wraps around to itself. The gradient at 0 is 0.
    group: Arithmetic
    inputs: *values
    dtypes: all
    result: real
    kernel:
      c:
        all: x
        signed: 'x < 0 ? -x : x'
        floating: fabs(x)
        complex: hypot(creal(x), cimag(x))
      numpy:
        all: np.abs(x)
        complex: np.hypot(x.real, x.imag)
      torch: {all: torch.abs(x), bool: x, unsigned: x}
    reference:
      all: x
      signed: -x if x < 0 else x
      floating: 0 - x if x <= 0 else x
      complex: hypot(mp.re(x), mp.im(x))
    grad:
      x: dout * sign(x)
    ulp: {all: 0, complex: 4}
    examples:
      - {args: [[-1.5, 0.0, 2.0]], out: [1.5, 0.0, 2.0]}
      - {args: [3+4j], out: 5.0}
    operator: __abs__

  sign:
    doc: The sign as -1, 0 or 1, or a complex number scaled to modulus 1. NaN stays NaN.
    group: Arithmetic
    inputs: *values
    dtypes: numeric
    kernel:
      c:
        signed: (x > 0) - (x < 0)
        unsigned: x != 0
        floating: 'fabs(x) > 0 ? copysign((T)1, x) : fabs(x)'
        complex: |
          __auto_type a = creal(x);
          __typeof__(a) b = cimag(x), one = 1, larger = fabs(a) > fabs(b) ? fabs(a) : fabs(b);
          __typeof__(a) p = isinf(a) ? copysign(one, a) : a / larger;
          __typeof__(a) q = isinf(b) ? copysign(one, b) : b / larger;
          __typeof__(a) size = sqrt(p * p + q * q);
          int zero = (a == 0) & (b == 0);
          return ow_complex(zero ? 0 : p / size, zero ? 0 : q / size);
      numpy:
        numeric: np.sign(x)
        complex: |
          larger = np.maximum(abs(x.real), abs(x.imag))
          p, q = (np.where(np.isinf(v), np.sign(v), v / larger) for v in (x.real, x.imag))
          size = np.hypot(p, q)
          z = np.array(p / size, x.dtype)
          z.imag = q / size
          return np.where(x == 0, 0, z)
      torch: torch.where(torch.isnan(x), x, torch.sgn(x))
    reference:
      unsigned: 1 if x > 0 else x
      numeric: 1 if x > 0 else -1 if x < 0 else abs(x)
      complex: 0 if x == 0 else x / abs(x)
    grad: zero
    ulp: {numeric: 0, complex: 4}
    examples:
      - {args: [[-3.0, 0.0, 0.5]], out: [-1.0, 0.0, 1.0]}

  square:
    doc: Each element times itself.
    group: Arithmetic
    inputs: *values
    dtypes: numeric
    formula: x * x
    grad:
      x: 2 * (dout * x)
    ulp:
      integer: 0
      floating: {value: 0.5, grad: 16}
      complex: 4
    examples:
      - {args: [[-3, 4]], out: [9, 16]}

  reciprocal:
    doc: One divided by each element. Integers are divided as float64.
    group: Arithmetic
    inputs: *values
    dtypes: *inexact
    formula: 1 / x
    grad:
      x: -dout * out * out
    ulp:
      floating: {value: 0.5, grad: 16}
      complex: 4
    examples:
      - {args: [[2.0, -4.0, 0.0]], out: [0.5, -0.25, .inf]}

  maximum:
    doc: |
      The larger of two values.

      A NaN on either side gives NaN, and -0 is below +0. Equal values share the gradient evenly.
    group: Arithmetic
    inputs: *operands
    dtypes: &ordered [bool, integer, floating]
    kernel:
      c:
        all: 'x1 > x2 ? x1 : x2'
        # The minimum of the negatives. Within a fold, gcc cancels the flips between its steps.
        floating: |
          __auto_type sign = ow_to_bits((T)-0.0);
          T a = ow_from_bits(ow_to_bits(x1) ^ sign), b = ow_from_bits(ow_to_bits(x2) ^ sign);
          return ow_from_bits((ow_to_bits(a < b ? a : b) | ow_to_bits(b < a ? b : a)) ^ sign);
      numpy:
        all: np.maximum(x1, x2)
        floating: np.where(x1 == x2, np.where(np.signbit(x1), x2, x1), np.maximum(x1, x2))
    reference:
      all: x1 if x1 > x2 else x2
      floating: x1 if x1 > x2 or isnan(x1) or (x1 == x2 and signbit(x2)) else x2
    grad:
      x1: where(x1 < x2, 0, where(x1 == x2, 0.5 * dout, dout))
      x2: where(x2 < x1, 0, where(x1 == x2, 0.5 * dout, dout))
    ulp: &exact_value {value: 0, grad: 0.5}
    examples:
      - {args: [[1.0, 5.0, .nan], [3.0, 2.0, 0.0]], out: [3.0, 5.0, .nan]}
    laws:
      - maximum(x1, x2) == maximum(x2, x1)

  minimum:
    doc: |
      The smaller of two values.

      A NaN on either side gives NaN, and -0 is below +0. Equal values share the gradient evenly.
    group: Arithmetic
    inputs: *operands
    dtypes: *ordered
    kernel:
      c:
        all: 'x1 < x2 ? x1 : x2'
        # The two choices differ only at zeros and NaNs. A NaN survives the "or" of their bits.
        floating: |
          return ow_from_bits(ow_to_bits(x1 < x2 ? x1 : x2) | ow_to_bits(x2 < x1 ? x2 : x1));
      numpy:
        all: np.minimum(x1, x2)
        floating: np.where(x1 == x2, np.where(np.signbit(x1), x1, x2), np.minimum(x1, x2))
    reference:
      all: x1 if x1 < x2 else x2
      floating: x1 if x1 < x2 or isnan(x1) or (x1 == x2 and signbit(x1)) else x2
    grad:
      x1: where(x1 > x2, 0, where(x1 == x2, 0.5 * dout, dout))
      x2: where(x2 > x1, 0, where(x1 == x2, 0.5 * dout, dout))
    ulp: *exact_value
    examples:
      - {args: [[1.0, 5.0, .nan], [3.0, 2.0, 0.0]], out: [1.0, 2.0, .nan]}
    laws:
      - minimum(x1, x2) == minimum(x2, x1)

  clip:
    doc: |
      Each element limited to the interval from `min` to `max`.

      A NaN in any argument gives NaN, and where the bounds cross, `max` wins. The gradient goes to
      `x` on the closed interval, and outside it to the bound that was taken.
    group: Arithmetic
    inputs:
      x: Values to limit.
      min: {doc: 'Lower bound, or None for no bound.', optional: true}
      max: {doc: 'Upper bound, or None for no bound.', optional: true}
    dtypes: *ordered
    promote: ordered
    formula: |
      raised = x if min is None else where(min != min or x < min, min, x)
      raised if max is None else where(max != max or raised > max, max, raised)
    ulp: 0
    examples:
      - {args: [[-2, 1, 5], 0, 3], out: [0, 1, 3]}
    aliases: [clamp]

  # Comparison

  equal:
    doc: Whether two values are equal. NaN equals nothing, and -0 equals +0.
    <<: &comparison
      group: Comparison
      inputs: *operands
      promote: ordered
      result: bool
      ulp: 0
    dtypes: all
    kernel:
      c: x1 == x2
      numpy: np.equal(x1, x2)
      torch: torch.eq(x1, x2)
    reference: x1 == x2
    examples:
      - {args: [[1.0, 2.0, .nan], [1.0, 3.0, .nan]], out: [true, false, false]}
    laws:
      - equal(x1, x2) == equal(x2, x1)
    operator: __eq__

  not_equal:
    doc: Whether two values differ. NaN differs from everything.
    <<: *comparison
    dtypes: all
    kernel:
      c: x1 != x2
      numpy: np.not_equal(x1, x2)
    reference: x1 != x2
    examples:
      - {args: [[1.0, 2.0, .nan], [1.0, 3.0, .nan]], out: [false, true, true]}
    laws:
      - not_equal(x1, x2) == logical_not(equal(x1, x2))
    operator: __ne__

  less:
    doc: Whether the first value is below the second. It is false if either is NaN.
    <<: *comparison
    dtypes: *ordered
    kernel:
      c: x1 < x2
      numpy: np.less(x1, x2)
    reference: x1 < x2
    examples:
      - {args: [[1, 2, 3], 2], out: [true, false, false]}
    laws:
      - less(x1, x2) == greater(x2, x1)
    operator: __lt__

  less_equal:
    doc: Whether the first value is at most the second. It is false if either is NaN.
    <<: *comparison
    dtypes: *ordered
    kernel:
      c: x1 <= x2
      numpy: np.less_equal(x1, x2)
    reference: x1 <= x2
    examples:
      - {args: [[1, 2, 3], 2], out: [true, true, false]}
    laws:
      - less_equal(x1, x2) == logical_or(less(x1, x2), equal(x1, x2))
    operator: __le__

  greater:
    doc: Whether the first value is above the second. It is false if either is NaN.
    <<: *comparison
    dtypes: *ordered
    kernel:
      c: x1 > x2
      numpy: np.greater(x1, x2)
    reference: x1 > x2
    examples:
      - {args: [[1, 2, 3], 2], out: [false, false, true]}
    operator: __gt__

  greater_equal:
    doc: Whether the first value is at least the second. It is false if either is NaN.
    <<: *comparison
    dtypes: *ordered
    kernel:
      c: x1 >= x2
      numpy: np.greater_equal(x1, x2)
    reference: x1 >= x2
    examples:
      - {args: [[1, 2, 3], 2], out: [false, true, true]}
    laws:
      - greater_equal(x1, x2) == less_equal(x2, x1)
    operator: __ge__

  # Logic

  where:
    doc: |
      Elements of `x1` where a condition holds, and of `x2` elsewhere.

      The side that is not chosen gets a gradient of 0, even if its own derivative is NaN there.
    group: Logic
    inputs:
      condition: {doc: Which side to take., dtypes: bool}
      x1: Values taken where the condition is true.
      x2: Values taken where the condition is false.
    dtypes: all
    kernel:
      c:
        all: 'condition ? x1 : x2'
        complex: 'ow_complex(condition ? creal(x1) : creal(x2), condition ? cimag(x1) : cimag(x2))'
      numpy: np.where(condition, x1, x2)
    reference: x1 if condition else x2
    grad:
      x1: where(condition, dout, 0)
      x2: where(condition, 0, dout)
    ulp: 0
    examples:
      - {args: [[true, false], [1, 2], [10, 20]], out: [1, 20]}
    laws:
      - where(condition, x1, x2) == where(logical_not(condition), x2, x1)

  logical_and:
    doc: Whether both values are true. Any number but zero counts as true.
    <<: &connective
      group: Logic
      dtypes: all
      result: bool
      ulp: 0
    inputs: *operands
    kernel:
      c: (x1 != 0) & (x2 != 0)
      numpy: np.logical_and(x1, x2)
    reference: x1 != 0 and x2 != 0
    examples:
      - {args: [[true, true, false], [true, false, false]], out: [true, false, false]}
    laws:
      - logical_and(x1, x2) == logical_and(x2, x1)
      - logical_not(logical_and(x1, x2)) == logical_or(logical_not(x1), logical_not(x2))

  logical_or:
    doc: Whether at least one of two values is true. Any number but zero counts as true.
    <<: *connective
    inputs: *operands
    kernel:
      c: (x1 != 0) | (x2 != 0)
      numpy: np.logical_or(x1, x2)
    reference: x1 != 0 or x2 != 0
    examples:
      - {args: [[true, true, false], [true, false, false]], out: [true, true, false]}
    laws:
      - logical_or(x1, x2) == logical_or(x2, x1)

  logical_xor:
    doc: Whether exactly one of two values is true. Any number but zero counts as true.
    <<: *connective
    inputs: *operands
    kernel:
      c: (x1 != 0) ^ (x2 != 0)
      numpy: np.logical_xor(x1, x2)
    reference: (x1 != 0) != (x2 != 0)
    examples:
      - {args: [[true, true, false], [true, false, false]], out: [false, true, false]}
    laws:
      - logical_xor(x1, x2) == logical_xor(x2, x1)

  logical_not:
    doc: Whether a value is false or zero.
    <<: *connective
    inputs: *values
    kernel:
      c: x == 0
      numpy: np.logical_not(x)
    reference: x == 0
    examples:
      - {args: [[true, false]], out: [false, true]}

  # Bits

  bitwise_and:
    doc: The bits that are set in both values.
    <<: &bitwise
      group: Bits
      dtypes: [bool, integer]
      ulp: 0
    inputs: *operands
    kernel:
      c: x1 & x2
      numpy: np.bitwise_and(x1, x2)
    reference: x1 & x2
    examples:
      - {args: [[12, -1], 10], out: [8, 10]}
    laws:
      - bitwise_and(x1, x2) == bitwise_and(x2, x1)
      - ~bitwise_and(x1, x2) == bitwise_or(~x1, ~x2)
    operator: __and__

  bitwise_or:
    doc: The bits that are set in either value.
    <<: *bitwise
    inputs: *operands
    kernel:
      c: x1 | x2
      numpy: np.bitwise_or(x1, x2)
    reference: x1 | x2
    examples:
      - {args: [[12, 0], 10], out: [14, 10]}
    laws:
      - bitwise_or(x1, x2) == bitwise_or(x2, x1)
    operator: __or__

  bitwise_xor:
    doc: The bits in which two values differ.
    <<: *bitwise
    inputs: *operands
    kernel:
      c: x1 ^ x2
      numpy: np.bitwise_xor(x1, x2)
    reference: x1 ^ x2
    examples:
      - {args: [[12, 10], 10], out: [6, 0]}
    laws:
      - bitwise_xor(x1, x2) == bitwise_xor(x2, x1)
      - bitwise_xor(bitwise_xor(x1, x2), x2) == x1
    operator: __xor__

  bitwise_invert:
    doc: Each value with every bit flipped. For booleans it is the logical not.
    <<: *bitwise
    inputs: *values
    kernel:
      c:
        bool: x == 0
        integer: ~x
      numpy: np.invert(x)
      torch: torch.bitwise_not(x)
    reference: ~x
    examples:
      - {args: [[0, 5]], out: [-1, -6]}
    laws:
      - bitwise_invert(bitwise_invert(x)) == x
    operator: __invert__

  bitwise_left_shift:
    doc: Bits moved to the left. A count that is negative, or the dtype's width or more, gives 0.
    group: Bits
    inputs: &shift
      x1: Values to shift.
      x2: Number of places.
    dtypes: integer
    kernel:
      c: |
        T last = 8 * sizeof(T) - 1, shifted = x1 << (x2 & last);
        return x2 & ~last ? 0 : shifted;
      numpy: np.left_shift(x1, x2)
    reference: x1 << x2
    ulp: 0
    examples:
      - {args: [[1, 3, 1], [4, 1, 64]], out: [16, 6, 0]}
    aliases: [left_shift]
    operator: __lshift__

  bitwise_right_shift:
    doc: |
      Bits moved to the right, keeping the sign.

      A count that is negative, or the dtype's width or more, gives 0, or -1 for a negative value.
    group: Bits
    inputs: *shift
    dtypes: integer
    kernel:
      c:
        signed: |
          T last = 8 * sizeof(T) - 1;
          return x1 >> (x2 & ~last ? last : x2);
        unsigned: |
          T last = 8 * sizeof(T) - 1, shifted = x1 >> (x2 & last);
          return x2 > last ? 0 : shifted;
      numpy: np.right_shift(x1, x2)
    reference: x1 >> x2
    ulp: 0
    examples:
      - {args: [[16, -7, -7], [2, 1, 64]], out: [4, -4, -1]}
    aliases: [right_shift]
    operator: __rshift__

  # Rounding

  floor:
    doc: The largest whole number that is not above each element. The dtype is kept.
    <<: &rounding
      group: Rounding
      inputs: *values
      grad: zero
      ulp: 0
    dtypes: *ordered
    kernel:
      c: {all: x, floating: floor(x)}
      numpy: {all: x.copy(), floating: np.floor(x)}
      torch: {all: x, floating: torch.floor(x)}
    reference:
      all: x
      floating: copysign(mp.floor(x), x)
    examples:
      - {args: [[-1.5, 0.5, 2.0]], out: [-2.0, 0.0, 2.0]}
    laws:
      - floor(floor(x)) == floor(x)

  ceil:
    doc: The smallest whole number that is not below each element. The dtype is kept.
    <<: *rounding
    dtypes: *ordered
    kernel:
      c: {all: x, floating: ceil(x)}
      numpy: {all: x.copy(), floating: np.ceil(x)}
      torch: {all: x, floating: torch.ceil(x)}
    reference:
      all: x
      floating: copysign(mp.ceil(x), x)
    examples:
      - {args: [[-1.5, 0.5, 2.0]], out: [-1.0, 1.0, 2.0]}
    laws:
      - ceil(ceil(x)) == ceil(x)

  trunc:
    doc: Each element without its fractional part. The dtype is kept.
    <<: *rounding
    dtypes: *ordered
    kernel:
      c: {all: x, floating: trunc(x)}
      numpy: {all: x.copy(), floating: np.trunc(x)}
      torch: {all: x, floating: torch.trunc(x)}
    reference:
      all: x
      floating: ceil(x) if x < 0 else floor(x)
    examples:
      - {args: [[-1.7, 0.5, 2.9]], out: [-1.0, 0.0, 2.0]}

  round:
    doc: |
      The nearest whole number, with halves going to the even one.

      The dtype is kept, and the two parts of a complex number are rounded separately.
    <<: *rounding
    dtypes: all
    kernel:
      c:
        all: x
        floating: rint(x)
        complex: ow_complex(rint(creal(x)), rint(cimag(x)))
      numpy: {all: x.copy(), floating: np.rint(x), complex: np.rint(x)}
      torch:
        all: x
        floating: torch.round(x)
        complex: torch.complex(x.real.round(), x.imag.round())
      jax: {all: x, floating: jnp.round(x), complex: jnp.round(x)}
    reference:
      all: x
      floating: copysign(mp.nint(x), x)
      complex: mp.nint(x)
    examples:
      - {args: [[0.5, 1.5, 2.5, -2.6]], out: [0.0, 2.0, 2.0, -3.0]}

  # Floating point

  isnan:
    doc: Whether a value, or either part of a complex one, is NaN.
    <<: &classification
      group: Floating point
      inputs: *values
      result: bool
      ulp: 0
    dtypes: all
    kernel:
      c:
        all: '0'
        floating: isnan(x)
        complex: (isnan(creal(x)) != 0) | (isnan(cimag(x)) != 0)
      numpy: np.isnan(x)
    reference: x != x
    examples:
      - {args: [[1.0, .inf, .nan]], out: [false, false, true]}

  isinf:
    doc: Whether a value, or either part of a complex one, is infinite.
    <<: *classification
    dtypes: all
    kernel:
      c:
        all: '0'
        floating: isinf(x)
        complex: (isinf(creal(x)) != 0) | (isinf(cimag(x)) != 0)
      numpy: np.isinf(x)
    reference: mp.isinf(x)
    examples:
      - {args: [[1.0, -.inf, .nan]], out: [false, true, false]}

  isfinite:
    doc: Whether a value is neither infinite nor NaN.
    <<: *classification
    dtypes: all
    kernel:
      c:
        all: '1'
        floating: isfinite(x)
        complex: (isfinite(creal(x)) != 0) & (isfinite(cimag(x)) != 0)
      numpy: np.isfinite(x)
    reference: not (isinf(x) or isnan(x))
    examples:
      - {args: [[1.0, .inf, .nan]], out: [true, false, false]}

  signbit:
    doc: Whether the sign bit is set, as it is in negative numbers and in -0.
    <<: *classification
    kernel:
      c: signbit(x)
      numpy: np.signbit(x)
    reference: mp.sign(x) < 0 or 1 / x < 0
    examples:
      - {args: [[-2.0, -0.0, 0.0, 3.0]], out: [true, true, false, false]}

  copysign:
    doc: The magnitude of one value with the sign bit of another.
    group: Floating point
    inputs:
      x1: Values that give the magnitude.
      x2: Values that give the sign.
    kernel:
      c: copysign(x1, x2)
      numpy: np.copysign(x1, x2)
    reference: -abs(x1) if signbit(x2) else abs(x1)
    grad:
      x1: where(signbit(x2), -dout, dout) * sign(x1)
      x2: zero
    ulp: 0
    examples:
      - {args: [[1.0, -2.0], [-0.0, 5.0]], out: [-1.0, 2.0]}
    laws:
      - copysign(abs(x1), x1) == x1

  nextafter:
    doc: |
      The neighbour of `x1` in its dtype, in the direction of `x2`.

      Where the two are equal it is `x2`. The gradient treats the step as a constant.
    group: Floating point
    inputs:
      x1: Starting points.
      x2: Values to step toward.
    kernel:
      c:
        floating: nextafter(x1, x2)
        # The neighbour in float lies in the binade whose spacing the step has.
        float16: |
          T near = nextafter(x1, x2);
          T step = fmax(ow_from_bits(ow_to_bits(near) & 0x7f800000u) * 0x1p-10f, 0x1p-24f);
          T moved = isinf(x1) ? 65504 : x2 > x1 ? x1 + step : x1 - step;
          return (x1 < x2) | (x1 > x2) ? copysign(moved, near) : near;
      numpy:
        floating: np.where(x1 == x2, x2, np.nextafter(x1, x2))
        float16: np.where(x1 == x2, x2, np.nextafter(x1.astype(np.float16), x2.astype(np.float16)))
    reference:
      floating: &neighbour |
        nudged = x1 + sign(x2 - x1) * abs(x1) * dtype_eps / 4
        smallest_normal = 2 * (2 - dtype_eps) / dtype_max
        binade = 2 ** mp.floor(mp.log(maximum(abs(nudged), smallest_normal)) / mp.ln2 + 1e-20)
        moved = dtype_max if isinf(x1) else x1 + sign(x2 - x1) * binade * dtype_eps
        x2 if x1 == x2 else nan if isnan(x1) or isnan(x2) else copysign(moved, x2 if x1 == 0 else x1)
      float16: *neighbour
    grad:
      x1: dout
      x2: zero
    ulp: 0
    examples:
      - {args: [[1.0, 0.0], [2.0, -1.0]], out: [1.0000000000000002, -5.0e-324]}

  # Complex numbers

  real:
    doc: The real part. A real array is copied.
    group: Complex numbers
    inputs: *values
    dtypes: all
    result: real
    kernel:
      c: {all: x, complex: creal(x)}
      numpy: x.real.copy()
    reference: {all: x, complex: mp.re(x)}
    grad:
      x: dout
    ulp: 0
    examples:
      - {args: [[1+2j, 0-3j]], out: [1.0, 0.0]}

  imag:
    doc: The imaginary part, which is 0 for a real array.
    group: Complex numbers
    inputs: *values
    dtypes: all
    result: real
    kernel:
      c: {all: '0', complex: cimag(x)}
      numpy: x.imag.copy()
      torch: torch.imag(x) if x.is_complex() else torch.zeros_like(x)
    reference: {all: '0', complex: mp.im(x)}
    grad: zero
    ulp: 0
    examples:
      - {args: [[1+2j, 0-3j]], out: [2.0, -3.0]}

  conj:
    doc: The complex conjugate, whose imaginary part has the opposite sign. A real array is copied.
    group: Complex numbers
    inputs: *values
    dtypes: all
    kernel:
      c: {all: x, complex: conj(x)}
      numpy: {all: x.copy(), complex: np.conj(x)}
      torch: torch.conj_physical(x)
    reference: {all: x, complex: mp.conj(x)}
    grad:
      x: dout
    ulp: 0
    examples:
      - {args: [[1+2j, 4-3j]], out: [1-2j, 4+3j]}
    laws:
      - conj(conj(x)) == x

  # Powers and roots

  pow:
    doc: |
      One array raised to the powers in another.

      Integer powers wrap around, and a negative integer exponent of an integer is an error.
      A complex power is `exp(x2 * log(x1))`, so its error grows with that exponent.
    group: Powers and roots
    inputs:
      x1: Base.
      x2: Exponent.
    dtypes: numeric
    requires: {signed: x2 >= 0}
    kernel:
      c:
        integer: |
          T power = 1, base = x1;
          for (T n = x2; n > 0; n >>= 1, base *= base)
              power *= n & 1 ? base : 1;
          return power;
        floating: pow(x1, x2)
        # Small whole exponents are multiplied out, so that 1j ** 2 is exactly -1.
        complex: |
          double n = creal(x2);
          if (cimag(x2) != 0 || !(fabs(n) < 100) || n != (int)n)
              return x1 == 0 && n > 0 ? 0 : pow(x1, x2);
          T power = 1, base = n < 0 ? 1 / x1 : x1;
          for (int k = fabs(n); k > 0; k >>= 1, base *= base)
              if (k & 1)
                  power *= base;
          return power;
      numpy:
        integer: np.power(x1, x2)
        # NumPy takes a square root for a scalar 0.5, which is wrong at -0 and -inf.
        floating: np.power(np.where((x2 == 0.5) & ((x1 == 0) | np.isinf(x1)), abs(x1), x1), x2)
        complex: |
          invert = (x2 == np.rint(x2.real)) & (x2.real < 0) & (x2.real > -100)
          base = np.where(invert, 1 / x1.astype(np.complex128), x1)
          return np.power(base, np.where(invert, -x2, x2))
    reference: x1 ** x2
    grad:
      # x2 - 1 serves only where it is exact, for the power magnifies its rounding. A large power
      # is taken in two halves, so that it does not underflow before x2 scales it.
      x1: |
        large = x2 > 16 or x2 < -16
        whole = x2 // 1 == x2
        exact = not large and (x2 >= 0.5 or whole)
        direct = x2 != 0 and (exact or x1 == 0 or isinf(x1))
        base = (abs(x1) if large and not direct else x1) if whole else x1 + 0
        power = base ** (x2 - 1 if direct else x2 / 2 if large else x2)
        slope = x2 * power
        divided = slope if x2 == 0 and not abs(x1) > 0 else slope / x1
        dout * (slope if direct else divided * copysign(power, out) if large else divided)
      x2: |
        half = x1 ** (x2 / 2)
        flat = (x1 == 0 and x2 >= 0) or (x1 == inf and x2 < 0)
        where(flat, 0, dout * (half * log(x1) * half))
    ulp:
      integer: 0
      floating: &usual {value: 4, grad: 16}
      complex: 4 if x1 == 0 else 4 + 4 * abs(x2) * (1 + abs(log(x1)))
    examples:
      - {args: [[2, 3, 5], [10, 2, 0]], out: [1024, 9, 1]}
      - {args: [[4.0, 9.0], -0.5], out: [0.5, 0.333333]}
    aliases: [power]
    operator: __pow__

  sqrt:
    doc: Square root. It is NaN for a negative real, and has its cut along the negative real axis.
    group: Powers and roots
    inputs: *values
    dtypes: *inexact
    kernel:
      c: sqrt(x)
      numpy: np.sqrt(x)
    reference: x if x == 0 else mp.sqrt(x)
    grad:
      x: 0.5 * dout / out
    ulp:
      floating: {value: 0.5, grad: 16}
      complex: 4
    examples:
      - {args: [[4.0, 2.0, -1.0]], out: [2.0, 1.414214, .nan]}

  rsqrt:
    doc: One divided by the square root.
    group: Powers and roots
    inputs: *values
    dtypes: *inexact
    formula: 1 / sqrt(x)
    grad:
      x: dout * (-0.5 * out * out * out)
    ulp: *usual
    examples:
      - {args: [[4.0, 0.0]], out: [0.5, .inf]}

  cbrt:
    doc: Real cube root, which is negative for a negative number.
    group: Powers and roots
    inputs: *values
    kernel:
      c: cbrt(x)
      numpy: np.cbrt(x)
      torch: torch.copysign(torch.abs(x) ** (1 / 3), x)
    reference: copysign(mp.cbrt(abs(x)), x)
    grad:
      x: dout / (3 * out * out)
    ulp: *usual
    examples:
      - {args: [[27.0, -8.0]], out: [3.0, -2.0]}
    laws:
      - cbrt(-x) == -cbrt(x)

  hypot:
    doc: |
      Length of the vector `(x1, x2)`, with no overflow or underflow on the way.

      It is infinite if either side is, even if the other is NaN. The gradient at the origin is 0.
    group: Powers and roots
    inputs: &sides
      x1: First coordinate.
      x2: Second coordinate.
    kernel:
      c: hypot(x1, x2)
      numpy: np.hypot(x1, x2)
    reference: inf if isinf(x1) or isinf(x2) else mp.sqrt(x1 * x1 + x2 * x2)
    grad:
      x1: dout * _over_norm(x1, x2)
      x2: dout * _over_norm(x2, x1)
    ulp: *usual
    examples:
      - {args: [[3.0, 5.0], [4.0, 12.0]], out: [5.0, 13.0]}
    laws:
      - hypot(x1, x2) == hypot(x2, x1)

  _norm_scale:
    doc: A power of two that keeps a vector's squared length in range, or 0 if it is infinite.
    inputs: *sides
    formula:
      floating: |
        m = where(abs(x1) > abs(x2), abs(x1), abs(x2))
        where(m == inf, 0, where(m > 2.0 ** 63, 2.0 ** -65, where(m < 2.0 ** -58, 2.0 ** 88, sign(m))))
      float64: |
        m = where(abs(x1) > abs(x2), abs(x1), abs(x2))
        where(m == inf, 0, where(m > 2.0 ** 511, 2.0 ** -513, where(m < 2.0 ** -480, 2.0 ** 600, sign(m))))
    grad: zero
    ulp: 0

  _over_norm:
    doc: The first coordinate of a vector divided by its length, or 0 at the origin.
    inputs: *sides
    formula: |
      scale = _norm_scale(x1, x2)
      a = where(isinf(x1), sign(x1), x1 * scale)
      b = where(isinf(x2), sign(x2), x2 * scale)
      squared = a * a + b * b
      where(squared == 0, 0, a / sqrt(squared))
    grad:
      x1: dout * (_over_norm(x2, x1) * _over_squared_norm(x2, x1))
      # The smaller coordinate goes over the squared length, where it is the later to underflow.
      x2: |
        smaller = where(abs(x1) < abs(x2), x1, x2)
        larger = where(abs(x1) < abs(x2), x2, x1)
        -dout * (_over_norm(larger, smaller) * _over_squared_norm(smaller, larger))
    ulp: *usual

  _over_squared_norm:
    doc: The first coordinate of a vector divided by its squared length, or 0 at the origin.
    inputs: *sides
    formula: |
      scale = _norm_scale(x1, x2)
      a = where(isinf(x1), sign(x1), x1 * scale)
      b = where(isinf(x2), sign(x2), x2 * scale)
      squared = a * a + b * b
      where(squared == 0, 0, a / squared * scale)
    grad:
      x1: |
        other = _over_squared_norm(x2, x1)
        dout * ((other - out) * (other + out))
      x2: -2 * dout * (out * _over_squared_norm(x2, x1))

  # Exponentials and logarithms

  exp:
    doc: The exponential function, e to the power of each element.
    <<: &exponential
      group: Exponentials and logarithms
      inputs: *values
      dtypes: *inexact
    kernel:
      c: exp(x)
      # NumPy's float32 loops leave too little of the bound to the formulas that call them.
      numpy:
        floating: np.exp(x, dtype=np.float64)
        complex: np.exp(x)
    reference: mp.exp(x)
    grad:
      x: dout * out
    ulp: *usual
    examples:
      - {args: [[0.0, 1.0, -.inf]], out: [1.0, 2.718282, 0.0]}

  exp2:
    doc: Two to the power of each element. For complex input the error grows with the modulus.
    <<: *exponential
    kernel:
      c:
        floating: exp2(x)
        complex: exp((T)ow_complex(creal(x) * 0.6931471805599453, cimag(x) * 0.6931471805599453))
      numpy: np.exp2(x)
    reference: 2 ** x
    # The slope is less than the value, so it is still finite where that has just overflowed.
    grad:
      x: |
        slope = LN2 * exp2(where(x > 1, x - 1, x))
        dout * where(x > 1, 2 * slope, slope)
    ulp:
      floating: *usual
      complex: 4 + 2 * abs(x)
    examples:
      - {args: [[3.0, -1.0, 0.5]], out: [8.0, 0.5, 1.414214]}

  expm1:
    doc: The exponential minus one, accurate near 0.
    <<: *exponential
    kernel:
      c:
        floating: expm1(x)
        # Adding 0 turns a real part of -0 into the +0 that the Array API standard asks for.
        complex: |
          double a = creal(x), b = cimag(x);
          if (!(fabs(a) < 1 && isfinite(b)))
              return exp(x) - 1;
          double half = sin(b / 2);
          return ow_complex(expm1(a) * cos(b) - 2 * half * half + 0, exp(a) * sin(b));
      numpy:
        floating: np.expm1(x, dtype=np.float64)
        complex: |
          a, b = x.real.astype(np.float64), x.imag.astype(np.float64)
          z = np.array(np.expm1(a) * np.cos(b) - 2 * np.sin(b / 2) ** 2 + 0, np.complex128)
          z.imag = np.exp(a) * np.sin(b)
          return np.where((abs(a) < 1) & np.isfinite(b), z, np.exp(x) - 1)
    reference: x if x == 0 else mp.expm1(x)
    grad:
      x: dout * exp(x)
    ulp: *usual
    examples:
      - {args: [[1.0e-10, 1.0]], out: [1.00000000005e-10, 1.718282]}

  log:
    doc: |
      Natural logarithm.

      It is `-inf` at 0 and NaN for a negative real. Its cut lies along the negative real axis.
    <<: *exponential
    kernel:
      c: log(x)
      numpy:
        floating: np.log(x, dtype=np.float64)
        complex: np.log(x)
    reference: mp.log(x)
    grad:
      x: dout / x
    ulp: *usual
    examples:
      - {args: [[1.0, 10.0, 0.0]], out: [0.0, 2.302585, -.inf]}

  log1p:
    doc: Natural logarithm of one plus each element, accurate near 0.
    <<: *exponential
    kernel:
      c:
        floating: log1p(x)
        complex: |
          double a = creal(x), b = cimag(x);
          if (!(fabs(a) < 0.5 && fabs(b) < 0.5))
              return log(ow_complex(1 + a, b));
          return ow_complex(log1p(2 * a + (a * a + b * b)) / 2, atan2(b, 1 + a));
      numpy:
        floating: np.log1p(x, dtype=np.float64)
        complex: |
          a, b = x.real.astype(np.float64), x.imag.astype(np.float64)
          z = np.array(1 + a, np.complex128)
          z.imag = b
          np.log(z, out=z)
          near = (abs(a) < 0.5) & (abs(b) < 0.5)
          z.real = np.where(near, np.log1p(2 * a + (a * a + b * b)) / 2, z.real)
          return z
    reference: x if x == 0 else mp.log1p(x)
    grad:
      x: dout / (1 + x)
    ulp: *usual
    examples:
      - {args: [[1.0e-10, 1.0, -1.0]], out: [9.9999999995e-11, 0.693147, -.inf]}

  log2:
    doc: Logarithm to base 2.
    <<: *exponential
    kernel:
      c:
        floating: log2(x)
        complex: |
          T z = log(x);
          return ow_complex(creal(z) * 1.4426950408889634, cimag(z) * 1.4426950408889634);
      numpy: np.log2(x)
    reference: mp.log(x) / mp.ln2
    grad:
      x: dout * LOG2_E / x
    ulp: *usual
    examples:
      - {args: [[8.0, 0.5, 10.0]], out: [3.0, -1.0, 3.321928]}

  log10:
    doc: Logarithm to base 10.
    <<: *exponential
    kernel:
      c:
        floating: log10(x)
        complex: |
          T z = log(x);
          return ow_complex(creal(z) * 0.4342944819032518, cimag(z) * 0.4342944819032518);
      numpy: np.log10(x)
    reference: mp.log(x) / mp.ln10
    grad:
      x: dout * LOG10_E / x
    ulp: *usual
    examples:
      - {args: [[1000.0, 2.0]], out: [3.0, 0.30103]}

  logaddexp:
    doc: |
      Logarithm of the sum of two exponentials, with no overflow on the way.

      The term added to the larger input can cancel it, and carries the rounding of `x1 - x2`, so
      the error is bounded relative to that term too. Where both inputs are `-inf` the gradient is 0.
    group: Exponentials and logarithms
    inputs: *operands
    formula: |
      gap = where(x1 == x2 and isinf(x1), 0, x1 - x2)
      larger = where(gap > 0, x1, x2)
      larger + log1p(exp(-abs(gap)))
    reference: |
      high = maximum(x1, x2)
      low = minimum(x1, x2)
      high if isinf(high) else high + mp.log1p(mp.exp(low - high))
    grad:
      x1: where(larger == -inf, 0, dout * sigmoid(gap))
      x2: where(larger == -inf, 0, dout * sigmoid(-gap))
    ulp:
      value: 4
      grad: 16
      floor: (1 + abs(x1 - x2)) * exp(-abs(x1 - x2)) if abs(x1 - x2) < 1000 else 0
    examples:
      - {args: [[0.0, 1000.0], [0.0, 1000.0]], out: [0.693147, 1000.693147]}
    laws:
      - logaddexp(x1, x2) == logaddexp(x2, x1)
    aliases: [log_add_exp]

  xlogy:
    doc: The product `x * log(y)`, taken as 0 where `x` is 0 and `y` is not NaN.
    group: Exponentials and logarithms
    inputs:
      x: Factor.
      y: Argument of the logarithm.
    formula: where(x == 0 and y == y, 0, x * log(y))
    grad:
      x: where(x == 0 and y <= 0, 0, dout * log(y))
      y: where(x == 0 and y == 0, 0, dout * (x / y))
    ulp: *usual
    examples:
      - {args: [[0.0, 2.0], [0.0, 10.0]], out: [0.0, 4.60517]}

  xlog1py:
    doc: The product `x * log1p(y)`, taken as 0 where `x` is 0 and `y` is not NaN.
    group: Exponentials and logarithms
    inputs:
      x: Factor.
      y: One less than the argument of the logarithm.
    formula: where(x == 0 and y == y, 0, x * log1p(y))
    grad:
      x: where(x == 0 and y <= -1, 0, dout * log1p(y))
      y: where(x == 0 and y == -1, 0, dout * (x / (1 + y)))
    ulp: *usual
    examples:
      - {args: [[0.0, 2.0], [-1.0, 9.0]], out: [0.0, 4.60517]}

  # Trigonometry

  sin:
    doc: Sine of an angle.
    <<: &trigonometric
      group: Trigonometry
      dtypes: *inexact
      ulp: *usual
    inputs: &angle
      x: Angle in radians.
    kernel:
      c: sin(x)
      numpy: np.sin(x)
    reference: mp.sin(x)
    grad:
      x: dout * cos(x)
    examples:
      - {args: [[0.0, 1.0]], out: [0.0, 0.841471]}
    laws:
      - sin(-x) == -sin(x)

  cos:
    doc: Cosine of an angle.
    <<: *trigonometric
    inputs: *angle
    kernel:
      c: cos(x)
      numpy: np.cos(x)
    reference: mp.cos(x)
    grad:
      x: -dout * sin(x)
    examples:
      - {args: [[0.0, 1.0]], out: [1.0, 0.540302]}
    laws:
      - cos(-x) == cos(x)

  tan:
    doc: Tangent of an angle.
    <<: *trigonometric
    inputs: *angle
    kernel:
      # The C library's complex tangents and inverse functions exceed 4 ULP, so they run wider.
      c:
        floating: tan(x)
        complex64: ctan((double complex)x)
        complex128: ctanl(x)
      numpy:
        floating: np.tan(x)
        complex: np.tan(x, dtype=np.clongdouble)
    reference: mp.tan(x)
    grad:
      x: dout * (1 + out * out)
    examples:
      - {args: [[0.0, 1.0]], out: [0.0, 1.557408]}
    laws:
      - tan(-x) == -tan(x)

  asin:
    doc: Inverse sine, from -pi/2 to pi/2. It is NaN for a real outside [-1, 1].
    <<: *trigonometric
    inputs: *values
    kernel:
      c:
        floating: asin(x)
        complex64: casin((double complex)x)
        complex128: casinl(x)
      numpy:
        floating: np.arcsin(x)
        complex: np.arcsin(x, dtype=np.clongdouble)
    reference: mp.asin(x)
    grad:
      x: dout / sqrt(_one_minus_square(x))
    examples:
      - {args: [[0.5, 1.0]], out: [0.523599, 1.570796]}
    laws:
      - asin(-x) == -asin(x)

  acos:
    doc: Inverse cosine, from 0 to pi. It is NaN for a real outside [-1, 1].
    <<: *trigonometric
    inputs: *values
    kernel:
      c:
        floating: acos(x)
        complex64: cacos((double complex)x)
        complex128: cacosl(x)
      numpy:
        floating: np.arccos(x)
        complex: np.arccos(x, dtype=np.clongdouble)
    reference: mp.acos(x)
    grad:
      x: -dout / sqrt(_one_minus_square(x))
    examples:
      - {args: [[1.0, -1.0]], out: [0.0, 3.141593]}

  atan:
    doc: Inverse tangent, from -pi/2 to pi/2.
    <<: *trigonometric
    inputs: *values
    kernel:
      c:
        floating: atan(x)
        complex64: catan((double complex)x)
        complex128: catanl(x)
      numpy:
        floating: np.arctan(x)
        complex: np.arctan(x, dtype=np.clongdouble)
    reference: mp.atan(x)
    grad:
      x: |
        large = abs(x) > 1e9
        r = 1 / where(large, x, 1 + x * x)
        dout * where(large, r * r, r)
    examples:
      - {args: [[1.0, .inf]], out: [0.785398, 1.570796]}
    laws:
      - atan(-x) == -atan(x)

  atan2:
    doc: |
      Angle of the point `(x2, x1)` from the positive first axis, from -pi to pi.

      The signs of zeros choose the quadrant. The gradient at the origin is 0.
    group: Trigonometry
    inputs:
      x1: Vertical coordinate.
      x2: Horizontal coordinate.
    kernel:
      c: atan2(x1, x2)
      numpy: np.arctan2(x1, x2)
    reference: |
      slope = x1 if x1 == 0 and x2 == 0 else sign(x1) if isinf(x1) and isinf(x2) else x1 / abs(x2)
      angle = copysign(mp.atan(slope), x1)
      copysign(mp.pi, x1) - angle if signbit(x2) else angle
    grad:
      x1: dout * _over_squared_norm(x2, x1)
      x2: -dout * _over_squared_norm(x1, x2)
    ulp: *usual
    examples:
      - {args: [[1.0, 0.0], [1.0, -1.0]], out: [0.785398, 3.141593]}
    laws:
      - atan2(-x1, x2) == -atan2(x1, x2)

  _one_minus_square:
    doc: One minus the square, with no cancellation near 1, nor in its gradient near 0.
    inputs: *values
    formula: (1 - x) * (1 + x)
    grad:
      x: -2 * (dout * x)
    ulp: *usual

  # Hyperbolic functions

  sinh:
    doc: Hyperbolic sine.
    <<: &hyperbolic
      group: Hyperbolic functions
      inputs: *values
      dtypes: *inexact
      ulp: *usual
    kernel:
      c: sinh(x)
      numpy: np.sinh(x)
    reference: mp.sinh(x)
    grad:
      x: dout * cosh(x)
    examples:
      - {args: [[0.0, 1.0]], out: [0.0, 1.175201]}
    laws:
      - sinh(-x) == -sinh(x)

  cosh:
    doc: Hyperbolic cosine.
    <<: *hyperbolic
    kernel:
      c: cosh(x)
      numpy: np.cosh(x)
    reference: mp.cosh(x)
    grad:
      x: dout * sinh(x)
    examples:
      - {args: [[0.0, 1.0]], out: [1.0, 1.543081]}
    laws:
      - cosh(-x) == cosh(x)

  tanh:
    doc: Hyperbolic tangent.
    <<: *hyperbolic
    kernel:
      # At an infinite real part, the Array API standard gives the zero the sign of the imaginary
      # part, and C gives it the sign of that part's doubled sine.
      c:
        floating: tanh(x)
        complex: |
          T z = sizeof(T) == 8 ? (T)ctanh((double complex)x) : (T)ctanhl(x);
          return isinf(creal(x)) ? ow_complex(creal(z), copysign(cimag(z), cimag(x))) : z;
      numpy:
        floating: np.tanh(x)
        complex: |
          z = np.array(np.tanh(x, dtype=np.clongdouble))
          z.imag = np.where(np.isinf(x.real), np.copysign(z.imag, x.imag), z.imag)
          return z
    reference: mp.tanh(x)
    grad:
      # 1 - out * out would cancel to 0 in the tails.
      x: dout * (4 * _sigmoid_slope(2 * x))
    examples:
      - {args: [[0.5, -.inf]], out: [0.462117, -1.0]}
    laws:
      - tanh(-x) == -tanh(x)

  asinh:
    doc: Inverse hyperbolic sine.
    <<: *hyperbolic
    kernel:
      c:
        floating: asinh(x)
        complex64: casinh((double complex)x)
        complex128: casinhl(x)
      numpy:
        floating: np.arcsinh(x)
        complex: np.arcsinh(x, dtype=np.clongdouble)
    reference: mp.asinh(x)
    grad:
      x: dout / where(abs(x) > 1e9, abs(x), sqrt(1 + x * x))
    examples:
      - {args: [[0.0, 1.0]], out: [0.0, 0.881374]}
    laws:
      - asinh(-x) == -asinh(x)

  acosh:
    doc: Inverse hyperbolic cosine. It is NaN for a real below 1.
    <<: *hyperbolic
    kernel:
      c:
        floating: acosh(x)
        complex64: cacosh((double complex)x)
        complex128: cacoshl(x)
      numpy:
        floating: np.arccosh(x)
        complex: np.arccosh(x, dtype=np.clongdouble)
    reference: mp.acosh(x)
    grad:
      x: dout / where(x > 1e9, x, sqrt((x - 1) * (x + 1)))
    examples:
      - {args: [[1.0, 2.0]], out: [0.0, 1.316958]}

  atanh:
    doc: Inverse hyperbolic tangent. It is infinite at -1 and 1, and NaN for a real beyond them.
    <<: *hyperbolic
    kernel:
      c:
        floating: atanh(x)
        complex64: catanh((double complex)x)
        complex128: catanhl(x)
      numpy:
        floating: np.arctanh(x)
        complex: np.arctanh(x, dtype=np.clongdouble)
    reference: mp.atanh(x)
    grad:
      x: dout / _one_minus_square(x)
    examples:
      - {args: [[0.5, 1.0]], out: [0.549306, .inf]}
    laws:
      - atanh(-x) == -atanh(x)

  # Activations

  relu:
    doc: Each element, or 0 where it is negative. NaN stays NaN, and the gradient at 0 is 0.
    group: Activations
    inputs: *values
    dtypes: *real
    formula: where(x <= 0, 0, x)
    grad:
      x: where(out <= 0, 0, dout)
    ulp: 0
    examples:
      - {args: [[-1.0, 0.0, 2.0]], out: [0.0, 0.0, 2.0]}
    laws:
      - relu(relu(x)) == relu(x)

  leaky_relu:
    doc: Each element, scaled down where it is negative. The gradient at 0 is `negative_slope`.
    group: Activations
    inputs: *values
    params:
      negative_slope: {type: float, default: 0.01, doc: Factor for negative values.}
    formula: where(x > 0, x, negative_slope * x)
    grad:
      x: where(x > 0, dout, negative_slope * dout)
    ulp: 2
    examples:
      - {args: [[-2.0, 3.0]], out: [-0.02, 3.0]}
      - {args: [[-2.0, 3.0]], params: {negative_slope: 0.25}, out: [-0.5, 3.0]}

  elu:
    doc: Exponential linear unit, which is `x` above 0 and `alpha * expm1(x)` elsewhere.
    group: Activations
    inputs: *values
    params:
      alpha: {type: float, default: 1.0, doc: How far below 0 the result levels off.}
    formula: where(x > 0, x, alpha * expm1(x))
    grad:
      x: where(x > 0, dout, dout * (alpha * exp(x)))
    ulp: *usual
    examples:
      - {args: [[-1.0, 2.0]], out: [-0.632121, 2.0]}

  sigmoid:
    doc: The logistic function `1 / (1 + exp(-x))`, accurate in both tails.
    group: Activations
    inputs: *values
    formula: |
      t = exp(-abs(x))
      where(x < 0, t, 1) / (1 + t)
    reference: 1 / (1 + mp.exp(-x))
    grad:
      x: dout * _sigmoid_slope(x)
    ulp: *usual
    examples:
      - {args: [[0.0, 2.0, -50.0]], out: [0.5, 0.880797, 1.92875e-22]}

  _sigmoid_slope:
    doc: Derivative of the logistic function.
    inputs: *values
    formula: |
      t = exp(-abs(x))
      t / (1 + t * (2 + t))
    reference: 0.25 / mp.cosh(x / 2) ** 2
    grad:
      x: -dout * (out * tanh(x / 2))
    ulp: *usual

  log_sigmoid:
    doc: Logarithm of the logistic function, accurate in both tails.
    group: Activations
    inputs: *values
    formula: -(relu(-x) + log1p(exp(-abs(x))))
    reference: x - mp.log1p(mp.exp(x)) if x < 0 else -mp.log1p(mp.exp(-x))
    grad:
      x: dout * sigmoid(-x)
    ulp: *usual
    examples:
      - {args: [[0.0, -1000.0, 50.0]], out: [-0.693147, -1000.0, -1.92875e-22]}

  softplus:
    doc: |
      A smooth `relu`, `log1p(exp(beta * x)) / beta`.

      Unless `beta` is 1, `beta * x` is rounded, and in the lower tail the error grows with it.
    group: Activations
    inputs: *values
    params:
      beta: {type: float, default: 1.0, doc: Sharpness of the bend.}
      threshold: {type: float, default: 20.0, doc: 'Where `beta * x` is above this, the result is `x`.'}
    requires: beta != 0
    formula: |
      z = beta * x
      where(z > threshold, x, (relu(z) + log1p(exp(-abs(z)))) * (1 / beta))
    reference: x if beta * x > threshold else mp.log1p(mp.exp(beta * x)) / beta
    grad:
      x: where(z > threshold, dout, dout * sigmoid(z))
    ulp:
      value: 4 if beta == 1 else 8 + 2 * clip(-beta * x, 0, 750)
      grad: 16 if beta == 1 else 16 + 2 * clip(-beta * x, 0, 750)
    examples:
      - {args: [[0.0, 1.0, 30.0]], out: [0.693147, 1.313262, 30.0]}
      - {args: [0.0], params: {beta: 2.0}, out: 0.346574}

  silu:
    doc: |
      Sigmoid linear unit, `x * sigmoid(x)`, also known as swish.

      The gradient crosses 0 near -1.28, and around there its bound is absolute.
    group: Activations
    inputs: *values
    # Far out, the exponential is scaled up so that it does not underflow before x multiplies it.
    # The gradient differentiates these steps again, so they avoid the kink of abs.
    formula: |
      far = x < -80
      w = exp(where(x < 0, where(far, x + 64, x), -x))
      t = where(far, 0, w)
      bounded = clip(x, -1000, 1000)
      y = where(x < 0, bounded * w, x) / (1 + t)
      where(far, y * EXP_MINUS_64, y)
    reference: -0.0 if x == -inf else x / (1 + mp.exp(-x))
    grad:
      x: |
        slope = where(x < 0, w * (1 + bounded + t), 1 + (1 + bounded) * t) / (1 + t * (2 + t))
        dout * where(far, slope * EXP_MINUS_64, slope)
    ulp:
      value: 4
      grad: 16
      floor: 0.125 if -2 < x < -0.75 else 0
    examples:
      - {args: [[-1.0, 0.0, 2.0]], out: [-0.268941, 0.0, 1.761594]}

  _normal_cdf:
    doc: |
      Distribution function of the standard normal distribution.

      The lower tail magnifies the rounding of its argument, so the bound grows there.
    inputs: *values
    formula:
      float64: 0.5 * erfc(-SQRT_HALF * x)
      # Within that bound, a polynomial beside an exponential does for erfc, and costs less.
      float32: |
        a = 15 if abs(x) > 15 else abs(x)
        scaled = polyval(a / (4 + a), [0.09619612, -0.3091217, 0.14813331, 0.86192095,
                                       -2.105352, 2.4041727, -1.5957686, 0.5])
        tail = scaled * exp2(-0.7213475204444817 * (x * x))
        tail if x < 0 else 1 - tail
    reference: erfc(-x / mp.sqrt(2)) / 2
    grad:
      x: dout * (0.3989422804014327 * exp(-0.5 * (x * x)))
    ulp:
      value: 4 + 6 * clip(-x, 0, 40) + 2 * clip(-x, 0, 40) ** 2
      grad: 16 + 2 * minimum(abs(x), 40) ** 2

  gelu:
    doc: |
      Gaussian error linear unit, `x` times the standard normal distribution function of `x`.

      The lower tail magnifies the rounding of its argument, so the bound grows there. The gradient
      crosses 0 near -0.75, and around there its bound is absolute.
    group: Activations
    inputs: *values
    params:
      approximate:
        type: [none, tanh]
        default: none
        doc: With `tanh`, the distribution function is replaced by the tanh of a cubic.
    formula: |
      bounded = clip(x, -40, 40)
      cubic = bounded * (1.5957691216057308 + 0.07135481627260025 * (bounded * bounded))
      weight = sigmoid(cubic) if approximate == "tanh" else _normal_cdf(x)
      where(x < -40, -40, x) * weight
    reference: |
      cubic = mp.sqrt(8 / mp.pi) * (x + 44715 * x ** 3 / 1000000)
      weight = 1 / (1 + mp.exp(-cubic)) if approximate == "tanh" else erfc(-x / mp.sqrt(2)) / 2
      -0.0 if x == -inf else x * weight
    grad:
      x: |
        logistic = _sigmoid_slope(cubic) * (1.5957691216057308 + 0.21406444881780073 * (bounded * bounded))
        normal = 0.3989422804014327 * exp(-0.5 * (bounded * bounded))
        dout * (weight + bounded * (logistic if approximate == "tanh" else normal))
    ulp:
      value: |
        depth = clip(-x, 0, 40)
        4 + 6 * depth + (0.4 * depth ** 3 if approximate == "tanh" else 2 * depth ** 2)
      grad: |
        depth = clip(-x, 0, 40)
        16 + 6 * depth + (0.4 * depth ** 3 if approximate == "tanh" else 2 * depth ** 2)
      floor: 0.125 if -1.25 < x < -0.4 else 0
    examples:
      - {args: [[-1.0, 0.0, 1.0]], out: [-0.158655, 0.0, 0.841345]}
      - {args: [1.0], params: {approximate: tanh}, out: 0.841192}

  mish:
    doc: |
      The activation `x * tanh(softplus(x))`.

      The gradient crosses 0 near -1.19, and around there its bound is absolute.
    group: Activations
    inputs: *values
    # tanh(softplus(x)) is rational in exp(x), and in exp(-x). The tail is scaled as in silu.
    formula: |
      far = x < -80
      w = exp(where(x < 0, where(far, x + 64, x), -x))
      t = where(far, 0, w)
      bounded = clip(x, -1000, 1000)
      divisor = where(x < 0, 2 + t * (2 + t), 1 + 2 * t * (1 + t))
      shortfall = where(x < 0, t + t * t, 2 * t * t) / divisor
      y = where(x < 0, bounded * w, x) * (1 - shortfall)
      where(far, y * EXP_MINUS_64, y)
    reference: -0.0 if x == -inf else x * mp.tanh(mp.log1p(mp.exp(x)))
    grad:
      x: |
        part = (4 * bounded * (1 + t) + where(x < 0, 2 + t, -2) * divisor) / (divisor * divisor)
        slope = where(x < 0, w * part, 1 + t * t * part)
        dout * where(far, slope * EXP_MINUS_64, slope)
    ulp:
      value: 4
      grad: 16
      floor: 0.125 if -2 < x < -0.6 else 0
    examples:
      - {args: [[-1.0, 0.0, 2.0]], out: [-0.303401, 0.0, 1.943959]}

  # Special functions

  logit:
    doc: Log-odds `log(x / (1 - x))`, the inverse of `sigmoid`. It is NaN outside [0, 1].
    group: Special functions
    inputs:
      x: Probabilities.
    params:
      eps:
        type: float
        default: null
        doc: If given, `x` is first limited to the interval from `eps` to `1 - eps`.
    requires: eps is None or 0 <= eps <= 0.5
    # log1p keeps the digits near one half. Tiny probabilities are scaled to keep the odds finite.
    formula: |
      tail = where(x < 0.5, x, 1 - x)
      p = tail if eps is None else where(tail < eps, eps, tail)
      tiny = 0 <= p < 1e-37
      y = log1p((1 - 2 * p) / where(tiny, abs(p) * 2.0 ** 54, p))
      size = where(tiny, y + 54 * LN2, y)
      where(x < 0.5, -size, size)
    reference: |
      p = x if eps is None else eps if x < eps else x
      q = 1 - x if eps is None else eps if 1 - x < eps else 1 - x
      mp.log(p if p <= q else 1 - q) - mp.log(q if q <= p else 1 - p)
    grad:
      x: |
        slope = dout / (x * (1 - x))
        slope if eps is None else where(tail < eps, 0, slope)
    ulp: *usual
    examples:
      - {args: [[0.5, 0.75, 0.0]], out: [0.0, 1.098612, -.inf]}
      - {args: [[0.0, 1.0]], params: {eps: 0.25}, out: [-1.098612, 1.098612]}

  erf:
    doc: The error function.
    group: Special functions
    inputs: *values
    kernel:
      c: erf(x)
      numpy: np.vectorize(math.erf, otypes=[np.float64])(x)
      imports: [math]
      jax: jax.lax.erf(x)
    reference: mp.erf(x)
    grad:
      x: dout * (TWO_OVER_SQRT_PI * _gaussian(x))
    ulp: *usual
    examples:
      - {args: [[0.0, 1.0, .inf]], out: [0.0, 0.842701, 1.0]}
    laws:
      - erf(-x) == -erf(x)

  erfc:
    doc: One minus the error function, accurate where that is tiny.
    group: Special functions
    inputs: *values
    kernel:
      c: erfc(x)
      numpy: np.vectorize(math.erfc, otypes=[np.float64])(x)
      imports: [math]
      jax: jax.lax.erfc(x)
    reference: mp.erfc(x)
    grad:
      x: dout * (-TWO_OVER_SQRT_PI * _gaussian(x))
    ulp: *usual
    examples:
      - {args: [[0.0, 10.0]], out: [1.0, 2.088488e-45]}

  _gaussian:
    doc: |
      The function `exp(-x * x)`, corrected for the rounding of the square.

      The gradient scales the result by `2 * x`, and with it the rounding of a subnormal one.
    inputs: *values
    formula: |
      bounded = clip(x, -30, 30)
      squared = bounded * bounded
      head = round(bounded * 256) * (1 / 256)
      lost = (head * head - squared) + (bounded - head) * (bounded + head)
      y = exp(-squared)
      y - y * lost
    reference: mp.exp(-x * x)
    grad:
      x: dout * (-2 * bounded * _gaussian(x))
    ulp:
      value: 4
      grad: 16 + 2 * minimum(abs(x), 30)

  erfinv:
    doc: Inverse of the error function. It is infinite at -1 and 1, and NaN beyond them.
    group: Special functions
    inputs: *values
    # The coefficients here and below are printed by tools/fit_special.py.
    formula: |
      w = -log((1 - x) * (1 + x))
      v = w - 2.5
      centre = polyval(v, [
          1.64533799430872e-19, 2.538203868845463e-18, -2.6645648809770092e-17,
          -1.0138086192836234e-16, 1.8941456297431503e-15, -3.177077584174987e-15,
          -7.610626530191807e-14, 5.3717803411669e-13, 9.114669783363668e-13,
          -3.110795974484731e-11, 1.1960729171935375e-10, 9.073147838739175e-10,
          -1.0861169521763927e-08, 1.3416788811913557e-08, 4.78725219198754e-07,
          -3.416619584862394e-06, -4.996079599279791e-06, 0.00021825026433935945,
          -0.0012527079078109066, -0.004177317724382887, 0.246640276744167, 1.501409351110792,
      ]) if dtype_bits == 64 else polyval(v, [
          -8.236559e-09, 2.8210689e-08, 4.5995014e-07, -3.5239107e-06, -4.943488e-06,
          0.00021857809, -0.0012527556, -0.004177669, 0.24664028, 1.5014094,
      ])
      v = sqrt(w) - (4 if dtype_bits == 64 else 3)
      tail = polyval(v, [
          -2.1657013641200022e-16, 5.822393295244304e-16, 8.326417594243288e-15,
          -3.6485105809175906e-14, -5.383651483198572e-14, 5.127475139704892e-13,
          -5.189190970371184e-13, -1.6705295033288505e-12, 3.686287021330154e-12,
          -6.657304958615082e-12, 4.2948813985687796e-11, -1.1035201993512454e-10,
          -1.1862343501193229e-10, 1.5427347611381606e-09, -4.736776938130577e-09,
          5.4699978073413574e-09, 1.5038216882232197e-08, -9.360191519373465e-08,
          2.3903681612139464e-07, -2.748269821944597e-07, -4.1576628920910327e-07,
          3.014837629836223e-06, -8.879626286930967e-06, 1.8672093581053314e-05,
          -3.2549182148608394e-05, 5.567494867329731e-05, -0.0001178647911206061,
          0.00032095504427327514, -0.0008689918051239474, 0.0012598472670842385, 1.009493253245423,
          3.839783797411554,
      ]) if dtype_bits == 64 else polyval(v, [
          -0.00020721187, 0.00010235922, 0.0013621364, -0.0036744473, 0.005731581, -0.0076225167,
          0.009440661, 1.0016742, 2.8329768,
      ])
      x * where(w < 5, centre, where(w == inf, inf, tail))
    reference: mp.erfinv(x)
    grad:
      x: dout * _erfinv_slope(x)
    ulp: *usual
    examples:
      - {args: [[0.0, 0.5, 1.0]], out: [0.0, 0.476936, .inf]}
    laws:
      - erfinv(-x) == -erfinv(x)

  _erfinv_slope:
    doc: Derivative of `erfinv`.
    inputs: *values
    # exp(y * y) alone would magnify the error of y. Times erfc(y) it does not, and the exact
    # erfc(y) is 1 - abs(x).
    formula: |
      y = abs(erfinv(x))
      where(y == inf, inf, erfc(y) / (TWO_OVER_SQRT_PI * _gaussian(y) * (1 - abs(x))))
    reference: mp.sqrt(mp.pi) / 2 * mp.exp(mp.erfinv(x) ** 2)
    grad:
      x: dout * (2 * erfinv(x) * out * out)
    ulp: {value: 12, grad: 32}

  lgamma:
    doc: |
      Logarithm of the absolute value of the gamma function.

      It is `inf` at 0, at the negative integers and at both infinities. Below -0.5 it is a
      difference of two terms that cancel at its roots, so the bound there is absolute.
    group: Special functions
    inputs: *values
    # Up to 8 the roots at 1 and 2 are factored out, near 0 after one step of the recurrence.
    # Stirling's series takes over from there, and negative arguments are reflected. `lost` is the
    # rounding of the divisor, which would otherwise take the error past the bound.
    formula: |
      y = abs(x)
      small = y < 0.5
      large = y >= 8
      divisor = where(small, x + 3, y + 2)
      lost = where(small, x - (divisor - 3), y - (divisor - 2))
      v = where(large, 1, where(small, x - 1, y - 2)) / where(large, y, divisor)
      smooth = polyval(v, [
          0.015676623064306155, 1.4931009974112481, -0.027757889760297957, -2.7251369372579295,
          0.028240236539565595, 2.7422308040159753, -0.014807751536887556, -1.4993065667866068,
          0.007778207194648862, 0.7165032341614163, -0.0001579113174406781, -0.08599734672629929,
          0.002342987291907404, 0.1390043596471301, 0.0023577451798107393, 0.10868342951587369,
          0.003019900788795055, 0.1294393958945307, 0.0038728020599434424, 0.1479319971194097,
          0.00516168836135459, 0.17378703730133918, 0.00722253913138331, 0.21055781624382858,
          0.010824320436179249, 0.2672533561749745, 0.01796045632194264, 0.36658601837930077,
          0.03483377778375248, 0.5907437265685908, 0.08606051360420582, -0.3088626596061315,
      ]) if dtype_bits == 64 else polyval(v, [
          0.567735, 0.012920524, -0.17974554, -0.0007336004, 0.28518337, 0.00893893, 0.19084537,
          0.010575006, 0.2690524, 0.01797789, 0.3665117, 0.03483329, 0.5907446, 0.08606052,
          -0.30886266,
      ])
      roots = where(small, x, y - 1) * v
      middle = 2 * roots + roots * (smooth - 0.5 * lost * (1 - v))
      logarithm = log(where(small, y, 0.125 * y))
      series = polyval(v * v, [
          0.000758649132786727, -0.0005937982382405687, 0.0007936391265830996,
          -0.002777777735327823, 0.08333333333328095,
      ]) if dtype_bits == 64 else polyval(v * v, [
          -0.0027598022, 0.08333324,
      ])
      stirling = (y - 0.5) * (logarithm + 1.079441541679836) + (0.4189385332046727 + v * series)
      direct = where(large, stirling, where(small, middle - logarithm, middle))
      offset = abs(x - round(x))
      reflected = -log(y * (1 / pi) * sin(pi * offset)) - direct
      where(x <= -0.5, where(offset > 0, reflected, inf), direct)
    reference: inf if isinf(x) or (x <= 0 and x == floor(x)) else mp.re(mp.loggamma(x))
    grad:
      x: dout * digamma(x)
    ulp:
      value: 4
      grad: 16
      floor: minimum(2 - 2 * x, 40) if x <= -0.5 else 1 if x < -0.25 else 0
    examples:
      - {args: [[0.5, 1.0, 5.0, -2.0]], out: [0.572365, 0.0, 3.178054, .inf]}

  digamma:
    doc: |
      Derivative of `lgamma`.

      It is `-inf` at 0, `inf` at -0 and NaN at the negative integers. Below -0.25 it is a sum of
      terms that cancel at its roots, so the bound there is absolute.
    group: Special functions
    inputs: *values
    # As lgamma, around the dtype's nearest number to the one positive root.
    formula: |
      root = 1.4616321449683622 if dtype_bits == 64 else 1.4616321325302124
      at_root = -9.241265521729427e-17 if dtype_bits == 64 else -1.203605254910667e-08
      y = abs(x)
      small = y < 0.5
      divisor = where(small, x + 3, y + 2)
      lost = where(small, x - (divisor - 3), y - (divisor - 2))
      v = where(small, x - (root - 1), y - root) / divisor
      smooth = polyval(v, [
          -24840.6773257946, 95447.86503759075, -138516.57580762214, 74740.06838385796,
          21556.03434689306, -37817.181450454154, -2352.7831320929204, 20792.03251193025,
          -10068.104207761799, 672.4408631955329, -455.88701254316885, 1726.4831434294022,
          -1464.3747941924798, 879.1891902978938, -595.439182342451, 453.10210683562724,
          -337.11523759895016, 245.33220588497625, -178.67073124526647, 130.73521787718818,
          -95.45345583816263, 69.88690344916007, -50.933720708810405, 37.37504937457494,
          -27.148003535325397, 20.024688303519977, -14.428895080728811, 10.780882454050962,
          -7.612216963497359, 5.895879182367919, -3.9395288579763905, 3.4612231408768066,
          -1.9558601460990899, -0.6502746493647993,
      ]) if dtype_bits == 64 else polyval(v, [
          -155.11165, 318.21207, -218.18333, 47.41492, -13.792365, 34.942867, -31.94438, 20.725748,
          -14.117311, 10.726667, -7.6222043, 5.8975897, -3.9393988, 3.4612038, -1.9558605,
          -0.6502746,
      ])
      middle = 4 * v + (v * (smooth - lost * (1 - v)) + at_root)
      r = 1 / y
      series = polyval(r * r, [
          -0.014896319208185065, 0.007359007174005166, -0.0041627229814480745,
          0.003968216590539143, -0.008333333166117415, 0.08333333333307516,
      ]) if dtype_bits == 64 else polyval(r * r, [
          -0.008179352, 0.08333194,
      ])
      direct = where(y < 6, middle, log(y) - r * (0.5 + r * series))
      offset = y - round(y)
      cotangent = polyval(offset * offset, [
          -16.100572945423664, 14.159870384501763, -11.431435492479364, 1.4317456945501832,
          -2.8437566620462773, -1.8545287395888297, -2.0178787764880957, -1.998565793423806,
          -2.0005872915272493, -2.0019851995170277, -2.008154818339676, -2.0346861222873214,
          -2.164646467435752, -3.289868133696415, 1.0,
      ]) if dtype_bits == 64 else polyval(offset * offset, [
          -6.12428, 0.04303086, -2.4774575, -1.9496013, -2.0384731, -2.1645315, -3.2898693, 1.0,
      ])
      reflected = where(offset == 0, nan, direct + r + cotangent / offset)
      where(small, direct - copysign(r, x), where(x < 0, reflected, direct))
    reference: -1 / x if x == 0 else nan if x < 0 and x == floor(x) else mp.digamma(x)
    grad:
      x: dout * _trigamma(x)
    ulp:
      value: 4
      grad: 16
      floor: 4 + log(1 - x) if -inf < x < -0.25 else 0
    examples:
      - {args: [[1.0, 2.0, 0.5]], out: [-0.577216, 0.422784, -1.96351]}

  _trigamma:
    doc: Derivative of `digamma`. Higher derivatives are derived from this formula.
    inputs: *values
    # Ten steps of the recurrence, then the asymptotic series in Bernoulli numbers.
    formula: |
      y = where(x < 0, 1 - x, x)
      r = 1 / (y + 10)
      bernoulli = polyval(r * r, [-3617 / 510, 7 / 6, -691 / 2730, 5 / 66, -1 / 30, 1 / 42, -1 / 30, 1 / 6])
      total = r + r * r * (0.5 + r * bernoulli)
      for step in range(10):
          total = total + (1 / (y + (9 - step))) ** 2
      where(x < 0, (pi / sin(pi * (x - round(x)))) ** 2 - total, total)
    reference: |
      total = mp.psi(1, 1 - x if x < 0 else x)
      inf if x == 0 else (mp.pi / mp.sinpi(x)) ** 2 - total if x < 0 else total
    ulp:
      value: 12
      grad: 32
      floor: 8 if x < 0 else 0

  # Reductions, scans and rows

  sum:
    doc: |
      Sum of the elements along some axes.

      Floats are added in pairs along every axis, so the error grows as the logarithm of the count.
      Terms can cancel, so it has no bound in ULP of the result.
    group: Reductions
    inputs: &elements
      x: Input values.
    dtypes: all
    promote: accumulate
    reduce: {op: add, identity: 0}
    grad:
      x: dout
    examples:
      - {args: [[[1, 2], [3, 4]]], out: 10}
      - {args: [[[1, 2], [3, 4]]], params: {axis: 0}, out: [4, 6]}

  prod:
    doc: |
      Product of the elements along some axes.

      The gradient is the product of the other elements. Nothing is divided, so it is right at zeros.
      Each factor adds a rounding and a partial product can overflow, so no fixed bound holds.
    group: Reductions
    inputs: *elements
    dtypes: all
    promote: accumulate
    reduce: {op: multiply, identity: 1}
    grad:
      x:
        python: |
          axes = list(range(x.ndim)) if axis is None else [axis] if isinstance(axis, int) else axis
          last = [each % x.ndim for each in axes]
          order = [each for each in range(x.ndim) if each not in last] + last
          moved = permute_dims(x, order)
          rest = moved.shape[: x.ndim - len(last)]
          rows = reshape(moved, (*rest, -1 if 0 not in x.shape else 0))
          before = cumulative_prod(rows, axis=-1, include_initial=True)
          after = flip(cumulative_prod(flip(rows, axis=-1), axis=-1, include_initial=True), axis=-1)
          others = multiply(getitem(before, (..., slice(-1))), getitem(after, (..., slice(1, None))))
          scaled = reshape(multiply(reshape(dout, (*rest, 1)), others), moved.shape)
          permute_dims(scaled, [order.index(each) for each in range(x.ndim)])
    examples:
      - {args: [[[1, 2], [3, 4]]], params: {axis: 1}, out: [2, 12]}

  max:
    doc: |
      Largest element along some axes.

      A NaN among them gives NaN. Equal elements share the gradient evenly.
    group: Reductions
    inputs: *elements
    dtypes: *ordered
    reduce: {op: maximum}
    grad: &shared_evenly
      x: |
        taken = x == out or isnan(x)
        where(taken, dout / sum(astype(taken, x.dtype), axis=axis, keepdims=True), 0)
    ulp: {value: 0, grad: 1}
    examples:
      - {args: [[[1, 5], [7, 2]]], params: {axis: 1}, out: [5, 7]}

  min:
    doc: |
      Smallest element along some axes.

      A NaN among them gives NaN. Equal elements share the gradient evenly.
    group: Reductions
    inputs: *elements
    dtypes: *ordered
    reduce: {op: minimum}
    grad: *shared_evenly
    ulp: {value: 0, grad: 1}
    examples:
      - {args: [[[1, 5], [7, 2]]], params: {axis: 1}, out: [1, 2]}

  argmax:
    doc: |
      Index of the largest element along an axis.

      Of equal elements it is the first, and a NaN counts as the largest.
    group: Reductions
    inputs: *elements
    params: &one_axis_or_flat
      axis: {type: axis, default: null, doc: 'The axis to search. By default, the flattened array.'}
    dtypes: *ordered
    result: int64
    reduce: {op: maximum, position: true}
    examples:
      - {args: [[2.0, 9.0, 9.0, 1.0]], out: 1}

  argmin:
    doc: |
      Index of the smallest element along an axis.

      Of equal elements it is the first, and a NaN counts as the smallest.
    group: Reductions
    inputs: *elements
    params: *one_axis_or_flat
    dtypes: *ordered
    result: int64
    reduce: {op: minimum, position: true}
    examples:
      - {args: [[[2, 9], [1, 9]]], params: {axis: 0}, out: [1, 0]}

  all:
    doc: Whether every element along some axes is nonzero.
    group: Reductions
    inputs: *elements
    params: &reducing
      axis: &reduced_axes {type: axes, default: null, doc: 'The axis or axes to reduce. By default, all of them.'}
      keepdims: &keepdims {default: false, doc: 'Whether the reduced axes stay, with length 1.'}
    dtypes: all
    result: bool
    formula:
      bool: _every(x, axis=axis, keepdims=keepdims)
      numeric: _every(x != 0, axis=axis, keepdims=keepdims)
    examples:
      - {args: [[[1, 0], [2, 3]]], params: {axis: 1}, out: [false, true]}

  any:
    doc: Whether some element along some axes is nonzero.
    group: Reductions
    inputs: *elements
    params: *reducing
    dtypes: all
    result: bool
    formula:
      bool: _some(x, axis=axis, keepdims=keepdims)
      numeric: _some(x != 0, axis=axis, keepdims=keepdims)
    examples:
      - {args: [[[0, 0], [0, 3]]], params: {axis: 1}, out: [false, true]}

  _every:
    doc: Whether every element is true.
    inputs: [x]
    dtypes: bool
    reduce: {op: logical_and, identity: True}

  _some:
    doc: Whether some element is true.
    inputs: [x]
    dtypes: bool
    reduce: {op: logical_or, identity: False}

  count_nonzero:
    doc: How many elements along some axes are nonzero.
    group: Reductions
    inputs: *elements
    params: *reducing
    dtypes: all
    result: int64
    formula: sum(x != False, axis=axis, keepdims=keepdims)
    examples:
      - {args: [[0.0, 2.0, .nan, -0.0]], out: 2}

  mean:
    doc: |
      Arithmetic mean along some axes.

      The mean of no elements is NaN. As for `sum`, terms can cancel, so no bound in ULP holds.
    group: Statistics
    inputs: *elements
    params: *reducing
    dtypes: [floating, complex]
    formula: sum(x, axis=axis, keepdims=keepdims) / size(x, axis)
    examples:
      - {args: [[[1.0, 2.0], [3.0, 6.0]]], params: {axis: 0}, out: [2.0, 4.0]}

  var:
    doc: |
      Variance along some axes.

      The mean is taken out first, so a large mean costs no accuracy. Where `correction` is not less
      than the count, the result is NaN. No bound in ULP holds: elements that are nearly equal lose
      digits to the rounding of their mean.
    group: Statistics
    inputs: *elements
    params: &spread
      axis: *reduced_axes
      correction: {default: 0.0, doc: 'What to take from the count: 1 gives the sample estimate.'}
      keepdims: *keepdims
    dtypes: [floating, complex]
    result: real
    formula:
      floating: |
        total = sum(_squared_deviations(x, axis), axis=axis, keepdims=keepdims)
        total / (size(x, axis) - correction if size(x, axis) > correction else nan)
      complex: |
        total = _squared_deviations(real(x), axis) + _squared_deviations(imag(x), axis)
        count = size(x, axis) - correction if size(x, axis) > correction else nan
        sum(total, axis=axis, keepdims=keepdims) / count
    examples:
      - {args: [[1.0, 2.0, 3.0, 6.0]], out: 3.5}
      - {args: [[1.0, 2.0, 3.0, 6.0]], params: {correction: 1}, out: 4.66667}

  _squared_deviations:
    doc: Sum of the squared distances from the mean, with the reduced axes kept.
    inputs: [x]
    params: &along_axes
      axis: {type: axes, default: null}
    formula: |
      centred = x - mean(x, axis=axis, keepdims=True)
      sum(centred * centred, axis=axis, keepdims=True)
    grad:
      x: 2 * dout * centred

  std:
    doc: |
      Standard deviation along some axes.

      It is the square root of `var`, and has no bound in ULP either. Where all elements are equal,
      the gradient is 0.
    group: Statistics
    inputs: *elements
    params: *spread
    dtypes: [floating, complex]
    result: real
    formula: |
      variance = var(x, axis=axis, correction=correction, keepdims=keepdims)
      0 if variance == 0 else sqrt(variance)
    examples:
      - {args: [[1.0, 3.0]], out: 1.0}

  vector_norm:
    doc: |
      Norm of the elements along some axes.

      Squares and powers are scaled, so that nothing overflows or underflows on the way. At the
      origin the gradient is 0. The error grows with the count, and as `ord` nears 0, so no fixed
      bound holds.
    group: Statistics
    inputs: *elements
    params:
      axis: *reduced_axes
      keepdims: *keepdims
      ord:
        default: 2.0
        doc: 'The power: `inf` and `-inf` give the extreme magnitudes, and 0 counts the nonzero.'
    dtypes: [floating, complex]
    result: real
    formula:
      floating: sum(_norm(x, axis, ord), axis=axis, keepdims=keepdims)
      complex: sum(_norm(abs(x), axis, ord), axis=axis, keepdims=keepdims)
    examples:
      - {args: [[3.0, -4.0]], out: 5.0}
      - {args: [[3.0, -4.0]], params: {ord: 1}, out: 7.0}

  _norm:
    doc: The norm of real values, with the reduced axes kept.
    inputs: [x]
    params:
      <<: *along_axes
      ord: 2.0
    formula: |
      euclidean = _euclidean_norm(x, axis)
      taxicab = sum(abs(x), axis=axis, keepdims=True)
      count = astype(count_nonzero(x, axis=axis, keepdims=True), x.dtype)
      largest = maximum(_largest(abs(x), axis=axis, keepdims=True), 0)
      smallest = -_largest(-abs(x), axis=axis, keepdims=True)
      scale = _as_scale(largest if ord > 0 else smallest)
      powers = 0 ** ord if x == 0 else (abs(x) / scale) ** ord
      total = sum(powers, axis=axis, keepdims=True)
      general = 0 ** (1 / ord) if total == 0 else scale * total ** (1 / ord)
      (euclidean if ord == 2 else taxicab if ord == 1 else count if ord == 0
       else largest if ord == inf else smallest if ord == -inf else general)

  _euclidean_norm:
    doc: The square root of the sum of squares, with the reduced axes kept.
    inputs: [x]
    params: *along_axes
    formula:
      floating: sqrt(sum(astype(x, float64) ** 2, axis=axis, keepdims=True))
      # In one pass, the squares are added as they are, and scaled up or down where that is needed.
      float64: |
        large = abs(x) > 2.0 ** 400
        scaled = x * (2.0 ** -600 if large else 2.0 ** 600 if abs(x) < 2.0 ** -400 else 0.0)
        plain = sum(x * x, axis=axis, keepdims=True)
        high = sum(scaled * scaled if large else 0, axis=axis, keepdims=True)
        low = sum(0 if large else scaled * scaled, axis=axis, keepdims=True)
        overflows, underflows = plain == inf, plain < 2.0 ** -900
        root = sqrt(high if overflows else low if underflows else plain)
        root * (2.0 ** 600 if overflows else 2.0 ** -600 if underflows else 1.0)
    reference: sqrt(sum(x * x, axis=axis, keepdims=True))
    ulp: {value: {float32: 1}}
    grad:
      x: dout * (x / (1 if out == 0 else out))

  _as_scale:
    doc: A magnitude to divide by, or 1 where it cannot be one.
    inputs: [x]
    formula: x if 0 < x < inf else 1

  _largest:
    doc: As `max`, but that of no elements is -inf.
    inputs: [x]
    reduce: {op: maximum, identity: -inf}
    grad: *shared_evenly

  cumulative_sum:
    doc: |
      Running sum along an axis.

      It is added up in blocks, so it stays accurate over many elements, and it never steps down
      where they are not negative. Terms can cancel, so no bound in ULP holds.
    group: Scans
    inputs: *elements
    dtypes: all
    promote: accumulate
    scan: {op: add, identity: 0}
    grad:
      x:
        python: |
          axis = (axis or 0) % dout.ndim
          totals = flip(cumulative_sum(flip(dout, axis=axis), axis=axis), axis=axis)
          getitem(totals, (*[slice(None)] * axis, slice(int(include_initial), None)))
    examples:
      - {args: [[1, 2, 3]], out: [1, 3, 6]}
      - {args: [[1, 2, 3]], params: {include_initial: true}, out: [0, 1, 3, 6]}
    aliases: [cumsum]

  cumulative_prod:
    doc: |
      Running product along an axis.

      Its gradient divides by nothing, so it is right at zeros. As for `prod`, no fixed bound holds.
    group: Scans
    inputs: *elements
    dtypes: all
    promote: accumulate
    scan: {op: multiply, identity: 1}
    grad:
      x:
        python: |
          axis = (axis or 0) % x.ndim
          whole = [slice(None)] * axis
          flowing = getitem(dout, (*whole, slice(int(include_initial), None)))
          before = getitem(cumulative_prod(x, axis=axis, include_initial=True), (*whole, slice(-1)))
          multiply(before, ow._carry_back(roll(x, -1, axis=axis), flowing, axis))
    examples:
      - {args: [[1, 2, 3]], out: [1, 2, 6]}
    aliases: [cumprod]

  logcumsumexp:
    doc: |
      Logarithm of the running sum of exponentials along an axis.

      Near 0 its error is absolute, so no bound in ULP holds.
    group: Scans
    inputs: *elements
    scan: {op: logaddexp, identity: -inf}
    grad:
      x:
        python: |
          axis = (axis or 0) % x.ndim
          rest = (*[slice(None)] * axis, slice(int(include_initial), None))
          total, flowing = getitem(out, rest), getitem(dout, rest)
          fading = ow._share(total, roll(total, -1, axis=axis))
          multiply(ow._share(x, total), ow._carry_back(fading, flowing, axis))
    examples:
      - {args: [[-.inf, 0.0, 0.0]], out: [-.inf, 0.0, 0.693147]}

  _share:
    doc: The part of a total that one term is, given the logarithms of both. No term has none.
    inputs: [term, total]
    formula: 0 if term == -inf or term > total else 1 if term == inf else exp(term - total)

  _carry_back:
    doc: Solves `y[i] = b[i] + a[i] * y[i + 1]` from the end of an axis. The last `a` is not used.
    inputs: [a, b]
    params:
      axis: {type: axis, default: 0}
    broadcast: same_shape
    shape: along(b, axis)
    kernel:
      numpy: |
        a, y = np.moveaxis(a, axis, 0).copy(), np.moveaxis(b, axis, 0).copy()
        for step in (2**k for k in range(max(len(y) - 1, 0).bit_length())):
            y[:-step] += np.where(y[step:] == 0, 0, a[:-step] * y[step:])
            a[:-step] = np.where((a[:-step] == 0) | (a[step:] == 0), 0, a[:-step] * a[step:])
        return np.moveaxis(y, 0, axis)
      torch: |
        a, y = a.movedim(axis, 0), b.movedim(axis, 0)
        for step in (2**k for k in range(max(len(y) - 1, 0).bit_length())):
            y = torch.cat([y[:-step] + a[:-step] * y[step:], y[-step:]])
            a = torch.cat([a[:-step] * a[step:], a[-step:]])
        return y.movedim(0, axis)
      jax: |
        def join(later, here):
            return here[0] * later[0], here[1] + here[0] * later[1]
        return jax.lax.associative_scan(join, (a, b), reverse=True, axis=axis % b.ndim)[1]
    grad:
      a:
        python: |
          ahead = flip(ow._carry_back(flip(roll(a, 1, axis=axis), axis=axis), flip(dout, axis=axis), axis), axis=axis)
          whole = [slice(None)] * (axis % a.ndim)
          used = multiply(getitem(ahead, (*whole, slice(-1))), getitem(out, (*whole, slice(1, None))))
          concat([used, zeros_like(getitem(out, (*whole, slice(1))))], axis=axis)
      b:
        python: |
          flip(ow._carry_back(flip(roll(a, 1, axis=axis), axis=axis), flip(dout, axis=axis), axis), axis=axis)
    examples:
      - {args: [[2.0, 3.0, 9.0], [1.0, 1.0, 1.0]], out: [9.0, 4.0, 1.0]}

  logsumexp:
    doc: |
      Logarithm of the sum of exponentials along some axes.

      No exponential overflows. For no elements, or only `-inf`, it is `-inf` with a gradient of 0.
      Near 0 its error is absolute, so no bound in ULP holds.
    group: Rows
    inputs: *elements
    params: *reducing
    formula: sum(_logsumexp(x, axis), axis=axis, keepdims=keepdims)
    examples:
      - {args: [[1000.0, 1000.0]], out: 1000.693147}

  _logsumexp:
    doc: As `logsumexp`, with the reduced axes kept.
    inputs: [x]
    params: *along_axes
    formula: |
      peak = _peak(x, axis)
      weights = exp(x - peak)
      total = sum(weights, axis=axis, keepdims=True)
      peak + _log_total(x - peak, axis)
    grad:
      x: weights * (dout / (1 if total == 0 else total))

  _log_total:
    doc: |
      Logarithm of the sum of exponentials of values whose largest is 0.

      The terms that are 1 are counted apart, so that they do not absorb the small ones.
    inputs: [x]
    params: *along_axes
    formula: |
      ones = sum(astype(x == 0, x.dtype), axis=axis, keepdims=True)
      log1p(sum(0 if x == 0 else exp(x), axis=axis, keepdims=True) + (ones - 1))
    grad:
      x: dout * exp(x - out)

  _peak:
    doc: The largest element if it is finite, or else 0.
    inputs: [x]
    params: *along_axes
    formula: |
      largest = _largest(x, axis=axis, keepdims=True)
      largest if isfinite(largest) else 0

  softmax:
    doc: |
      Exponentials scaled to sum to one along an axis.

      The error grows with the length of a row and with a logit's distance from the largest, so no
      fixed bound holds.
    group: Rows
    inputs: &logits
      x: Logits. Those that are `-inf` are masked out.
    params: &along_rows
      axis: &row_axes {type: axes, default: -1, doc: The axis or axes that make up a row.}
    formula: |
      weights = exp(x - _peak(x, axis))
      weights * (1 / sum(weights, axis=axis, keepdims=True))
    grad:
      x: out * (dout - sum(dout * out, axis=axis, keepdims=True))
    examples:
      - {args: [[900.0, 901.0, 902.0]], out: [0.0900306, 0.244728, 0.665241]}

  log_softmax:
    doc: |
      Logarithm of `softmax`, which stays finite where that underflows.

      Near 0 its error is absolute, so no bound in ULP holds.
    group: Rows
    inputs: *logits
    params: *along_rows
    formula: |
      shifted = x - _peak(x, axis)
      shifted - _log_total(shifted, axis)
    grad:
      x: dout - exp(out) * sum(dout, axis=axis, keepdims=True)
    examples:
      - {args: [[0.0, -1000.0]], out: [0.0, -1000.0]}

  layer_norm:
    doc: |
      Each row shifted and scaled to mean 0 and variance 1, then scaled and shifted as given.

      An element near the mean cancels with it, so no bound in ULP holds.
    group: Rows
    inputs:
      x: Input values.
      weight: &weight {doc: What to multiply the result by., optional: true}
      bias: {doc: What to add last., optional: true}
    params:
      axis: *row_axes
      eps: {default: 1e-5, doc: What is added to the variance.}
    requires: eps >= 0
    formula: |
      centred = x - mean(x, axis=axis, keepdims=True)
      scale = rsqrt(mean(centred * centred, axis=axis, keepdims=True) + eps)
      normal = centred * scale
      weighted = normal if weight is None else normal * weight
      weighted if bias is None else weighted + bias
    examples:
      - {args: [[1.0, 2.0, 3.0]], out: [-1.22474, 0.0, 1.22474]}

  rms_norm:
    doc: |
      Each row divided by its root mean square, then scaled as given.

      The squares can overflow or underflow, so no bound in ULP holds.
    group: Rows
    inputs:
      x: Input values.
      weight: *weight
    params:
      axis: *row_axes
      eps:
        type: float
        default: null
        doc: What is added to the mean square. By default, as in PyTorch, the dtype's epsilon.
    requires: eps is None or eps >= 0
    formula: |
      floor = (2.0 ** -23 if dtype_bits <= 32 else dtype_eps) if eps is None else eps
      normal = x * rsqrt(mean(x * x, axis=axis, keepdims=True) + floor)
      normal if weight is None else normal * weight
    examples:
      - {args: [[3.0, 4.0]], out: [0.848528, 1.13137]}

  # Creation and structure

  empty:
    doc: A new array whose elements are not set.
    <<: &creation
      group: Creation
      params:
        shape: &new_shape {type: shape, doc: The length of each axis.}
        dtype: &new_dtype {type: dtype, default: null, doc: 'The dtype. By default, float64.'}
        device: &device {type: device, default: null, doc: Where the result lives.}
      dtypes: all
      shape: given(shape)
    effect: random
    kernel:
      numpy: np.empty(shape, dtype)
    examples:
      - {args: [], params: {shape: [2, 0]}, out: [[], []]}

  zeros:
    doc: A new array of zeros.
    <<: *creation
    kernel:
      numpy: np.zeros(shape, dtype)
    examples:
      - {args: [], params: {shape: [2, 3]}, out: [[0, 0, 0], [0, 0, 0]]}

  ones:
    doc: A new array of ones.
    <<: *creation
    kernel:
      numpy: np.ones(shape, dtype)
    examples:
      - {args: [], params: {shape: 3, dtype: int8}, out: [1, 1, 1]}

  full:
    doc: |
      A new array with one value in every element.

      Paddle's `fill_constant` takes the dtype before the value; here it comes after.
    <<: *creation
    params:
      shape: *new_shape
      fill_value: &fill_value {type: scalar, doc: The value of every element.}
      dtype: {type: dtype, default: null, doc: 'The dtype. By default, that of `fill_value`.'}
      device: *device
    kernel:
      numpy: np.full(shape, fill_value, dtype or type(fill_value))
    examples:
      - {args: [], params: {shape: [2, 2], fill_value: 7}, out: [[7, 7], [7, 7]]}
    aliases: [fill_constant]

  empty_like:
    doc: A new array with the shape of another, whose elements are not set.
    <<: &likeness
      group: Creation
      inputs:
        x: {doc: The array whose shape and dtype are taken., dtypes: all}
      params:
        dtype: &like_dtype {type: dtype, default: null, doc: 'The dtype. By default, that of `x`.'}
        device: *device
      dtypes: all
      promote: first
      shape: ()->()
      grad: zero
    effect: random
    kernel:
      numpy: np.empty_like(x, dtype)
      torch: torch.empty_like(x, dtype=dtype and getattr(torch, dtype.name))
    examples:
      - {args: [[[], []]], out: [[], []]}

  zeros_like:
    doc: Zeros in the shape of another array.
    <<: *likeness
    kernel:
      c: '0'
      numpy: np.zeros_like(x, dtype)
      torch: torch.zeros_like(x, dtype=dtype and getattr(torch, dtype.name))
    reference: '0'
    ulp: 0
    examples:
      - {args: [[[1, 2], [3, 4]]], out: [[0, 0], [0, 0]]}

  ones_like:
    doc: Ones in the shape of another array.
    <<: *likeness
    kernel:
      c: '1'
      numpy: np.ones_like(x, dtype)
      torch: torch.ones_like(x, dtype=dtype and getattr(torch, dtype.name))
    reference: '1'
    ulp: 0
    examples:
      - {args: [[0.5, 2.5]], out: [1, 1]}

  full_like:
    doc: One value in the shape of another array.
    <<: *likeness
    params:
      fill_value: *fill_value
      dtype: *like_dtype
      device: *device
    kernel:
      c: fill_value
      numpy: np.full_like(x, fill_value, dtype)
      torch: torch.full_like(x, fill_value, dtype=dtype and getattr(torch, dtype.name))
    reference: fill_value
    ulp: 0.5
    examples:
      - {args: [[0.5, 2.5]], params: {fill_value: -1.5}, out: [-1.5, -1.5]}

  _zeros:
    doc: Zeros of a given shape, in the dtype of another array and of its kind.
    inputs:
      x: The array whose dtype and kind are taken.
    params:
      shape: *new_shape
    dtypes: all
    shape: given(shape)
    kernel:
      numpy: np.zeros(shape, x.dtype)
      torch: x.new_zeros(shape)
      jax: jnp.zeros(shape, x.dtype)
    grad: zero
    examples:
      - {args: [[1.5]], params: {shape: 2}, out: [0, 0]}

  arange:
    doc: |
      Evenly spaced values from `start` up to, but not including, `stop`.

      With a step that is not whole, rounding may add or drop the last value: prefer `linspace`.
    group: Creation
    params:
      start: {type: scalar, doc: 'The first value or, without `stop`, the end of a range from 0.'}
      stop: {type: scalar, default: null, doc: The end of the range.}
      step: {type: scalar, default: 1, doc: The distance between neighbours.}
      dtype:
        type: dtype
        default: null
        doc: The dtype. By default, int64 if all three are integers, and otherwise float64.
      device: *device
    dtypes: numeric
    shape: stepped(start, stop, step)
    kernel:
      numpy: |
        if stop is None:
            start, stop = 0, start
        if type(start) is type(stop) is type(step) is int:
            # NumPy counts the steps in floating point, which is exact only if they end on `stop`.
            stop, dtype = start + len(range(start, stop, step)) * step, dtype or np.int64
        np.arange(start, stop, step, dtype)
    examples:
      - {args: [], params: {start: 4}, out: [0, 1, 2, 3]}
      - {args: [], params: {start: 1, stop: 0, step: -0.25}, out: [1, 0.75, 0.5, 0.25]}

  linspace:
    doc: A given number of evenly spaced values from `start` to `stop`.
    group: Creation
    params:
      start: {type: scalar, doc: The first value.}
      stop: {type: scalar, doc: The end of the interval.}
      num: {type: int, doc: How many values there are.}
      dtype:
        type: dtype
        default: null
        doc: The dtype. By default float64, or complex128 if an end is complex.
      device: *device
      endpoint: {default: true, doc: Whether `stop` is the last value.}
    dtypes: numeric
    promote: to_float
    shape: given(num)
    kernel:
      numpy: np.linspace(start * 1.0, stop * 1.0, num, endpoint, dtype=dtype)
    examples:
      - {args: [], params: {start: 0, stop: 1, num: 5}, out: [0, 0.25, 0.5, 0.75, 1]}

  eye:
    doc: A matrix with ones on a diagonal and zeros elsewhere.
    group: Creation
    params:
      n_rows: {type: int, doc: The number of rows.}
      n_cols: {type: int, default: null, doc: 'The number of columns. By default, `n_rows`.'}
      k: &diagonal {default: 0, doc: 'Which diagonal: 0 is the main one, and 1 is above it.'}
      dtype: *new_dtype
      device: *device
    dtypes: all
    shape: matrix(n_rows, n_cols)
    kernel:
      numpy: np.eye(n_rows, n_cols, k, dtype)
    examples:
      - {args: [], params: {n_rows: 2, n_cols: 3, k: 1}, out: [[0, 1, 0], [0, 0, 1]]}

  uniform:
    doc: |
      Random values, evenly distributed from `low` up to, but not including, `high`.

      They are drawn in float64 by NumPy's default generator, and then rounded.
    group: Creation
    params:
      shape: *new_shape
      low: {default: 0.0, doc: The least value.}
      high: {default: 1.0, doc: The bound above the values.}
      seed: {type: int, default: null, doc: 'Makes the draw repeatable. By default, each differs.'}
      dtype: *new_dtype
      device: *device
    shape: given(shape)
    effect: random
    requires: dtype_min <= low <= high <= dtype_max and (seed is None or seed >= 0)
    kernel:
      numpy: |
        values = np.random.default_rng(seed).uniform(low, high, shape).astype(dtype, copy=False)
        # Rounding can carry a value past either end.
        least, most = values.dtype.type(low), values.dtype.type(high)
        if float(least) < low < high:
            least = np.nextafter(least, np.inf)
        if float(most) >= high > low:
            most = np.nextafter(most, -np.inf)
        values.clip(least, most, out=values)
    examples:
      - {args: [], params: {shape: 3, seed: 0}, out: [0.6370, 0.2698, 0.04097]}

  meshgrid:
    doc: The coordinates of each point of a grid, given the values along each of its axes.
    group: Creation
    inputs:
      arrays: {doc: The values along each axis., variadic: star}
    params:
      indexing:
        type: [xy, ij]
        default: xy
        doc: With `ij` the axes are in the order of the arrays; `xy` swaps the first two.
    outputs:
      out: {doc: 'For each array, its value at every point.', variadic: true}
    dtypes: all
    promote: none
    shape: grid(arrays, indexing)
    kernel:
      numpy: np.meshgrid(*arrays, indexing=indexing)
      torch: torch.meshgrid(*(each.flatten() for each in arrays), indexing=indexing)
    grad:
      arrays:
        python: |
          axes = list(range(len(arrays)))
          if indexing == "xy":
              axes[:2] = axes[1::-1]
          shapes = [each.shape for each in arrays]
          tuple(
              reshape(sum(flow, axis=tuple(other for other in axes if other != own)), shape)
              for flow, own, shape in zip(dout, axes, shapes)
          )
    examples:
      - {args: [[[1, 2, 3], [4, 5]]], out: [[[1, 2, 3], [1, 2, 3]], [[4, 4, 4], [5, 5, 5]]]}

  tril:
    doc: The lower triangle of each matrix, with zeros above it.
    <<: &triangle
      group: Creation
      inputs: &matrices
        x: Matrices in the last two axes.
      params:
        k: *diagonal
      dtypes: all
      shape: (m,n)->(m,n)
    kernel:
      numpy: np.tril(x, k)
      torch: torch.tril(x, k)
    grad:
      x: tril(dout, k)
    examples:
      - {args: [[[1, 2], [3, 4]]], out: [[1, 0], [3, 4]]}

  triu:
    doc: The upper triangle of each matrix, with zeros below it.
    <<: *triangle
    kernel:
      numpy: np.triu(x, k)
      torch: torch.triu(x, k)
    grad:
      x: triu(dout, k)
    examples:
      - {args: [[[1, 2], [3, 4]]], params: {k: 1}, out: [[0, 2], [0, 0]]}

  # Casting and copying

  astype:
    doc: |
      The values of an array in another dtype.

      Floats become integers by rounding toward zero; for one that does not fit, the result is
      unspecified. Complex values cannot become real: take `real` or `abs` first.
    group: Casting and copying
    inputs:
      x: {doc: Values to convert., dtypes: all}
    params:
      dtype: {type: dtype, doc: The dtype of the result.}
      copy: {default: true, doc: 'If False, an array that has the dtype already is not copied.'}
      device: *device
    dtypes: all
    promote: first
    shape: ()->()
    effect: view
    requires:
      integer: &is_real x.dtype not in (complex64, complex128)
      floating: *is_real
    kernel:
      c: x
      numpy: x.astype(dtype, copy=copy)
      torch: x.to(getattr(torch, dtype.name), copy=copy)
    reference: {bool: x != 0, integer: trunc(x), floating: x, complex: x}
    ulp: {bool: 0, integer: 0, floating: 0.5, complex: 1}
    grad:
      x: dout
    examples:
      - {args: [[1.9, -1.9]], params: {dtype: int32}, out: [1, -1]}
    aliases: [cast]

  assign:
    doc: |
      A copy of an array, which shares no memory with it.

      TensorFlow's `assign` writes into its first argument; for that, pass `out`.
    group: Casting and copying
    inputs: &array
      x: Input array.
    dtypes: all
    shape: same(x)
    kernel:
      numpy: x.copy("K")
      torch: x.clone()
      jax: jnp.copy(x)
    grad:
      x: dout
    examples:
      - {args: [[1, 2]], out: [1, 2]}

  ascontiguousarray:
    doc: |
      An array laid out in row-major order, copied only if it is not already.

      As in NumPy, the result has at least one dimension.
    group: Casting and copying
    inputs: *array
    dtypes: all
    shape: at_least(x, 1)
    effect: view
    kernel:
      numpy: np.ascontiguousarray(x)
      torch: torch.atleast_1d(x).contiguous()
      jax: jnp.atleast_1d(x)
    grad:
      x: reshape(dout, x.shape)
    examples:
      - {args: [[[1, 2], [3, 4]]], out: [[1, 2], [3, 4]]}

  fill:
    doc: Sets every element of an array to one value, in place, and returns the array.
    group: Casting and copying
    inputs:
      x: The array to change.
      value: A scalar, which is cast to the dtype of `x`.
    dtypes: all
    promote: first
    broadcast: scalar
    shape: same(x)
    effect: inplace
    kernel:
      numpy: |
        x[...] = value
        x
      torch: x.fill_(value)
      jax: jnp.full_like(x, value)
    grad:
      x: zero
      value: dout
    examples:
      - {args: [[1, 2, 3], 7], out: [7, 7, 7]}

  # Views

  reshape:
    doc: |
      The same elements, in row-major order, in another shape.

      The result is a view if the layout of `x` allows it.
    <<: &view
      group: Views
      inputs: *array
      dtypes: all
      effect: view
    params:
      shape: {type: shape, doc: 'The new shape. One length may be -1, for whatever is left.'}
      copy:
        type: bool
        default: null
        doc: True always copies; False raises ValueError where a view is not possible.
    shape: reshaped(x, shape)
    kernel:
      numpy: x.reshape(shape) if copy is None else x.reshape(shape, copy=copy)
      torch: x.view(shape) if copy is False else (x.clone() if copy else x).reshape(shape)
    grad:
      x: reshape(dout, x.shape)
    examples:
      - {args: [[1, 2, 3, 4, 5, 6]], params: {shape: [2, -1]}, out: [[1, 2, 3], [4, 5, 6]]}

  broadcast_to:
    doc: A read-only view of an array, stretched to a shape.
    <<: *view
    params:
      shape: {type: shape, doc: The shape of the result.}
    shape: broadcast(x, shape)
    kernel:
      numpy: np.broadcast_to(x, shape)
      torch: x.expand(shape)
    grad:
      x: dout
    examples:
      - {args: [[1, 2]], params: {shape: [2, 2]}, out: [[1, 2], [1, 2]]}

  broadcast_arrays:
    doc: Views of arrays in their common shape. Those that had to be stretched are read-only.
    <<: *view
    inputs:
      arrays: {doc: Input arrays., variadic: star}
    outputs:
      out: {doc: 'A view of each, in its own dtype.', variadic: true}
    promote: none
    shape: broadcast_each(arrays)
    kernel:
      numpy: |
        shapes = {each.shape for each in arrays}
        shape = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
        tuple([each if each.shape == shape else np.broadcast_to(each, shape) for each in arrays])
      torch: torch.broadcast_tensors(*arrays)
    grad:
      arrays: dout
    examples:
      - {args: [[[1, 2], [[3], [4]]]], out: [[[1, 2], [1, 2]], [[3, 3], [4, 4]]]}

  expand_dims:
    doc: A view with new axes of length 1.
    <<: *view
    params:
      axis: {type: ints, default: 0, doc: Where the new axis or axes are in the result.}
    shape: expanded(x, axis)
    kernel:
      numpy: np.expand_dims(x, axis)
      torch: x.reshape(opwright_runtime.shapes.expanded(tuple(x.shape), axis))
      imports: &shape_rules [opwright_runtime.shapes]
    grad:
      x: squeeze(dout, axis)
    examples:
      - {args: [[1, 2]], params: {axis: -1}, out: [[1], [2]]}
    aliases: [unsqueeze]

  squeeze:
    doc: A view without some axes of length 1.
    <<: *view
    params:
      axis: {type: ints, doc: The axis or axes to drop. Each must have length 1.}
    shape: squeezed(x, axis)
    kernel:
      numpy: x.squeeze(axis)
      torch: x.reshape(opwright_runtime.shapes.squeezed(tuple(x.shape), axis))
      imports: *shape_rules
    grad:
      x: expand_dims(dout, axis)
    examples:
      - {args: [[[1, 2]]], params: {axis: 0}, out: [1, 2]}

  permute_dims:
    doc: |
      A view with the axes in another order.

      The alias `transpose` is NumPy's. PyTorch's `transpose` exchanges two axes, as `swapaxes` does.
    <<: *view
    params:
      axes:
        type: axes
        default: null
        doc: For each axis of the result, which axis of `x` it is. By default, they are reversed.
    shape: permuted(x, axes)
    kernel:
      numpy: x.transpose(axes)
      torch: x.permute(opwright_runtime.shapes.permuted(tuple(range(x.ndim)), axes))
      jax: jnp.transpose(x, opwright_runtime.shapes.permuted(tuple(range(x.ndim)), axes))
      imports: *shape_rules
    grad:
      x:
        python: |
          order = opwright_runtime.shapes.permuted(tuple(range(x.ndim)), axes)
          permute_dims(dout, tuple(map(order.index, range(x.ndim))))
    examples:
      - {args: [[[1, 2, 3], [4, 5, 6]]], params: {axes: [1, 0]}, out: [[1, 4], [2, 5], [3, 6]]}
    aliases: [transpose]

  swapaxes:
    doc: A view with two axes exchanged.
    <<: *view
    params:
      axis1: {type: axis, doc: One axis.}
      axis2: {type: axis, doc: The other.}
    shape: swapped(x, axis1, axis2)
    kernel:
      numpy: x.swapaxes(axis1, axis2)
      torch: x.swapaxes(axis1, axis2)
    grad:
      x: swapaxes(dout, axis1, axis2)
    examples:
      - {args: [[[1, 2, 3]]], params: {axis1: 0, axis2: 1}, out: [[1], [2], [3]]}

  moveaxis:
    doc: A view with some axes moved, and the others in their order.
    <<: *view
    params:
      source: {type: ints, doc: The axis or axes to move.}
      destination: {type: ints, doc: Where each is in the result.}
    shape: moved(x, source, destination)
    kernel:
      numpy: np.moveaxis(x, source, destination)
      torch: x.permute(opwright_runtime.shapes.moved(tuple(range(x.ndim)), source, destination))
      imports: *shape_rules
    grad:
      x: moveaxis(dout, destination, source)
    examples:
      - {args: [[[[1, 2, 3]]]], params: {source: -1, destination: 0}, out: [[[1]], [[2]], [[3]]]}

  matrix_transpose:
    doc: A view with the rows and columns of each matrix exchanged.
    <<: *view
    inputs: *matrices
    shape: (m,n)->(n,m)
    kernel:
      numpy: x.mT
      torch: x.mT
    grad:
      x: matrix_transpose(dout)
    examples:
      - {args: [[[1, 2], [3, 4]]], out: [[1, 3], [2, 4]]}

  flip:
    doc: A view with the elements in reverse order along some axes.
    <<: *view
    params:
      axis: {type: axes, default: null, doc: 'The axis or axes to reverse. By default, all.'}
    shape: along(x, axis)
    kernel:
      numpy: np.flip(x, axis) if x.ndim else x
      torch: x.flip(tuple(range(x.ndim)) if axis is None else axis)
    grad:
      x: flip(dout, axis)
    examples:
      - {args: [[[1, 2], [3, 4]]], params: {axis: 1}, out: [[2, 1], [4, 3]]}

  unstack:
    doc: Views of the slices of an array along an axis.
    <<: *view
    params:
      axis: {type: axis, default: 0, doc: The axis to take apart.}
    outputs:
      out: {doc: 'The slices, each without that axis.', variadic: true}
    shape: unstacked(x, axis)
    kernel:
      numpy: |
        slices = np.moveaxis(x, axis, 0) if axis else x
        tuple(slices) if x.ndim > 1 else tuple([slices[index, ...] for index in range(len(x))])
      torch: x.unbind(axis)
    grad:
      x: stack(dout, axis)
    examples:
      - {args: [[[1, 2], [3, 4]]], params: {axis: 1}, out: [[1, 3], [2, 4]]}

  _split:
    doc: Views of consecutive pieces of an array, which undo `concat`.
    <<: *view
    params:
      lengths: {type: shape, doc: 'The length of each piece. The last may be -1, for the rest.'}
      axis: {type: axis, default: 0, doc: The axis to cut.}
    outputs:
      out: {doc: The pieces., variadic: true}
    shape: split(x, lengths, axis)
    kernel:
      numpy: |
        before, starts = (slice(None),) * (axis % x.ndim), [0, *itertools.accumulate(lengths[:-1])]
        tuple([x[(*before, slice(*ends))] for ends in zip(starts, [*starts[1:], None])])
      torch: x.tensor_split(list(itertools.accumulate(lengths[:-1])), axis)
      jax: jnp.split(x, list(itertools.accumulate(lengths[:-1])), axis)
      imports: [itertools]
    grad:
      x: concat(dout, axis)
    examples:
      - {args: [[1, 2, 3]], params: {lengths: [1, -1]}, out: [[1], [2, 3]]}

  # Joining and repeating

  concat:
    doc: Arrays joined along an axis that they have.
    <<: &joining
      group: Joining and repeating
      inputs:
        arrays: {doc: The arrays to join., variadic: list}
      dtypes: all
    params:
      axis: {type: axes, default: 0, doc: 'The axis to join along, or None to flatten them first.'}
    shape: concatenated(arrays, axis)
    kernel:
      numpy: np.concatenate(arrays, axis)
      torch: torch.cat([each.flatten() if axis is None else each for each in arrays], axis or 0)
      imports: *shape_rules
    grad:
      arrays:
        python: |
          shapes = [each.shape for each in arrays]
          if axis is not None:
              return _split(dout, [shape[axis] for shape in shapes], axis)
          pieces = _split(dout, list(map(opwright_runtime.shapes.product, shapes)))
          tuple(reshape(piece, shape) for piece, shape in zip(pieces, shapes))
    examples:
      - {args: [[[1, 2], [3]]], out: [1, 2, 3]}
      - {args: [[[[1], [2]], [[3], [4]]]], params: {axis: 1}, out: [[1, 3], [2, 4]]}
    aliases: [concatenate]

  stack:
    doc: Arrays of one shape, joined along a new axis.
    <<: *joining
    params:
      axis: {type: axis, default: 0, doc: Where the new axis is in the result.}
    shape: stacked(arrays, axis)
    kernel:
      numpy: np.stack(arrays, axis)
      torch: torch.stack(arrays, axis)
    grad:
      arrays: unstack(dout, axis)
    examples:
      - {args: [[[1, 2], [3, 4]]], params: {axis: 1}, out: [[1, 3], [2, 4]]}

  vstack:
    doc: Arrays joined along the first axis, where a vector counts as one row.
    <<: *joining
    shape: joined_rows(arrays)
    kernel:
      numpy: np.vstack(arrays)
      torch: torch.vstack(arrays)
    grad:
      arrays:
        python: |
          shapes = [each.shape for each in arrays]
          pieces = _split(dout, [shape[0] if len(shape) > 1 else 1 for shape in shapes])
          tuple(reshape(piece, shape) for piece, shape in zip(pieces, shapes))
    examples:
      - {args: [[[1, 2], [[3, 4], [5, 6]]]], out: [[1, 2], [3, 4], [5, 6]]}

  hstack:
    doc: Arrays joined along the second axis, or end to end if they are vectors.
    <<: *joining
    shape: joined_columns(arrays)
    kernel:
      numpy: np.hstack(arrays)
      torch: torch.hstack(arrays)
    grad:
      arrays:
        python: |
          shapes, axis = [each.shape for each in arrays], int(dout.ndim > 1)
          pieces = _split(dout, [shape[axis] if shape else 1 for shape in shapes], axis)
          tuple(reshape(piece, shape) for piece, shape in zip(pieces, shapes))
    examples:
      - {args: [[[1, 2], [3]]], out: [1, 2, 3]}
      - {args: [[[[1], [2]], [[3], [4]]]], out: [[1, 3], [2, 4]]}

  tile:
    doc: Copies of a whole array, side by side along each axis.
    <<: *joining
    inputs: *array
    params:
      repetitions:
        type: shape
        doc: How many copies lie along each of the last axes. Further counts add axes in front.
    shape: tiled(x, repetitions)
    kernel:
      numpy: np.tile(x, repetitions)
      torch: torch.tile(x, repetitions)
    grad:
      x:
        python: |
          counts = (1,) * (dout.ndim - len(repetitions)) + repetitions
          lengths = (1,) * (dout.ndim - x.ndim) + tuple(x.shape)
          copies = reshape(dout, [each for pair in zip(counts, lengths) for each in pair])
          reshape(sum(copies, axis=tuple(range(0, copies.ndim, 2))), x.shape)
    examples:
      - {args: [[1, 2]], params: {repetitions: [2, 2]}, out: [[1, 2, 1, 2], [1, 2, 1, 2]]}

  repeat:
    doc: |
      Each element, or each slice along an axis, repeated where it stands.

      This is PyTorch's `repeat_interleave`; its `repeat` is `tile`.
    <<: *joining
    inputs:
      x: Input array.
      repeats: {doc: 'How many times: one count for all, or one for each.', dtypes: integer}
    params:
      axis: {type: axis, default: null, doc: 'The axis. By default, `x` is flattened.'}
    shape: repeated(x, repeats, axis)
    kernel:
      numpy: x.repeat(repeats.astype(np.intp, copy=False), axis)
      torch: x.repeat_interleave(torch.as_tensor(repeats, device=x.device).long(), axis)
      imports: [opwright_runtime.scalars, opwright_runtime.shapes]
    grad:
      x:
        python: |
          shape = (opwright_runtime.shapes.product(x.shape),) if axis is None else tuple(x.shape)
          place = (axis or 0) % len(shape)
          if getattr(repeats, "ndim", 0) or 0 in shape:
              sources = repeat(opwright_runtime.scalars.made(arange(shape[place])), repeats)
              return reshape(scatter_add(_zeros(dout, shape), sources, dout, place), x.shape)
          runs = reshape(dout, (*shape[: place + 1], -1, *shape[place + 1 :]))
          reshape(sum(runs, axis=place + 1), x.shape)
    examples:
      - {args: [[1, 2], 2], out: [1, 1, 2, 2]}
      - {args: [[[1, 2], [3, 4]], [0, 2]], params: {axis: 0}, out: [[3, 4], [3, 4]]}

  roll:
    doc: The elements shifted along some axes. Those that pass the end come back at the start.
    <<: *joining
    inputs: *array
    params:
      shift: {type: ints, doc: 'How far to shift: one distance, or one for each axis.'}
      axis: {type: axes, default: null, doc: 'The axis or axes. By default, `x` rolls as if flat.'}
    shape: rolled(x, shift, axis)
    kernel:
      numpy: np.roll(x, shift, axis) if x.ndim else x
      torch: |
        pairs = np.broadcast_arrays(shift, [0] if axis is None else axis)
        shifts, axes = (each.tolist() for each in pairs)
        x.flatten().roll(sum(shifts)).reshape(x.shape) if axis is None else x.roll(shifts, axes)
    grad:
      x:
        python: roll(dout, [-each for each in shift] if type(shift) is tuple else -shift, axis)
    examples:
      - {args: [[1, 2, 3, 4]], params: {shift: 1}, out: [4, 1, 2, 3]}

  # Indexing

  getitem:
    doc: |
      The part of an array that a subscript picks, `x[key]`, by NumPy's rules.

      Integers, slices, None and `...` give a view, unless they pick a single element. An array of
      integers or booleans in the subscript gives a copy.
    <<: &indexing
      group: Indexing
      params:
        key: &key {type: index, doc: The subscript.}
      dtypes: all
    inputs: *array
    shape: indexed(x, key)
    effect: view
    kernel:
      numpy: x[key]
      torch: |
        axes, key = opwright_runtime.shapes.mirrored(x.shape, key)
        (x.flip(axes) if axes else x)[key]
      jax: x[key]
      imports: *shape_rules
    grad:
      x: _embed(dout, x.shape, key)
    examples:
      - {args: [[[1, 2], [3, 4]]], params: {key: 1}, out: [3, 4]}
      - {args: [[[1, 2], [3, 4]]], params: {key: [1, 0]}, out: 3}
    operator: __getitem__

  setitem:
    doc: |
      Writes to the part of an array that a subscript picks, `x[key] = value`, and returns the array.

      Where an element is picked twice, the last value stays, and it alone gets a gradient. If an
      index is out of range, nothing is written.
    <<: *indexing
    inputs:
      x: The array to change.
      value: {doc: 'What to write, cast to the dtype of `x` and broadcast.', keyword: true}
    promote: first
    shape: assigned(x, value, key)
    effect: inplace
    kernel:
      numpy: |
        x[key] = value
        x
      torch: |
        axes, key = opwright_runtime.shapes.mirrored(x.shape, key)
        written = x.flip(axes) if axes else x
        written[key] = value
        x.copy_(written.flip(axes)) if axes else x
      imports: *shape_rules
      jax: &jax_write |
        value = jnp.asarray(value, x.dtype)
        x.at[key].set(value.squeeze(tuple(range(value.ndim - x[key].ndim))))
    grad: &written
      x: _replace(dout, 0, key)
      value:
        python: |
          kept = _kept(dout, key)
          expand_dims(kept, tuple(range(value.ndim - kept.ndim)))
    examples:
      - {args: [[[1, 2], [3, 4]], 0], params: {key: 1}, out: [[1, 2], [0, 0]]}
    operator: __setitem__

  _replace:
    doc: A copy of an array with `setitem` applied to it.
    <<: *indexing
    inputs:
      x: Input array.
      value: What to write.
    promote: first
    shape: assigned(x, value, key)
    kernel:
      numpy: |
        x = x.copy()
        x[key] = value
        x
      torch: |
        axes, key = opwright_runtime.shapes.mirrored(x.shape, key)
        x = x.flip(axes)
        x[key] = value
        x.flip(axes) if axes else x
      jax: *jax_write
      imports: *shape_rules
    grad: *written
    examples:
      - {args: [[1, 2], 0], params: {key: 1}, out: [1, 0]}

  _kept:
    doc: The elements that a subscript picks, with zeros for all but the last pick of each.
    <<: *indexing
    inputs: *array
    shape: indexed(x, key)
    kernel:
      numpy: |
        picked = x[key]
        if not opwright_runtime.shapes.may_repeat(key):
            return picked
        turns, last = np.arange(picked.size).reshape(picked.shape), np.empty(x.shape, np.intp)
        last[key] = turns
        np.where(last[key] == turns, picked, 0)
      torch: |
        axes, key = opwright_runtime.shapes.mirrored(x.shape, key)
        picked, last = x.flip(axes)[key], torch.empty_like(x, dtype=torch.long)
        last[key] = turns = torch.arange(picked.numel(), device=x.device).reshape(picked.shape)
        torch.where(last[key] == turns, picked, 0)
      jax: |
        turns = jnp.arange(x[key].size).reshape(x[key].shape)
        jnp.where(jnp.zeros_like(x, turns.dtype).at[key].set(turns)[key] == turns, x[key], 0)
      imports: *shape_rules
    grad:
      x: _replace(_zeros(dout, x.shape), dout, key)
    examples:
      - {args: [[1, 2, 3]], params: {key: [[0, 2, 0]]}, out: [0, 3, 1]}

  _embed:
    doc: Zeros of a shape, with values added where a subscript picks. It undoes `getitem`.
    <<: *indexing
    inputs:
      values: One value for each pick.
    params:
      shape: *new_shape
      key: *key
    shape: assigned(shape, values, key)
    kernel:
      numpy: |
        total = np.zeros(shape, values.dtype)
        if not total.size:
            return total
        if opwright_runtime.shapes.may_repeat(key):
            opwright_runtime.shapes.add_at(total, key, values)
        else:
            total[key] = values
        total
      torch: |
        axes, key = opwright_runtime.shapes.mirrored(shape, key)
        total = values.new_zeros(shape)
        places = torch.arange(total.numel(), device=values.device).reshape(shape).flip(axes)[key]
        total.flatten().index_add(0, places.flatten(), values.expand_as(places).flatten()).view(shape)
      jax: jnp.zeros(shape, values.dtype).at[key].add(values)
      imports: *shape_rules
    grad:
      values: dout[key]
    examples:
      - {args: [[1, 2, 3]], params: {shape: 3, key: [[0, 2, 0]]}, out: [4, 0, 2]}

  take:
    doc: |
      The slices of an array at some positions along an axis.

      The alias `gather` is TensorFlow's and ONNX's. PyTorch's `gather` is `take_along_axis`, and
      its `take` flattens the array first.
    <<: *indexing
    inputs:
      x: Input array.
      indices: &positions {doc: The positions. Negative ones count from the end., dtypes: integer}
    params:
      axis: {type: axis, default: null, doc: The axis to pick along. It may be left out for a vector.}
    shape: taken(x, indices, axis)
    kernel:
      numpy: x.take(opwright_runtime.shapes.signed(indices), axis or 0)
      torch: x[(slice(None),) * ((axis or 0) % x.ndim) + (torch.as_tensor(indices).long(),)]
      jax: jnp.take(x, indices, axis or 0)
      imports: *shape_rules
    grad:
      x:
        python: _embed(dout, x.shape, (slice(None),) * ((axis or 0) % x.ndim) + (indices,))
    examples:
      - {args: [[10, 20, 30], [2, 0, -1]], out: [30, 10, 30]}
      - {args: [[[1, 2], [3, 4]], [1]], params: {axis: 1}, out: [[2], [4]]}
    aliases: [gather]

  take_along_axis:
    doc: |
      From each line of an array along an axis, the elements at that line's own positions.

      `indices` has as many dimensions as `x`, and broadcasts with it outside the axis.
    <<: *indexing
    inputs:
      x: Input array.
      indices: *positions
    params:
      axis: {type: axis, default: -1, doc: The axis to pick along.}
    shape: taken_along(x, indices, axis)
    kernel:
      numpy: np.take_along_axis(x, opwright_runtime.shapes.signed(indices), axis)
      torch: |
        key = [torch.arange(n, device=x.device).view(n, *[1] * (x.ndim - 1 - i)) for i, n in enumerate(x.shape)]
        key[axis] = indices.long()
        x[tuple(key)]
      imports: *shape_rules
    grad:
      x: |
        place = axis % x.ndim
        shape = (*dout.shape[:place], x.shape[place], *dout.shape[place + 1 :])
        scatter_add(_zeros(dout, shape), indices, dout, axis)
    examples:
      - {args: [[[1, 2, 3], [4, 5, 6]], [[2], [0]]], out: [[3], [4]]}

  scatter_add:
    doc: |
      A copy of an array with updates added at some positions along an axis.

      A position that occurs twice gets both updates. A vector of indices places whole slices, as
      `take` picks them and as PyTorch's `index_add` does. Indices with as many dimensions as `x`
      place single elements, as `take_along_axis` picks them and as PyTorch's `scatter_add` does.
    <<: *indexing
    inputs:
      x: The values to start from.
      indices: *positions
      updates: The values to add, broadcast to the shape of what `indices` picks.
    params:
      axis: {type: axis, default: 0, doc: The axis that the positions are along.}
    shape: scattered(x, indices, updates, axis)
    kernel:
      numpy: |
        total = x.astype(np.float32 if x.dtype == np.float16 else x.dtype, "C")
        indices = opwright_runtime.shapes.signed(indices)
        key = opwright_runtime.shapes.along_key(x.shape, indices, axis)
        opwright_runtime.shapes.add_at(total, key, updates)
        total
      torch: |
        key = opwright_runtime.shapes.along_key(x.shape, torch.as_tensor(indices).long(), axis)
        places = torch.arange(x.numel(), device=x.device).reshape(x.shape)[key]
        updates = torch.as_tensor(updates, dtype=x.dtype, device=x.device).expand_as(places)
        x.flatten().index_add(0, places.flatten(), updates.flatten()).view(x.shape)
      jax: x.at[opwright_runtime.shapes.along_key(x.shape, jnp.asarray(indices), axis)].add(updates)
      imports: *shape_rules
    grad:
      x: dout
      updates: take(dout, indices, axis) if indices.ndim < 2 else take_along_axis(dout, indices, axis)
    examples:
      - {args: [[0, 0, 0], [2, 0, 2], [1, 2, 3]], out: [2, 0, 4]}
      - {args: [[[0, 0], [0, 0]], [[1], [0]], [[5], [6]]], params: {axis: 1}, out: [[0, 5], [6, 0]]}

  # Sorting and searching

  sort:
    doc: The elements in order along an axis. NaN counts as the greatest.
    <<: &sorting
      group: Sorting and searching
      inputs: *array
      params:
        axis: {type: axis, default: -1, doc: The axis to sort along.}
        descending: {default: false, doc: Whether the greatest comes first.}
        stable: {default: true, doc: Whether equal elements must stay in their order.}
      dtypes: [bool, integer, floating]
      shape: along(x, axis)
    kernel:
      numpy:
        all: |
          ordered = np.sort(x, axis)
          np.flip(ordered, axis).copy() if descending else ordered
        floating: |
          # The quick sort is many times as fast as the stable one, and only the order of -0 and
          # +0 can tell them apart.
          ordered = x.copy("K")
          ordered.sort(axis)
          if descending:
              ordered = np.flip(ordered, axis).copy()
          if stable and np.count_nonzero(x if x.size < 1000 else x != 0) < x.size:
              given, lines = x.swapaxes(axis, -1), ordered.swapaxes(axis, -1)
              lines[lines == 0] = given[given == 0]
          ordered
      torch: torch.sort(x, dim=axis, descending=descending, stable=stable).values
      # jnp.sort would send the gradients of equal elements back in reverse.
      jax: jnp.take_along_axis(x, jnp.argsort(x, axis, descending=descending, stable=stable), axis)
    grad:
      x: scatter_add(zeros_like(dout), argsort(x, axis, descending), dout, axis)
    examples:
      - {args: [[3, 1, 2]], out: [1, 2, 3]}
      - {args: [[[1, 4], [3, 2]]], params: {axis: 0, descending: true}, out: [[3, 4], [1, 2]]}

  argsort:
    doc: The positions that put the elements in order along an axis. NaN counts as the greatest.
    <<: *sorting
    result: int64
    kernel:
      numpy: |
        if not descending:
            return x.argsort(axis, stable=stable)
        # Reversing before as well as after keeps equal elements in their order.
        x.shape[axis] - 1 - np.flip(np.flip(x, axis).argsort(axis, stable=stable), axis)
      torch: torch.argsort(x, dim=axis, descending=descending, stable=stable)
    examples:
      - {args: [[30, 10, 20]], out: [1, 2, 0]}
      - {args: [[1, 2, 1]], params: {descending: true}, out: [1, 0, 2]}

  searchsorted:
    doc: Where values would go in a sorted vector, for it to stay in order.
    group: Sorting and searching
    inputs:
      x1: A vector in rising order, or one that `sorter` puts in it.
      x2: The values to place.
      sorter: {doc: The positions that sort `x1`., dtypes: integer, optional: true, keyword: true}
    params:
      side:
        type: [left, right]
        default: left
        doc: Whether a value goes before or after those that equal it.
    dtypes: [bool, integer, floating]
    result: int64
    shape: searched(x1, x2, sorter)
    domain: |
      ordered = x1 if sorter is None else take(x1, sorter)
      ordered[:-1] <= ordered[1:]
    kernel:
      numpy: |
        order = None if sorter is None else sorter.astype(np.intp, copy=False)
        x1.searchsorted(x2, side, order)
      torch: torch.searchsorted(x1, x2, side=side, sorter=sorter if sorter is None else sorter.long())
    examples:
      - {args: [[1, 2, 2, 5], [2, 3]], out: [1, 3]}
      - {args: [[1, 2, 2, 5], 2], params: {side: right}, out: 3}

  nonzero:
    doc: |
      The positions of the elements that are not zero, in row-major order.

      PyTorch's `nonzero` gives one matrix unless it is passed `as_tuple=True`.
    group: Sorting and searching
    inputs: *array
    outputs:
      out: {doc: 'For each axis, the position of each such element along it.', variadic: true}
    dtypes: all
    result: int64
    shape: nonzero(x)
    kernel:
      numpy: |
        places = x.nonzero()
        # They are views of one array. Copying small ones is quicker than proving them apart.
        tuple(map(np.ndarray.copy, places)) if x.ndim > 1 and x.size < 1000 else places
      torch: x.nonzero(as_tuple=True)
    examples:
      - {args: [[[0, 7], [8, 0]]], out: [[0, 1], [1, 0]]}

  # Sets

  unique_all:
    doc: The distinct values of an array in rising order, with where and how often each occurs.
    <<: &distinct
      group: Sets
      inputs:
        x: Input array. Each NaN in it is distinct, and -0 equals +0.
      dtypes: all
      grad: none
    outputs:
      values: &distinct_values {doc: The distinct values.}
      indices: {doc: Where each first occurs in the flattened array., dtype: int64}
      inverse_indices: &inverse_indices
        doc: For each element of `x`, its position in `values`.
        dtype: int64
      counts: &counts {doc: How often each occurs., dtype: int64}
    shape: unique(x, ("values", "indices", "inverse", "counts"))
    kernel:
      numpy: np.unique_all(x)
      torch: |
        values, inverse, counts = torch.unique(x, return_inverse=True, return_counts=True)
        first = inverse.flatten().argsort(stable=True)[counts.cumsum(0) - counts]
        values, first, inverse, counts
    examples:
      - {args: [[5, 3, 5]], out: [[3, 5], [1, 0], [1, 0, 1], [1, 2]]}

  unique_counts:
    doc: The distinct values of an array in rising order, with how often each occurs.
    <<: *distinct
    outputs:
      values: *distinct_values
      counts: *counts
    shape: unique(x, ("values", "counts"))
    kernel:
      numpy: np.unique_counts(x)
      torch: torch.unique(x, return_counts=True)
    examples:
      - {args: [[5, 3, 5]], out: [[3, 5], [1, 2]]}

  unique_inverse:
    doc: The distinct values of an array in rising order, with the positions that rebuild it.
    <<: *distinct
    outputs:
      values: *distinct_values
      inverse_indices: *inverse_indices
    shape: unique(x, ("values", "inverse"))
    kernel:
      numpy: np.unique_inverse(x)
      torch: torch.unique(x, return_inverse=True)
    examples:
      - {args: [[5, 3, 5]], out: [[3, 5], [1, 0, 1]]}

  unique_values:
    doc: The distinct values of an array in rising order.
    <<: *distinct
    shape: unique(x, ("values",))
    kernel:
      numpy: np.unique(x, equal_nan=False)
      torch: torch.unique(x)
    examples:
      - {args: [[5, 3, 5]], out: [3, 5]}

  isin:
    doc: Whether each element of one array equals any element of another.
    group: Sets
    inputs:
      x1: The values to look for.
      x2: The values to look among.
    params:
      invert: {default: false, doc: Whether to give the opposite answer.}
    dtypes: all
    promote: ordered
    result: bool
    shape: same(x1)
    kernel:
      numpy: np.isin(x1, x2, invert=invert)
      torch: torch.isin(x1, x2, invert=invert)
    examples:
      - {args: [[1, 2, 3], [3, 1]], out: [true, false, true]}

  # Differences and products

  diff:
    doc: |
      The differences between neighbours along an axis, taken `n` times.

      For booleans, it is whether the neighbours differ.
    group: Differences and products
    inputs:
      x: Input array.
      prepend: {doc: Values to put before `x` first., optional: true, keyword: true}
      append: {doc: Values to put after `x` first., optional: true, keyword: true}
    params:
      axis: &difference_axis {type: axis, default: -1, doc: The axis to take differences along.}
      n: &difference_order {default: 1, doc: How many times to take them.}
    dtypes: all
    shape: differenced(x, prepend, append, axis, n)
    kernel:
      numpy: |
        if prepend is not None or append is not None:
            edge = [1 if index == axis % x.ndim else size for index, size in enumerate(x.shape)]
            parts = [each for each in (prepend, x, append) if each is not None]
            x = np.concatenate([each if each.ndim else np.full(edge, each) for each in parts], axis)
        np.diff(x, min(n, x.shape[axis]), axis)
      torch: |
        edge = [1 if index == axis % x.ndim else size for index, size in enumerate(x.shape)]
        parts = [torch.as_tensor(each).to(x) for each in (prepend, x, append) if each is not None]
        torch.cat([each if each.ndim else each.expand(edge) for each in parts], axis).diff(n, axis)
    grad:
      prepend: |
        before = size(prepend, axis) if prepend.ndim else 1
        _split(_undo_diff(dout, axis, n), (before, -1), axis)[0]
      x: |
        before = 0 if prepend is None else size(prepend, axis) if prepend.ndim else 1
        _split(_undo_diff(dout, axis, n), (before, size(x, axis), -1), axis)[1]
      append: |
        before = 0 if prepend is None else size(prepend, axis) if prepend.ndim else 1
        after = size(append, axis) if append.ndim else 1
        _split(_undo_diff(dout, axis, n), (before, size(x, axis), after, -1), axis)[2]
    examples:
      - {args: [[1, 4, 9, 16]], out: [3, 5, 7]}
      - {args: [[1, 4, 9, 16], [0]], params: {n: 2}, out: [2, 2, 2]}

  _undo_diff:
    doc: The transpose of `diff` as a linear map, which is `n` elements longer than its input.
    inputs: *array
    params:
      axis: *difference_axis
      n: *difference_order
    formula: |
      place = axis % x.ndim
      margin = _zeros(x, (*x.shape[:place], n, *x.shape[place + 1 :]))
      diff(-x if n % 2 else x, axis, n, prepend=margin, append=margin)
    examples:
      - {args: [[1, 10]], out: [-1, -9, 10]}

  matmul:
    doc: |
      Matrix product over the last two axes, with the others broadcast.

      A vector counts as one row on the left and one column on the right, and that axis is dropped.
    <<: &product
      group: Differences and products
      inputs:
        x1: Left factor.
        x2: Right factor.
      dtypes: all
    shape: (m?,k),(k,n?)->(m?,n?)
    kernel:
      numpy: np.matmul(x1, x2)
    grad:
      x1: |
        columns = expand_dims(dout, -1) if x2.ndim == 1 else dout
        rows = expand_dims(columns, -2) if x1.ndim == 1 else columns
        rows @ (expand_dims(x2, 0) if x2.ndim == 1 else matrix_transpose(x2))
      x2: |
        columns = expand_dims(dout, -1) if x2.ndim == 1 else dout
        rows = expand_dims(columns, -2) if x1.ndim == 1 else columns
        product = (expand_dims(x1, -1) if x1.ndim == 1 else matrix_transpose(x1)) @ rows
        squeeze(product, -1) if x2.ndim == 1 else product
    examples:
      - {args: [[[1, 2], [3, 4]], [[0, 1], [1, 0]]], out: [[2, 1], [4, 3]]}
      - {args: [[[1, 2], [3, 4]], [1, 1]], out: [3, 7]}
    operator: __matmul__

  tensordot:
    doc: |
      Sum of products over paired axes of two arrays.

      The result has the other axes of `x1`, and then those of `x2`.
    <<: *product
    params:
      axes:
        type: any
        default: 2
        doc: >-
          How many of the last axes of `x1` pair with the first of `x2`; or two sequences, of the
          axes of `x1` and of those of `x2` that they pair with.
    shape: contracted(x1, x2, axes)
    kernel:
      numpy: np.tensordot(x1, x2, axes)
      imports: *shape_rules
    grad:
      x1:
        python: |
          left, right = opwright_runtime.shapes.contracted_axes(x1.ndim, x2.ndim, axes)
          free = tuple(axis for axis in range(x2.ndim) if axis not in right)
          product = tensordot(dout, x2, (tuple(range(-len(free), 0)), free))
          places = [left[right.index(axis)] for axis in sorted(right)]
          moveaxis(product, range(-len(left), 0), places)
      x2:
        python: |
          left, right = opwright_runtime.shapes.contracted_axes(x1.ndim, x2.ndim, axes)
          free = tuple(axis for axis in range(x1.ndim) if axis not in left)
          product = tensordot(x1, dout, (free, tuple(range(len(free)))))
          places = [right[left.index(axis)] for axis in sorted(left)]
          moveaxis(product, range(len(right)), places)
    examples:
      - {args: [[[1, 2], [3, 4]], [[1, 0], [0, 1]]], out: 5}
      - {args: [[[1, 2], [3, 4]], [1, 1]], params: {axes: [[0], [0]]}, out: [4, 6]}

  vecdot:
    doc: Dot product of vectors along an axis, with the others broadcast. `x1` is conjugated.
    <<: *product
    params:
      axis: {type: axis, default: -1, doc: The axis of each array that the vectors lie along.}
    shape: dotted(x1, x2, axis)
    kernel:
      numpy: np.vecdot(x1, x2) if axis == -1 else np.vecdot(x1, x2, axis=axis)
      torch: (x1.movedim(axis, -1).conj() * x2.movedim(axis, -1)).sum(-1, dtype=x1.dtype)
    grad:
      x1: moveaxis(expand_dims(dout, -1) * moveaxis(x2, axis, -1), -1, axis % x1.ndim - x1.ndim)
      x2: moveaxis(expand_dims(dout, -1) * moveaxis(x1, axis, -1), -1, axis % x2.ndim - x2.ndim)
    examples:
      - {args: [[[1, 2], [3, 4]], [1, 10]], out: [21, 43]}
