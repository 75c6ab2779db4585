/* url_secrets.h - URLs without the passwords in their logins and parameters. */
#pragma once

#include "base/buffer.h"

#define SECRETS_HIDDEN "********"

/* Text that is no URL is hidden whole. */
void url_secrets_append(const char *url, struct buffer *out);
/* Hides them in each URL of a message, from `start` on. A space or a double quote ends a URL. */
void url_secrets_conceal(struct buffer *text, size_t start);
