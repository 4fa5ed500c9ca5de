/* Constants and polynomials in double. Written by tools/fit_math.py. */

static const real F(ln2) = 0x1.62e42fefa39efp-1;
static const real F(log2_e) = 0x1.71547652b82fep+0;
static const real F(log10_e) = 0x1.bcb7b1526e50ep-2;
static const real F(sqrt_half) = 0x1.6a09e667f3bcdp-1;
static const real F(inverse_pi) = 0x1.45f306dc9c883p-2;
static const real F(cbrt2_odd) = 0x1.dd68e9bbaedb3p-3;
static const real F(cbrt2_even) = 0x1.b744985853524p-6;
static const real F(erfc_pole) = 0x1p+2;
static const real F(ln2_hi) = 0x1.62e42fefa38p-1;
static const real F(ln2_lo) = 0x1.ef35793c7673p-45;
static const real F(log10_2_hi) = 0x1.34413509f79ffp-2;
static const real F(log10_2_lo) = -0x1.9dc1da994fd21p-59;
static const real F(pi_hi) = 0x1.921fb54442d18p+1;
static const real F(pi_lo) = 0x1.1a62633145c07p-53;
static const real F(pi_rest) = -0x1.f1976b7ed8fbcp-109;

/* Row i is 2^(16 i - 8) / pi, less an even number, in pieces of 50 bits. */
static const double F(inverse_pi_windows)[] = {
    0x1.45f306dc9dp-10, -0x1.df56b01ec541p-52, -0x1.c1596447e494p-102, 0x1.4acc9e21c821p-152,
    -0x1.067c91b1bbebp-1, 0x1.4fe13abe8faap-52, -0x1.6447e493ad4dp-102, 0x1.3c439041fe516p-153,
    -0x1.236377d5ac08p-2, 0x1.3abe8fa9a6eep-52, 0x1.b6c52b32788p-106, 0x1.c820ff28b1d5fp-152,
    -0x1.bbead603d8a8p-1, -0x1.70565911f925p-52, 0x1.4acc9e21c82p-104, 0x1.fe5163abdebbcp-153,
    0x1.29fc2757d1f5p-1, 0x1.a6ee06db14adp-52, -0x1.b0ef1bef806cp-103, 0x1.63abdebbc561bp-153,
    0x1.3abe8fa9a6fp-4, -0x1.f924eb53361ep-52, 0x1.c820ff28b1d4p-104, 0x1.ef5de2b0db923p-152,
    -0x1.70565911f924p-4, -0x1.d6a66c3bc6fcp-53, 0x1.fe5163abdeb8p-105, 0x1.e2b0db92371d2p-152,
    0x1.34ddc0db62958p-1, 0x1.93c439041fe6p-53, -0x1.d38a84288754p-102, 0x1.b7246e3a424ddp-153,
    0x1.c0db6295993c8p-1, -0x1.e37df00d74e3p-52, 0x1.7bd778ac36e5p-102, -0x1.c8e2ded9169p-152,
    -0x1.3ad4cd8778dfp-2, -0x1.f00d74e2a10ap-52, -0x1.0ea79236e472p-103, 0x1.2126e97003249p-152,
    0x1.993c439041fe8p-1, -0x1.74e2a10a21d5p-52, 0x1.b7246e3a425p-105, -0x1.168ffcdb688bp-152,
    0x1.0e4107f9458ep-3, 0x1.5ef5de2b0db9p-52, 0x1.1b8e909374b8p-103, 0x1.924bba8274648p-159,
    0x1.07f9458eaf7ap-3, 0x1.de2b0db92372p-52, -0x1.6f6c8b47fe6ep-103, 0x1.2eea09d1921dp-153,
    -0x1.ae9c5421443a8p-1, -0x1.e48db91c5bdcp-53, 0x1.ba5c00c925ddp-102, 0x1.04e8c90e7f0efp-152,
    -0x1.508510ea7924p-3, 0x1.2371d2126e97p-52, 0x1.924bba8274p-111, 0x1.921cfe1deb1cbp-153,
    -0x1.443a9e48db92p-1, 0x1.d2126e970032p-52, 0x1.25dd413a3244p-102, -0x1.80f10a71a76b3p-152,
    0x1.61b7246e3a428p-1, -0x1.9168ffcdb689p-52, 0x1.413a32439fc4p-102, -0x1.0a71a76b2c609p-152,
    -0x1.b7238b7b645ap-2, -0x1.ff9b6d115f62p-53, -0x1.cdbc603c429cp-102, -0x1.a76b2c608bbeep-152,
    -0x1.c5bdb22d1ff98p-1, -0x1.b688afb1736fp-52, -0x1.80f10a71a76cp-104, 0x1.a73ee88235f53p-153,
    -0x1.b22d1ff9b6d1p-1, -0x1.5f62e6de301ep-53, -0x1.0a71a76b2c6p-104, -0x1.177dca0ad144cp-153,
    -0x1.1ff9b6d115f6p-1, -0x1.736f180f10a7p-52, -0x1.a76b2c608bcp-104, 0x1.1afa975da2427p-152,
    -0x1.b6d115f62e6ep-1, 0x1.cfe1deb1cb12p-53, 0x1.34e7dd1046bfp-102, -0x1.68a25dbd8b31cp-152,
    -0x1.15f62e6de302p-1, 0x1.deb1cb129a74p-53, -0x1.177dca0ad148p-105, 0x1.a24274ce38136p-152,
    0x1.d1921cfe1debp-1, 0x1.cb129a73ee88p-53, 0x1.1afa975da244p-104, -0x1.8b31c7eca5d04p-152,
    -0x1.e301e214e34fp-1, 0x1.4d39f74411bp-52, -0x1.5a28976f62ccp-102, -0x1.c7eca5d040df6p-152,
    -0x1.e214e34ed659p-1, 0x1.f74411afa976p-52, -0x1.2edec598e3f6p-103, -0x1.4ba081bec66e3p-153,
    -0x1.c69dacb1822fp-2, 0x1.1afa975da24p-56, 0x1.3a671c09ad18p-103, -0x1.037d8cdc538dp-154,
    0x1.29a73ee88236p-1, -0x1.5a28976f62ccp-54, -0x1.c7eca5d040ep-104, 0x1.3991d63983534p-153,
    -0x1.822efb9415a3p-2, 0x1.da24274ce381p-52, 0x1.ad17df904e64p-103, 0x1.d639835339f4ap-153,
    0x1.046bea5d7689p-2, 0x1.3a671c09ad18p-55, -0x1.037d8cdc539p-106, 0x1.835339f49c846p-153,
    0x1.f52ebb4484e98p-1, 0x1.c7026b45f7e4p-53, 0x1.3991d639835p-105, 0x1.9cfa4e422fc5ep-152,
    -0x1.44bb7b16639p-1, 0x1.35a2fbf209cdp-52, -0x1.c538cf9598c1p-102, -0x1.b1bdd03a21037p-152,
    0x1.09d338e04d69p-2, -0x1.040df633714ep-52, -0x1.9f2b3182d8dep-103, -0x1.d03a21036be27p-152,
    0x1.9c7026b45f7e8p-1, -0x1.f633714e33e5p-52, -0x1.98c16c6f740fp-102, 0x1.defc941d8ffc5p-152,
    0x1.35a2fbf209ccp-4, 0x1.1d63983533ap-53, -0x1.6c6f740e8841p-102, 0x1.283b1ff897ffep-153,
    0x1.7df904e64758p-3, 0x1.cc1a99cfa4e4p-52, 0x1.17e2ef7e4a0ep-103, 0x1.8ffc4bffef02dp-152,
    -0x1.bec66e29c67c8p-1, -0x1.66305b1bdd04p-52, 0x1.77bf250763ffp-102, 0x1.2fffbc0b301fep-154,
    0x1.91d63983533ap-1, -0x1.6c6f740e884p-54, -0x1.b5f13801dap-103, -0x1.0fd33f8086877p-156,
    -0x1.c67cacc60b638p-1, 0x1.17e2ef7e4a1p-55, -0x1.3801da00087ep-103, -0x1.33f80868773a5p-152,
    -0x1.598c16c6f741p-2, 0x1.77bf250764p-54, -0x1.da00087e99fcp-103, -0x1.0d0ee74a5f593p-157,
    0x1.f49c845f8bbep-1, -0x1.b5f13801dap-55, -0x1.0fd33f80868p-108, -0x1.dce94beb25c12p-154,
    0x1.08bf177bf25p-2, 0x1.d8ffc4bffefp-52, 0x1.6603fbcbc462p-103, 0x1.ad05368fb69b4p-152,
    -0x1.d1081b5f138p-3, -0x1.da00087e9ap-55, 0x1.fde5e2316b41p-102, 0x1.368fb69b3f679p-152,
    0x1.f9283b1ff898p-1, -0x1.0fd33f8087p-60, 0x1.e2316b414da4p-102, -0x1.25930261b069fp-154,
    0x1.d8ffc4bffefp-4, 0x1.6603fbcbc46p-55, 0x1.6b414da3eda7p-102, -0x1.8130d834f648bp-153,
    -0x1.da00087e9ap-7, 0x1.fde5e2316b4p-54, 0x1.4da3eda6cfdap-102, -0x1.b069ec9161738p-154,
    -0x1.0fd33f8088p-12, 0x1.788c5ad05369p-52, -0x1.25930261b07p-106, 0x1.84dba7a31fb35p-152,
    -0x1.fa67f010d0ee8p-1, 0x1.6b414da3eda8p-54, -0x1.30261b069ec9p-102, -0x1.61738132c3403p-154,
    0x1.fde5e2316b4p-6, 0x1.4da3eda6cfd8p-54, 0x1.e4f96136e9e9p-102, -0x1.c09961a015d29p-153,
    -0x1.a1dce94beb26p-2, 0x1.f6d367ecf27cp-53, 0x1.6136e9e8c7edp-102, -0x1.61a015d28ad84p-153,
    0x1.8b5a0a6d1f6dp-1, 0x1.b3f6793e584ep-52, -0x1.161738132c34p-102, -0x1.5d28ad8453814p-157,
    -0x1.f592e092c981p-1, -0x1.86c1a7b24586p-52, 0x1.8fd9a797fa8cp-103, -0x1.456c229c0a0dp-152,
    0x1.1f6d367ecf28p-1, -0x1.a7b24585ce05p-52, 0x1.a797fa8b5d4ap-103, -0x1.14e050683a131p-155,
    0x1.367ecf27cb098p-1, 0x1.ba7a31fb34f3p-52, -0x1.5d28ad84538p-109, -0x1.41a0e84c2f8c6p-157,
    -0x1.30d834f648b08p-1, -0x1.ce04cb0d00afp-52, 0x1.aea4f758fd7dp-102, -0x1.0742617c63044p-152,
    -0x1.a7b24585ce04p-4, -0x1.961a015d28aep-53, 0x1.eeb1faf97c5ep-103, 0x1.9e839cfbc5295p-152,
    0x1.b74f463f669e8p-1, -0x1.00ae9456c22ap-52, 0x1.faf97c5ecf42p-103, -0x1.8c10eb5ada2b3p-154,
    -0x1.738132c3402cp-2, 0x1.6ba93dd63f5fp-52, 0x1.7c5ecf41ce7ep-103, -0x1.d6b5b45650128p-155,
    -0x1.32c3402ba516p-2, 0x1.3dd63f5f2f8cp-52, -0x1.30be31821d6cp-103, 0x1.497535fdafd89p-152,
    -0x1.a015d28ad845p-1, -0x1.c0a0d0742618p-52, 0x1.ce7de294a4bap-103, 0x1.35fdafd88fc6bp-152,
    -0x1.d28ad8453814p-1, -0x1.a0e84c2f8c6p-53, -0x1.0eb5ada2b281p-102, 0x1.afd88fc6ae843p-152,
    0x1.27bac7ebe5f18p-1, -0x1.30be31821d68p-55, -0x1.ada2b280940ap-102, 0x1.1f8d5d0856033p-153,
};

