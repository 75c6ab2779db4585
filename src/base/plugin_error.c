#include "base/plugin_error.h"

#include <stdio.h>

void plugin_error_export(const struct error *err, struct weir_error *out)
{
    out->retriable = err->code == ERROR_UNAVAILABLE;
    out->exception = NULL;
    out->retry_after_ms = 0;
    snprintf(out->message, sizeof out->message, "%s", err->message);
    snprintf(out->cause, sizeof out->cause, "%s", err->cause);
    snprintf(out->hint, sizeof out->hint, "%s", err->hint);
}

void plugin_error_import(const struct weir_error *err, enum error_code code, struct error *out)
{
    error_set(out, err->retriable ? ERROR_UNAVAILABLE : code, "%s", err->message);
    error_cause(out, "%s", err->cause);
    error_hint(out, "%s", err->hint);
}

bool plugin_error_unless(bool succeeded, const struct weir_error *err, enum error_code code,
                         struct error *out)
{
    if (!succeeded) {
        plugin_error_import(err, code, out);
    }
    return succeeded;
}
