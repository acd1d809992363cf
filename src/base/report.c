/* Calling the caller's progress and damage callbacks. */
#include "base/report.h"

hopvec_status hv_report_progress(const hv_progress *progress, uint64_t done, uint64_t total)
{
    if (progress && progress->report && !progress->report(progress->context, done, total))
        return HV_FAIL(HOPVEC_CANCELLED, "cancelled by the progress callback");
    return HOPVEC_OK;
}

void hv_report_finding(hv_findings *findings, const uint64_t *id)
{
    char text[HV_MESSAGE_BYTES]; /* The callback may make calls that change the message. */
    hv_copy_message(text);
    if (findings->count++ == 0)
        hv_copy_message(findings->first);
    if (findings->report)
        findings->report(findings->context, id, text);
}
