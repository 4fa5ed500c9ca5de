/* Defines the ow_scan called OW_NAME. A kernel file includes this once for each, having defined
 * the type OW_T and the function OW_PART(combine).
 *
 * A line is scanned in short runs, which the CPU overlaps, and then each run gets the last result
 * before it put in front. So a running sum of positive numbers never steps down. */

OW_INLINE void OW_PART(in_turn)(OW_T *y, const OW_T *x, ptrdiff_t n)
{
    OW_T total = y[0] = x[0];
#pragma GCC unroll 5
    for (ptrdiff_t i = 1; i < n; i++)
        y[i] = total = OW_PART(combine)(total, x[i]);
}

OW_INLINE void OW_PART(in_front)(OW_T *y, OW_T earlier, ptrdiff_t n)
{
    OW_LANEWISE
    for (ptrdiff_t i = 0; i < n; i++)
        y[i] = OW_PART(combine)(earlier, y[i]);
}

OW_INLINE void OW_PART(line)(OW_T *y, const OW_T *x, ptrdiff_t n)
{
    enum { RUN = 16 };
    const ptrdiff_t whole = n & -RUN;
    for (ptrdiff_t i = 0; i < whole; i += RUN)
        OW_PART(in_turn)(y + i, x + i, RUN);
    if (whole < n)
        OW_PART(in_turn)(y + whole, x + whole, n - whole);
    if (n <= RUN)
        return;
    OW_T earlier = y[RUN - 1];
    for (ptrdiff_t i = RUN; i < whole; i += RUN) {
        const OW_T last = y[i + RUN - 1];
        OW_PART(in_front)(y + i, earlier, RUN);
        earlier = OW_PART(combine)(earlier, last);
    }
    OW_PART(in_front)(y + whole, earlier, n - whole);
}

static void OW_PART(pairs)(OW_T *y, const OW_T *left, const OW_T *right, ptrdiff_t n)
{
    OW_SIMD
    for (ptrdiff_t i = 0; i < n; i++)
        y[i] = OW_PART(combine)(left[i], right[i]);
}

static void OW_PART(run)(ow_tile target, ow_tile source, int along)
{
    for (ptrdiff_t line = 0; line < source.lines; line++) {
        OW_T *y = (OW_T *)target.data + line * target.stride;
        const OW_T *x = (OW_T *)source.data + line * source.stride;
        if (along)
            OW_PART(line)(y, x, source.width);
        else if (line)
            OW_PART(pairs)(y, y - target.stride, x, source.width);
        else
            __builtin_memcpy(y, x, source.width * sizeof(OW_T));
    }
}

static void OW_PART(carry)(ow_tile tile, const void *earlier, int along)
{
    for (ptrdiff_t line = 0; line < tile.lines; line++) {
        OW_T *y = (OW_T *)tile.data + line * tile.stride;
        if (along)
            OW_PART(in_front)(y, ((const OW_T *)earlier)[line], tile.width);
        else
            OW_PART(pairs)(y, earlier, y, tile.width);
    }
}

const ow_scan OW_NAME = {OW_PART(run), OW_PART(carry)};

#undef OW_T
#undef OW_NAME
