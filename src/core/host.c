#include <foothill/host.h>

#include "core/error.h"
#include "core/isa.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

static const char *const isa_names[FH_ISA_COUNT] = {"generic", "avx2", "avx512"};

atomic_int fh_chosen_isa = FH_ISA_UNDECIDED;

const char *fh_version(void)
{
    return FH_VERSION;
}

/* The compiler's checks include the operating system's support for the wider registers. */
static fh_isa best_isa(void)
{
#if defined(__x86_64__)
    __builtin_cpu_init();
    unsigned eax, ebx, ecx = 0, edx;
    (void)__get_cpuid(1, &eax, &ebx, &ecx, &edx);
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
        !__builtin_cpu_supports("bmi2") || !(ecx & bit_F16C))
        return FH_ISA_GENERIC;
#if defined(FH_EMULATE_AVX512)
    return FH_ISA_AVX512;
#endif
    const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
    return avx512 ? FH_ISA_AVX512 : FH_ISA_AVX2;
#else
    return FH_ISA_GENERIC;
#endif
}

/* Reads FOOTHILL_ISA in any letter case and between any blanks. cap is set even on failure. */
static fh_status read_cap(fh_isa *cap, fh_error *err)
{
    static const char blanks[] = " \t\r\n";
    *cap = FH_ISA_COUNT;
    const char *setting = getenv("FOOTHILL_ISA");
    const char *word = setting ? setting + strspn(setting, blanks) : "";
    if (!*word)
        return FH_OK;
    for (fh_isa isa = FH_ISA_GENERIC; isa < FH_ISA_COUNT; isa++) {
        const size_t length = strlen(isa_names[isa]);
        if (strncasecmp(word, isa_names[isa], length) == 0 &&
            !word[length + strspn(word + length, blanks)]) {
            *cap = isa;
            return FH_OK;
        }
    }
    return FH_FAIL(err, FH_ERR_CONFIG, "FOOTHILL_ISA is \"%.80s\"; use generic, avx2 or avx512",
                   setting);
}

static fh_isa best_isa_up_to(fh_isa cap)
{
    const fh_isa best = best_isa();
    return (unsigned)cap < (unsigned)best ? cap : best;
}

fh_isa fh_current_isa(void)
{
    int level = atomic_load_explicit(&fh_chosen_isa, memory_order_relaxed);
    if (level == FH_ISA_UNDECIDED) {
        fh_isa cap;
        (void)read_cap(&cap, NULL);
        const int chosen = (int)best_isa_up_to(cap);
        if (atomic_compare_exchange_strong(&fh_chosen_isa, &level, chosen))
            level = chosen;
    }
    return (fh_isa)level;
}

fh_isa fh_cap_isa(fh_isa cap)
{
    const fh_isa level = best_isa_up_to(cap);
    atomic_store(&fh_chosen_isa, (int)level);
    return level;
}

const char *fh_isa_name(fh_isa isa)
{
    return (unsigned)isa < FH_ISA_COUNT ? isa_names[isa] : "invalid";
}

fh_status fh_check_isa_setting(fh_error *err)
{
    fh_isa cap;
    return read_cap(&cap, err);
}