/* exp(r) = 1 + r P(r); error 2^-57.9 */
OW_INLINE real F(exp_poly)(real x) {
    real xx = F(square)(x), p = 0x1.ad98306fb0418p-26, q = 0x1.28adb6846c3e9p-22;
    p = FMA(p, xx, 0x1.71df12b0f61p-19);
    q = FMA(q, xx, 0x1.a01999b7a4f32p-16);
    p = FMA(p, xx, 0x1.a01a0134b7a06p-13);
    q = FMA(q, xx, 0x1.6c16c184536f2p-10);
    p = FMA(p, xx, 0x1.11111111253a2p-7);
    q = FMA(q, xx, 0x1.555555555074dp-5);
    p = FMA(p, xx, 0x1.5555555555508p-3);
    p = FMA(q, x, p);
    p = FMA(p, x, 0x1.000000000000ap-1);
    return FMA(p, x, 0x1p+0);
}

/* 2^r = 1 + r P(r); error 2^-57.8 */
OW_INLINE real F(exp2_poly)(real x) {
    real xx = F(square)(x), p = 0x1.e80f0073292fep-32, q = 0x1.e6119e9c5accap-28;
    p = FMA(p, xx, 0x1.b5260d92ca5ep-24);
    q = FMA(q, xx, 0x1.62bfcddf53a02p-20);
    p = FMA(p, xx, 0x1.ffcbfbf8cb0e5p-17);
    q = FMA(q, xx, 0x1.4309130c00d93p-13);
    p = FMA(p, xx, 0x1.5d87fe78b3b97p-10);
    q = FMA(q, xx, 0x1.3b2ab6fba11f6p-7);
    p = FMA(p, xx, 0x1.c6b08d704a0d4p-5);
    p = FMA(q, x, p);
    p = FMA(p, x, 0x1.ebfbdff82c59cp-3);
    return FMA(p, x, 0x1.62e42fefa39efp-1);
}

