/* The part of reduction.h that finds where a fold's value stands, while its tile is in cache. */

typedef struct {
    int64_t index;
    OW_T value;
} OW_PART(found);

OW_INLINE int OW_PART(same)(OW_T a, OW_T b) { return (a == b) | ((a != a) & (b != b)); }

OW_INLINE ptrdiff_t OW_PART(search)(const OW_T *x, ptrdiff_t n, OW_T value)
{
    ptrdiff_t i = 0;
    for (; i + 8 * OW_LANES <= n && value == value; i += 8 * OW_LANES) {
        int any = 0;
        for (ptrdiff_t l = 0; l < 8 * OW_LANES; l++)
            any |= x[i + l] == value;
        if (any)
            break;
    }
    const int count = (int)(n - i > 8 * OW_LANES && value == value ? 8 * OW_LANES : n - i);
    int index = count - 1;
    for (int l = 0; l < count; l++) {
        const int here = OW_PART(same)(x[i + l], value) ? l : count;
        index = here < index ? here : index;
    }
    return count ? i + index : 0;
}

static void OW_PART(along)(ow_tile tile, ptrdiff_t first, void *partials)
{
    OW_PART(found) *found = partials;
    for (ptrdiff_t line = 0; line < tile.lines; line++) {
        const OW_T *x = (OW_T *)tile.data + line * tile.stride;
        found[line].value = OW_PART(line)(x, tile.width);
        found[line].index = first + OW_PART(search)(x, tile.width, found[line].value);
    }
}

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
