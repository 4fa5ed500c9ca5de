/* Saves and restores a thread's floating-point mode and exception flags. */
#ifndef OPWRIGHT_FPSTATE_H
#define OPWRIGHT_FPSTATE_H

#ifdef __x86_64__
/* fegetenv also stores the x87 state, which takes longer than a whole short call. */
typedef unsigned ow_fp_state;

static inline void ow_save_fp(ow_fp_state *state) { *state = __builtin_ia32_stmxcsr(); }

static inline void ow_restore_fp(const ow_fp_state *state)
{
    if (__builtin_ia32_stmxcsr() != *state)
        __builtin_ia32_ldmxcsr(*state);
}

/* For a short call, where reading the register twice is a tenth of the cost: it drops the flags
 * that NumPy warns of, as NumPy itself does on entering each of its loops. */
static inline void ow_clear_fp_warnings(void)
{
    enum { INVALID = 1, DIVIDE = 4, OVERFLOW_ = 8, UNDERFLOW_ = 16 };
    unsigned state = __builtin_ia32_stmxcsr(), warned = INVALID | DIVIDE | OVERFLOW_ | UNDERFLOW_;
    if (state & warned)
        __builtin_ia32_ldmxcsr(state & ~warned);
}
#else
#include <fenv.h>

typedef fenv_t ow_fp_state;

static inline void ow_save_fp(ow_fp_state *state) { fegetenv(state); }
static inline void ow_restore_fp(const ow_fp_state *state) { fesetenv(state); }
static inline void ow_clear_fp_warnings(void) { feclearexcept(FE_ALL_EXCEPT & ~FE_INEXACT); }
#endif

#endif
