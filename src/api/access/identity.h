/* identity.h - the certificate and key of the https:// listeners. */
#pragma once

#include "api/access/settings.h"

/* Reads the files that the settings name into `arena`, and checks that they belong together. */
MUST_CHECK bool identity_load(const struct access_settings *settings, struct arena *arena,
                              struct http_identity *out, struct error *err);