/* expm1(r) = r + r^2 P(r); error 2^-61.6 */
OW_INLINE real F(expm1_poly)(real x) {
    real xx = F(square)(x), p = 0x1.1f2a38db41071p-29, q = 0x1.af5d45c9c694cp-26;
    p = FMA(p, xx, 0x1.27e5029ead6a9p-22);
    q = FMA(q, xx, 0x1.71ddf9230b773p-19);
    p = FMA(p, xx, 0x1.a01a0199c0ec7p-16);
    q = FMA(q, xx, 0x1.a01a01af9e7b1p-13);
    p = FMA(p, xx, 0x1.6c16c16c174bep-10);
    q = FMA(q, xx, 0x1.111111110f713p-7);
    p = FMA(p, xx, 0x1.5555555555558p-5);
    p = FMA(q, x, p);
    p = FMA(p, x, 0x1.5555555555559p-3);
    return FMA(p, x, 0x1p-1);
}

/* sinh(r) = r + r^3 P(r^2); error 2^-61.7 */
OW_INLINE real F(sinh_poly)(real x) {
    real p = 0x1.af601d74370ebp-26;
    p = FMA(p, x, 0x1.71ddf79dc9c49p-19);
    p = FMA(p, x, 0x1.a01a01b025167p-13);
    p = FMA(p, x, 0x1.111111110f624p-7);
    return FMA(p, x, 0x1.5555555555559p-3);
}

