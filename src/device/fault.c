#include "device/fault.h"

#include <errno.h>
#include <signal.h>

static bool (*resolver)(void *address);
static struct sigaction earlier_action;

static void on_fault(int number, siginfo_t *info, void *context)
{
    (void)context;
    const int saved_errno = errno;
    if (info->si_code != SEGV_ACCERR || !resolver(info->si_addr)) {
        /* The earlier handler gets one try, as it may itself pass faults back to us. */
        sigaction(number, &earlier_action, NULL);
        earlier_action = (struct sigaction){.sa_handler = SIG_DFL};
        /* A real fault repeats when we return. A signal that was sent does not. */
        if (info->si_code <= 0)
            (void)raise(number);
    }
    errno = saved_errno;
}

void fh_catch_faults(bool (*resolve)(void *address))
{
    struct sigaction present;
    sigaction(SIGSEGV, NULL, &present);
    if (present.sa_sigaction == on_fault)
        return;
    resolver = resolve;
    earlier_action = present;
    /* Not on an alternate stack: resolve may call into an interpreter, which needs more room. */
    const struct sigaction ours = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};
    sigaction(SIGSEGV, &ours, NULL);
}
