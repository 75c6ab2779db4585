#include "api/access/identity.h"

#include <gnutls/gnutls.h>

#include "base/text_file.h"

static const char *read_pem(const char *path, const char *label, struct arena *arena,
                            struct error *err)
{
    const char *text = text_file_read(path, arena, err);

    if (text && strstr(text, arena_printf(arena, "%s-----", label))) {
        return text;
    }
    if (text) {
        error_set(err, ERROR_CONFIG, "file \"%s\" holds no %s", path, label);
    }
    error_hint(err, "Give a PEM file. \"openssl pkcs12 -nodes\" makes one from a PKCS #12 store.");
    return NULL;
}

static gnutls_datum_t datum_of(const char *text)
{
    return (gnutls_datum_t){(unsigned char *)text, (unsigned)strlen(text)};
}

/* libmicrohttpd makes the same call, but would not say what is wrong. */
static bool check_pair(const struct http_identity *identity, struct error *err)
{
    gnutls_datum_t chain = datum_of(identity->chain);
    gnutls_datum_t key = datum_of(identity->key);
    gnutls_certificate_credentials_t pair;

    gnutls_certificate_allocate_credentials(&pair);
    int result = gnutls_certificate_set_x509_key_mem2(pair, &chain, &key, GNUTLS_X509_FMT_PEM,
                                                      identity->key_password, 0);

    gnutls_certificate_free_credentials(pair);
    if (result < 0) {
        error_set(err, ERROR_CONFIG, "could not use the certificate and its key");
        error_cause(err, "%s", gnutls_strerror(result));
        if (strstr(identity->key, "ENCRYPTED")) {
            error_hint(err, "The key is encrypted. Check listeners.https.ssl.key.password.");
        }
    }
    return result >= 0;
}

bool identity_load(const struct access_settings *settings, struct arena *arena,
                   struct http_identity *out, struct error *err)
{
    const char *chain_path = settings->keystore ? settings->keystore : settings->certificate;
    const char *key_path = settings->keystore ? settings->keystore : settings->key;

    if (!chain_path || !key_path ||
        (settings->keystore && (settings->certificate || settings->key))) {
        error_set(err, ERROR_CONFIG, "an https:// listener needs one certificate and its key");
        error_hint(err, "Set listeners.https.ssl.certificate.location and "
                        "listeners.https.ssl.key.location, or else "
                        "listeners.https.ssl.keystore.location to a PEM file with both.");
        return false;
    }
    out->key_password = settings->key_password;
    out->chain = read_pem(chain_path, "CERTIFICATE", arena, err);
    out->key = out->chain ? read_pem(key_path, "PRIVATE KEY", arena, err) : NULL;
    return out->key && check_pair(out, err) &&
           (!settings->authorities || read_pem(settings->authorities, "CERTIFICATE", arena, err));
}