/* cosh(r) = 1 + r^2 P(r^2); error 2^-58.0 */
OW_INLINE real F(cosh_poly)(real x) {
    real p = 0x1.28b1bde36e5a3p-22;
    p = FMA(p, x, 0x1.a01994ffaf07ep-16);
    p = FMA(p, x, 0x1.6c16c1863e1cfp-10);
    p = FMA(p, x, 0x1.555555554fd67p-5);
    return FMA(p, x, 0x1.000000000000cp-1);
}

/* tanh(r) = r + r^3 P(r^2); error 2^-57.7 */
OW_INLINE real F(tanh_poly)(real x) {
    real p = 0x1.c37d2834873a9p-9;
    p = FMA(p, x, -0x1.223c5205cb954p-7);
    p = FMA(p, x, 0x1.664ec958f96efp-6);
    p = FMA(p, x, -0x1.ba1ba115f416p-5);
    p = FMA(p, x, 0x1.11111110e0508p-3);
    return FMA(p, x, -0x1.55555555554bbp-2);
}

/* 2 atanh(s) = 2 s + s^3 P(s^2); error 2^-59.5 */
OW_INLINE real F(log_poly)(real x) {
    real p = 0x1.2f03b30e8ff93p-3;
    p = FMA(p, x, 0x1.39a1e9fbe2df2p-3);
    p = FMA(p, x, 0x1.74663cdf1801cp-3);
    p = FMA(p, x, 0x1.c71c52149613fp-3);
    p = FMA(p, x, 0x1.24924941e10f8p-2);
    p = FMA(p, x, 0x1.999999997ff1cp-2);
    return FMA(p, x, 0x1.5555555555592p-1);
}

