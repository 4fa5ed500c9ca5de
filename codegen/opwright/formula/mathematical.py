"""The names of mpmath that a reference may use: mathematics only, so that none runs user code."""

MP_CONSTANTS = frozenset(
    "pi e euler ln2 ln10 phi catalan apery glaisher khinchin degree inf nan j".split()
)

MP_FUNCTIONS = frozenset(
    """
    sqrt cbrt root hypot power powm1 exp expj expjpi expm1 log ln log10 log1p lambertw agm
    sin cos tan sec csc cot sinpi cospi sinc sincpi asin acos atan atan2 asec acsc acot
    sinh cosh tanh sech csch coth asinh acosh atanh asech acsch acoth degrees radians
    fabs sign re im arg conj floor ceil nint frac fmod ldexp isnan isinf isfinite isint mpf mpc
    factorial fac2 binomial gamma rgamma loggamma rf ff beta betainc psi digamma polygamma harmonic
    gammainc ei e1 expint li ci si chi shi erf erfc erfi erfinv npdf ncdf fresnels fresnelc
    besselj bessely besseli besselk j0 j1 hankel1 hankel2 struveh struvel airyai airybi
    legendre legenp legenq chebyt chebyu jacobi gegenbauer hermite laguerre
    hyp0f1 hyp1f1 hyp1f2 hyp2f0 hyp2f1 hyperu whitm whitw pcfd
    ellipk ellipe ellipf ellippi elliprf elliprc elliprd elliprg elliprj
    zeta altzeta polylog lerchphi clsin clcos bernpoly barnesg sigmoid
    """.split()
)
