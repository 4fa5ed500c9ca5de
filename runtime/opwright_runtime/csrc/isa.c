/* Asks the CPU which instruction sets it runs. */
#include "isa.h"

#define NAME(isa) #isa,
const char *const ow_isa_names[] = {OW_EACH_ISA(NAME)};
int ow_isa;

#ifdef __x86_64__
#include <cpuid.h>

static int has(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

int ow_count_isas(void)
{
    unsigned a, b, c, d, basic, extended, structured, saved;
    if (!__get_cpuid(1, &a, &b, &basic, &d) || !__get_cpuid(0x80000001, &a, &b, &extended, &d) ||
        !__get_cpuid_count(7, 0, &a, &structured, &c, &d) || !has(basic, bit_OSXSAVE))
        return 1;
    /* The registers that the operating system saves on a context switch. */
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
    const unsigned ymm = 0x06, zmm = 0xe0;

    int v3 = has(saved, ymm) && has(basic, bit_AVX | bit_FMA | bit_F16C | bit_MOVBE) &&
             has(structured, bit_AVX2 | bit_BMI | bit_BMI2) && has(extended, bit_LZCNT);
    int v4 = v3 && has(saved, zmm) &&
             has(structured,
                 bit_AVX512F | bit_AVX512BW | bit_AVX512CD | bit_AVX512DQ | bit_AVX512VL);
    return 1 + v3 + v4;
}
#else
int ow_count_isas(void) { return 1; }
#endif