/* 2 atanh(s / 2) = s + s^3 (P(s^2) + 1 / 12, rounded); error 2^-66.7 */
OW_INLINE real F(pow_poly)(real x) {
    real xx = F(square)(x), p = 0x1.0f61d27330fb4p-20, q = 0x1.0f5ceb3f12e65p-18;
    p = FMA(p, xx, 0x1.3b20aa1721c59p-16);
    q = FMA(q, xx, 0x1.745cde3de7e61p-14);
    p = FMA(p, xx, 0x1.c71c7258e4601p-12);
    q = FMA(q, xx, 0x1.249249242b558p-9);
    p = FMA(p, x, q);
    p = FMA(p, x, 0x1.9999999999dfep-7);
    return FMA(p, x, -0x1.6e55675eb9e29p-59);
}

/* cbrt(1 + f) = P(f), to half the precision; error 2^-30.8 */
OW_INLINE real F(cbrt_poly)(real x) {
    real xx = F(square)(x), p = 0x1.6007c0097573bp-7, q = -0x1.2c9a28d16d495p-6;
    p = FMA(p, xx, 0x1.460a8fab157edp-6);
    q = FMA(q, xx, -0x1.7db65bc0cdbfdp-6);
    p = FMA(p, xx, 0x1.ed45bf75f1c8dp-6);
    q = FMA(q, xx, -0x1.512903f17b593p-5);
    p = FMA(p, xx, 0x1.f9b203e21b94bp-5);
    q = FMA(q, xx, -0x1.c71c626be1b9fp-4);
    p = FMA(p, x, q);
    p = FMA(p, x, 0x1.555554569111fp-2);
    return FMA(p, x, 0x1.fffffffecd6cep-1);
}

/* sin(r) = r + r^3 P(r^2); error 2^-61.1 */
OW_INLINE real F(sin_poly)(real x) {
    real xx = F(square)(x), p = 0x1.87ee62054cd64p-49, q = -0x1.ae41183d7cf9p-41;
    p = FMA(p, xx, 0x1.6123c444f27ap-33);
    q = FMA(q, xx, -0x1.ae6454b47ddc3p-26);
    p = FMA(p, xx, 0x1.71de3a526368ep-19);
    q = FMA(q, xx, -0x1.a01a01a014615p-13);
    p = FMA(p, x, q);
    p = FMA(p, x, 0x1.11111111110c3p-7);
    return FMA(p, x, -0x1.5555555555555p-3);
}

