/*
 * secret_hash.h - tokens and passwords as the settings hold them.
 *
 *     sha256:DIGEST                           a token, which is too random to need more
 *     pbkdf2-sha256:ITERATIONS:SALT:DIGEST    a password
 *
 * Bytes are in hexadecimal. No character means anything to a shell or to Compose.
 */
#pragma once

#include "base/arena.h"

enum {
    DIGEST_BYTES = 32,
    SALT_BYTES = 16
};

struct digest {
    uint8_t bytes[DIGEST_BYTES];
};

struct password_hash {
    unsigned iterations;
    uint8_t salt[SALT_BYTES];
    struct digest digest;
};

struct digest digest_of(struct slice secret);
/* Its time does not depend on where they differ. */
bool digest_equal(const struct digest *left, const struct digest *right);

/* The texts are in the arena. */
const char *token_create(struct arena *arena);
const char *token_hash_text(struct slice token, struct arena *arena);
const char *password_hash_text(struct slice password, struct arena *arena);

bool token_hash_parse(const char *text, struct digest *out);
bool password_hash_parse(const char *text, struct password_hash *out);
/* It is slow by design. */
bool password_matches(const struct password_hash *hash, struct slice password);
