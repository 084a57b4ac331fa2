/*
 * A file named *.isa.c is compiled once for each level, with that level's flags. FH_ISA is then
 * the level's name and FH_VECTOR_BYTES its register width. Such a file exports one table, named
 * with FH_ISA_SYMBOL, and its users pick the current level's with FH_ISA_PICK.
 */
#ifndef FH_CORE_ISA_H
#define FH_CORE_ISA_H

#include <foothill/host.h>

#include <stdatomic.h>

enum { FH_ISA_UNDECIDED = -1 };
extern atomic_int fh_chosen_isa;

/* fh_current_isa, with no call once the level is decided. */
static inline fh_isa fh_isa_in_use(void)
{
    const int level = atomic_load_explicit(&fh_chosen_isa, memory_order_relaxed);
    return level == FH_ISA_UNDECIDED ? fh_current_isa() : (fh_isa)level;
}

#define FH_ISA_JOIN(name, level) name##_##level
#define FH_ISA_EXPAND(name, level) FH_ISA_JOIN(name, level)
#define FH_ISA_SYMBOL(name) FH_ISA_EXPAND(name, FH_ISA)

#if defined(__x86_64__)
#define FH_ISA_DECLARE(type, name) extern const type name##_generic, name##_avx2, name##_avx512
#define FH_ISA_PICK(name)                                                                          \
    (fh_isa_in_use() == FH_ISA_AVX2     ? &name##_avx2                                             \
     : fh_isa_in_use() == FH_ISA_AVX512 ? &name##_avx512                                           \
                                        : &name##_generic)
#else
#define FH_ISA_DECLARE(type, name) extern const type name##_generic
#define FH_ISA_PICK(name) (&name##_generic)
#endif

#endif
