/** The race sanitizer: finds accesses that no stream or event orders. */
#ifndef FOOTHILL_SANITIZER_H
#define FOOTHILL_SANITIZER_H

#include <foothill/stream.h>
#include <foothill/view.h>

FH_BEGIN_DECLS

/** True if TORCH_NPU_SANITIZER=1. Transfers, streams and the allocator then check themselves. */
FH_API bool fh_sanitizer_enabled(void);

/**
 * Declares that the operator called name, the stream's next work, reads or writes view.
 *
 * Returns FH_ERR_RACE with a report if an earlier access conflicts and nothing orders the two.
 * Does nothing if the sanitizer is off or the view is not in a block. name is kept.
 */
FH_API FH_NODISCARD fh_status fh_sanitizer_access(fh_stream stream, const char *name,
                                                  const fh_view *view, bool writes, fh_error *err);

typedef struct {
    const char *file; /**< lasts as long as the process; NULL if the line is unknown */
    int32_t line;
} fh_source_line;

/**
 * Lets reports name source lines: locate gives the line that the calling thread is running.
 *
 * It is called with none of the library's locks held, also from the SIGSEGV handler of a thread
 * that has touched pinned memory too early.
 */
FH_API void fh_sanitizer_set_locator(fh_source_line (*locate)(void));

FH_END_DECLS

#endif
