/* The part of reduction.h that finds where a fold's value stands, while its tile is in cache. */

typedef struct {
    int64_t index;
    OW_T value;
} OW_PART(found);

OW_INLINE int OW_PART(same)(OW_T a, OW_T b) { return (a == b) | ((a != a) & (b != b)); }

/* The first place of a value among at most OW_SPAN elements, or the last place if it has none. */
#define OW_SPAN (sizeof(OW_T) == 1 ? 256 : 18 * OW_LANES)
static __attribute__((noinline)) ptrdiff_t OW_PART(search)(const OW_T *x, ptrdiff_t n, OW_T value)
{
    ptrdiff_t i = 0;
    if (n < OW_LANES) {
        while (i < n - 1 && !OW_PART(same)(x[i], value))
            i++;
        return i;
    }
    _Alignas(64) OW_INDEX places[OW_LANES];
    OW_INDEX least = n - 1;
    OW_LANEWISE
    for (ptrdiff_t l = 0; l < OW_LANES; l++)
        places[l] = least;
    for (i = n; i > 0;) {
        i = i > OW_LANES ? i - OW_LANES : 0;
        OW_LANEWISE
        for (ptrdiff_t l = 0; l < OW_LANES; l++) {
            const OW_INDEX here = (OW_INDEX)i + (OW_INDEX)l, before = places[l];
            places[l] = OW_PART(same)(x[i + l], value) ? here : before;
        }
    }
    OW_LANEWISE
    for (ptrdiff_t l = 0; l < OW_LANES; l++)
        least = places[l] < least ? places[l] : least;
    return least;
}

/* A long line is folded span by span, and only the span that has the result is searched. */
static OW_PART(found) OW_PART(in_long_line)(const OW_T *x, ptrdiff_t n)
{
    const ptrdiff_t span = n > OW_SPAN * OW_SPAN ? n / OW_SPAN + 1 : OW_SPAN, whole = n / span;
    _Alignas(64) OW_T values[OW_SPAN + 1];
    OW_T value;
    OW_PART(lines)((ow_tile){(void *)x, whole, span, span}, 0, values);
    if (n % span)
        OW_PART(lines)((ow_tile){(void *)(x + whole * span), 1, n % span, 0}, 0, values + whole);
    const ptrdiff_t count = whole + (n % span > 0);
    OW_PART(lines)((ow_tile){values, 1, count, 0}, 0, &value);
    const ptrdiff_t start = span * OW_PART(search)(values, count, value);
    const ptrdiff_t length = n - start < span ? n - start : span;
    const ptrdiff_t index = length > OW_SPAN ? OW_PART(in_long_line)(x + start, length).index
                                             : OW_PART(search)(x + start, length, value);
    return (OW_PART(found)){start + index, value};
}

static void OW_PART(along)(ow_tile tile, ptrdiff_t first, void *partials)
{
    OW_PART(found) *found = partials;
    _Alignas(64) OW_T values[OW_BATCH];
    for (ptrdiff_t line = 0; line < tile.lines; line++) {
        OW_T *x = (OW_T *)tile.data + line * tile.stride;
        const ptrdiff_t left = tile.lines - line < OW_BATCH ? tile.lines - line : OW_BATCH;
        if (tile.width > OW_SPAN) {
            found[line] = OW_PART(in_long_line)(x, tile.width);
        } else {
            if (line % OW_BATCH == 0)
                OW_PART(lines)((ow_tile){x, left, tile.width, tile.stride}, 0, values);
            found[line].value = values[line % OW_BATCH];
            found[line].index = OW_PART(search)(x, tile.width, found[line].value);
        }
        found[line].index += first;
    }
}
#undef OW_SPAN

static void OW_PART(across)(ow_tile tile, ptrdiff_t first, void *partials)
{
    enum { STRIP = 256 };
    for (ptrdiff_t start = 0; start < tile.width; start += STRIP) {
        OW_T *x = (OW_T *)tile.data + start, values[STRIP] = {0};
        int32_t lines[STRIP] = {0};
        const ptrdiff_t width = tile.width - start < STRIP ? tile.width - start : STRIP;
        OW_PART(columns)((ow_tile){x, tile.lines, width, tile.stride}, 0, values);
        for (int32_t line = (int32_t)tile.lines - 1; line >= 0; line--) {
            OW_SIMD
            for (ptrdiff_t i = 0; i < width; i++)
                lines[i] = OW_PART(same)(x[line * tile.stride + i], values[i]) ? line : lines[i];
        }
        for (ptrdiff_t i = 0; i < width; i++)
            ((OW_PART(found) *)partials)[start + i] = (OW_PART(found)){first + lines[i], values[i]};
    }
}

static void OW_PART(join)(ptrdiff_t count, void *earlier, const void *later)
{
    OW_PART(found) *left = earlier;
    const OW_PART(found) *right = later;
    for (ptrdiff_t i = 0; i < count; i++) {
        const OW_T value = OW_TWO(left[i].value, right[i].value);
        const int64_t stays = -(int64_t)OW_PART(same)(value, left[i].value);
        left[i].index = (left[i].index & stays) | (right[i].index & ~stays);
        left[i].value = value;
    }
}

static void OW_PART(finish)(ptrdiff_t count, const void *partials, void *results)
{
    for (ptrdiff_t i = 0; i < count; i++)
        ((int64_t *)results)[i] = ((const OW_PART(found) *)partials)[i].index;
}

const ow_reduction OW_NAME = {
    sizeof(OW_PART(found)), OW_PART(along), OW_PART(across), OW_PART(join), OW_PART(finish),
};
