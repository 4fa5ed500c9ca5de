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
#else
#include <fenv.h>

typedef fenv_t ow_fp_state;

static inline void ow_save_fp(ow_fp_state *state) { fegetenv(state); }
static inline void ow_restore_fp(const ow_fp_state *state) { fesetenv(state); }
#endif

#endif