/* tan_numerator(r) = r + r^3 P(r^2); error 2^-61.5 */
OW_INLINE real F(tan_numerator_poly)(real x) {
    real p = 0x1.f28db63fc0b21p-26;
    p = FMA(p, x, -0x1.e20001e1f003dp-16);
    p = FMA(p, x, 0x1.0101010100fbp-8);
    return FMA(p, x, -0x1.1919191919191p-3);
}

/* asin(r) = r + r^3 P(r^2); error 2^-55.9 */
OW_INLINE real F(asin_poly)(real x) {
    real xx = F(square)(x), p = 0x1.0571436ec4189p-5, q = -0x1.09de2d7723284p-6;
    p = FMA(p, xx, 0x1.3ffb886d5f411p-6);
    q = FMA(q, xx, 0x1.abc59bb18a3cep-8);
    p = FMA(p, xx, 0x1.8ec412843324dp-7);
    q = FMA(q, xx, 0x1.c6fd9969a27fap-7);
    p = FMA(p, xx, 0x1.1c6be38ee2442p-6);
    q = FMA(q, xx, 0x1.6e89f42278573p-6);
    p = FMA(p, xx, 0x1.f1c72c3a11eacp-6);
    q = FMA(q, xx, 0x1.6db6db42778dp-5);
    p = FMA(p, x, q);
    p = FMA(p, x, 0x1.333333336e83cp-4);
    return FMA(p, x, 0x1.555555555539p-3);
}

/* atan(r) = r + r^3 P(r^2); error 2^-57.4 */
OW_INLINE real F(atan_poly)(real x) {
    real xx = F(square)(x), p = 0x1.a18c188ad62a5p-17, q = -0x1.2f125e0b8761bp-13;
    p = FMA(p, xx, 0x1.a1ba24f4b83a9p-11);
    q = FMA(q, xx, -0x1.6d926a841a64p-9);
    p = FMA(p, xx, 0x1.cbb1aeb99675ep-8);
    q = FMA(q, xx, -0x1.bf4044a1f141ep-7);
    p = FMA(p, xx, 0x1.63ec4a397848fp-6);
    q = FMA(q, xx, -0x1.e68b2faf7ff9ep-6);
    p = FMA(p, xx, 0x1.2b1f7c88202e5p-5);
    q = FMA(q, xx, -0x1.59221aa0c8198p-5);
    p = FMA(p, xx, 0x1.82aa73ba4cd3cp-5);
    q = FMA(q, xx, -0x1.ae5088e30589bp-5);
    p = FMA(p, xx, 0x1.e1b8998631b95p-5);
    q = FMA(q, xx, -0x1.110e11181676bp-4);
    p = FMA(p, xx, 0x1.3b135ef32916p-4);
    q = FMA(q, xx, -0x1.745d110aadeadp-4);
    p = FMA(p, xx, 0x1.c71c7176c697dp-4);
    q = FMA(q, xx, -0x1.2492492358f8bp-3);
    p = FMA(p, x, q);
    p = FMA(p, x, 0x1.9999999994b4bp-3);
    return FMA(p, x, -0x1.555555555551ep-2);
}

