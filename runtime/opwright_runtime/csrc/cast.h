/* The element types, and conversion of contiguous elements between any two of them. */
#ifndef OPWRIGHT_CAST_H
#define OPWRIGHT_CAST_H

#include <stddef.h>

typedef enum __attribute__((packed)) {
    OW_BOOL,
    OW_I8, OW_I16, OW_I32, OW_I64,
    OW_U8, OW_U16, OW_U32, OW_U64,
    OW_F16, OW_F32, OW_F64,
    OW_C64, OW_C128,
    OW_TYPES
} ow_type;

static inline ptrdiff_t ow_size(ow_type type)
{
    static const unsigned char sizes[OW_TYPES] = {1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 4, 8, 8, 16};
    return sizes[type];
}

/* The size of one real number of the type, which is also its alignment. */
static inline ptrdiff_t ow_part_size(ow_type type) { return ow_size(type) >> (type >= OW_C64); }

static inline int ow_is_integer(ow_type type) { return type >= OW_I8 && type <= OW_U64; }

/* Casts n elements from `from` to `via` and on to `to`, as NumPy's astype does. Neither side needs
 * to be aligned. A float that no 64-bit integer holds becomes the bits of INT64_MIN. */
void ow_cast(void *target, ow_type to, ow_type via, const void *source, ow_type from, ptrdiff_t n);

typedef void ow_cast_loop(void *restrict target, const void *restrict source, ptrdiff_t n);

ow_cast_loop ow_half_to_float, ow_float_to_half, ow_double_to_half;

#endif
