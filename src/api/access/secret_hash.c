#include "api/access/secret_hash.h"

#include <gnutls/crypto.h>
#include <stdlib.h>

#include "base/text.h"

enum {
    TOKEN_BYTES = 24,
    ITERATIONS = 600000,
    MOST_ITERATIONS = 10000000
};

static const char token_scheme[] = "sha256:";
static const char password_scheme[] = "pbkdf2-sha256:";

/* These calls fail only if the library is broken, and a secret must not come out as zeros. */
static void require(int result)
{
    if (result < 0) {
        abort();
    }
}

static gnutls_datum_t datum_of(const void *bytes, size_t length)
{
    return (gnutls_datum_t){(unsigned char *)bytes, (unsigned)length};
}

static const char *to_hex(const uint8_t *bytes, size_t length, struct arena *arena)
{
    gnutls_datum_t datum = datum_of(bytes, length);
    size_t room = 2 * length + 1;
    char *text = arena_bytes(arena, room);

    require(gnutls_hex_encode(&datum, text, &room));
    return text;
}

static bool from_hex(struct slice text, uint8_t *bytes, size_t length)
{
    gnutls_datum_t datum = datum_of(text.data, text.length);

    return text.length == 2 * length && gnutls_hex_decode(&datum, bytes, &length) == 0;
}

struct digest digest_of(struct slice secret)
{
    struct digest digest;

    require(gnutls_hash_fast(GNUTLS_DIG_SHA256, secret.data, secret.length, digest.bytes));
    return digest;
}

bool digest_equal(const struct digest *left, const struct digest *right)
{
    return gnutls_memcmp(left->bytes, right->bytes, DIGEST_BYTES) == 0;
}

const char *token_create(struct arena *arena)
{
    uint8_t bytes[TOKEN_BYTES];

    require(gnutls_rnd(GNUTLS_RND_KEY, bytes, sizeof bytes));
    return arena_printf(arena, "weir_%s", to_hex(bytes, sizeof bytes, arena));
}

const char *token_hash_text(struct slice token, struct arena *arena)
{
    struct digest digest = digest_of(token);

    return arena_printf(arena, "%s%s", token_scheme, to_hex(digest.bytes, DIGEST_BYTES, arena));
}

bool token_hash_parse(const char *text, struct digest *out)
{
    return slice_starts_with(slice_of(text), slice_of(token_scheme)) &&
           from_hex(slice_of(text + strlen(token_scheme)), out->bytes, DIGEST_BYTES);
}

static struct digest stretch(const struct password_hash *hash, struct slice password)
{
    gnutls_datum_t key = datum_of(password.data, password.length);
    gnutls_datum_t salt = datum_of(hash->salt, SALT_BYTES);
    struct digest digest;

    require(gnutls_pbkdf2(GNUTLS_MAC_SHA256, &key, &salt, hash->iterations, digest.bytes,
                          DIGEST_BYTES));
    return digest;
}

const char *password_hash_text(struct slice password, struct arena *arena)
{
    struct password_hash hash = {.iterations = ITERATIONS};

    require(gnutls_rnd(GNUTLS_RND_RANDOM, hash.salt, SALT_BYTES));
    hash.digest = stretch(&hash, password);
    return arena_printf(arena, "%s%u:%s:%s", password_scheme, hash.iterations,
                        to_hex(hash.salt, SALT_BYTES, arena),
                        to_hex(hash.digest.bytes, DIGEST_BYTES, arena));
}

bool password_hash_parse(const char *text, struct password_hash *out)
{
    if (!slice_starts_with(slice_of(text), slice_of(password_scheme))) {
        return false;
    }
    const char *count = text + strlen(password_scheme);
    const char *salt = strchr(count, ':');
    const char *digest = salt ? strchr(salt + 1, ':') : NULL;
    int64_t iterations;

    if (!digest || !text_to_integer((struct slice){count, (size_t)(salt - count)}, &iterations) ||
        iterations < 1 || iterations > MOST_ITERATIONS) {
        return false;
    }
    out->iterations = (unsigned)iterations;
    return from_hex((struct slice){salt + 1, (size_t)(digest - salt - 1)}, out->salt, SALT_BYTES) &&
           from_hex(slice_of(digest + 1), out->digest.bytes, DIGEST_BYTES);
}

bool password_matches(const struct password_hash *hash, struct slice password)
{
    struct digest digest = stretch(hash, password);

    return digest_equal(&digest, &hash->digest);
}