/* erfc(a) = exp(-a - a P(a)); error 2^-53.2 */
OW_INLINE real F(erf_poly)(real x) {
    real xx = F(square)(x), p = 0x1.1c7d092837f15p-47, q = -0x1.6f67a7c1100b7p-42;
    p = FMA(p, xx, 0x1.aca0e242bd174p-38);
    q = FMA(q, xx, -0x1.27024d7f7223p-34);
    p = FMA(p, xx, 0x1.02bd573e97506p-31);
    q = FMA(q, xx, -0x1.156322d37540dp-29);
    p = FMA(p, xx, 0x1.b3a8e6ec97fd4p-29);
    q = FMA(q, xx, 0x1.87dadb929480dp-26);
    p = FMA(p, xx, -0x1.c19464d8e9e89p-23);
    q = FMA(q, xx, 0x1.eea825851d744p-21);
    p = FMA(p, xx, -0x1.53d86c3367cd4p-19);
    q = FMA(q, xx, 0x1.eec07bbe69574p-19);
    p = FMA(p, xx, 0x1.681a3908e886fp-19);
    q = FMA(q, xx, -0x1.ea9ad4baa6312p-16);
    p = FMA(p, xx, 0x1.0d77010196fb6p-14);
    q = FMA(q, xx, 0x1.b3c357488bb5bp-16);
    p = FMA(p, xx, -0x1.3568e57d3cdffp-11);
    q = FMA(q, xx, 0x1.bca6d6813a137p-10);
    p = FMA(p, xx, -0x1.b6b6eae15dc2cp-13);
    q = FMA(q, xx, -0x1.39668584c632p-6);
    p = FMA(p, xx, 0x1.a4f4e2a189fe4p-4);
    p = FMA(q, x, p);
    p = FMA(p, x, 0x1.45f306dc9c9e3p-1);
    return FMA(p, x, 0x1.06eba8214db65p-3);
}

/* erfc(a) = exp(-a^2) (1 + P(a / (a + erfc_pole) - 1 / 2)) / (1 + 2 a); error 2^-56.1 */
OW_INLINE real F(erfc_poly)(real x) {
    real xx = F(square)(x), p = -0x1.0a8649ec0da69p-7, q = -0x1.e13dccdc71a24p-6;
    p = FMA(p, xx, -0x1.090781a02e2e5p-7);
    q = FMA(q, xx, 0x1.f2cb25dc637cp-5);
    p = FMA(p, xx, 0x1.0f50a3e8c331ep-6);
    q = FMA(q, xx, -0x1.c0c3c1f004b5bp-4);
    p = FMA(p, xx, 0x1.42d76766bd8d3p-6);
    q = FMA(q, xx, 0x1.7fbe0193ba5d9p-3);
    p = FMA(p, xx, -0x1.78a03c9b425bap-3);
    q = FMA(q, xx, -0x1.996b014811a83p-3);
    p = FMA(p, xx, 0x1.3be09b45866a1p-1);
    q = FMA(q, xx, -0x1.a1de7ec57c41fp-2);
    p = FMA(p, xx, -0x1.8d4a9c5fd0714p-1);
    q = FMA(q, xx, 0x1.49c671934548fp+1);
    p = FMA(p, xx, -0x1.09623884e0269p+2);
    q = FMA(q, xx, 0x1.3079edf9cfcbfp+2);
    p = FMA(p, xx, -0x1.0fb06dfe3f855p+2);
    q = FMA(q, xx, 0x1.7fee004df963ep+1);
    p = FMA(p, xx, -0x1.9ddb23c3e9d5ap+0);
    q = FMA(q, xx, 0x1.16ecefcfa5dfdp-1);
    p = FMA(p, xx, 0x1.f7f5df66fda5p-5);
    p = FMA(q, x, p);
    p = FMA(p, x, -0x1.1df1ad154a297p-2);
    return FMA(p, x, 0x1.dd2c8b74febf6p-3);
}

/* tan(r) = tan_numerator(r) / (1 + r^2 P(r^2)) */
OW_INLINE real F(tan_denominator_poly)(real x) {
    real p = 0x1.5e8ba44745d2dp-20;
    p = FMA(p, x, -0x1.a5c001a5c001ap-12);
    p = FMA(p, x, 0x1.c1c1c1c1c1c1cp-6);
    return FMA(p, x, -0x1.e1e1e1e1e1e1ep-2);
}
