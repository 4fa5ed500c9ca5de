/* The instruction set in use, and the means to compile a function once for each. */
#ifndef OPWRIGHT_ISA_H
#define OPWRIGHT_ISA_H

#define OW_ALWAYS_INLINE static inline __attribute__((always_inline))

#define OW_TARGET_baseline
#ifdef __x86_64__
#define OW_TARGET_avx2 __attribute__((target("avx2,f16c")))
#define OW_TARGET_avx512 __attribute__((target("avx2,f16c,avx512f,avx512bw,avx512dq,avx512vl")))
#define OW_EACH_ISA(X) X(baseline) X(avx2) X(avx512)
#else
#define OW_EACH_ISA(X) X(baseline)
#endif

/* Indexes any table that was laid out with OW_EACH_ISA. */
extern int ow_isa;
extern const char *const ow_isa_names[];

/* How many of the instruction sets, from the first, this CPU and its operating system run. */
int ow_count_isas(void);

#endif
