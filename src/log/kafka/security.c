#include "log/kafka/security.h"

#include <ctype.h>
#include <errno.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/pkcs12.h>

enum store_type {
    STORE_UNREADABLE,
    STORE_PEM,
    STORE_PKCS12
};

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

/* A word, or a text in either kind of quotes. Returns what follows it, or NULL. */
static const char *read_jaas_token(const char *text, struct buffer *token)
{
    text = skip_spaces(text);
    token->length = 0;
    if (*text != '"' && *text != '\'') {
        size_t length = strcspn(text, " \t\r\n=;");

        buffer_append(token, text, length);
        return length ? skip_spaces(text + length) : NULL;
    }
    char quote = *text++;

    for (; *text && *text != quote; text++) {
        text += *text == '\\' && text[1];
        buffer_append_byte(token, (uint8_t)*text);
    }
    return *text ? skip_spaces(text + 1) : NULL;
}

/* Returns how many of the two credentials it set, or -1 if the text is not "name=value ...;". */
static int read_jaas_options(const char *text, rd_kafka_conf_t *conf)
{
    struct buffer name = {0};
    struct buffer value = {0};
    int found = 0;

    while (text && *text && *text != ';') {
        text = read_jaas_token(text, &name);
        text = text && *text == '=' ? read_jaas_token(text + 1, &value) : NULL;
        bool is_user = strcmp(buffer_text(&name), "username") == 0;

        if (text && (is_user || strcmp(buffer_text(&name), "password") == 0)) {
            rd_kafka_conf_set(conf, is_user ? "sasl.username" : "sasl.password",
                              buffer_text(&value), NULL, 0);
            found++;
        } else {
            text = NULL;
        }
    }
    buffer_free(&name);
    buffer_free(&value);
    return text ? found : -1;
}

bool security_convert_jaas(rd_kafka_conf_t *conf, const char *value, struct error *err)
{
    struct buffer word = {0};
    const char *rest = read_jaas_token(value, &word);
    bool is_known = strstr(buffer_text(&word), ".PlainLoginModule") ||
                    strstr(buffer_text(&word), ".ScramLoginModule");

    rest = rest ? read_jaas_token(rest, &word) : NULL;
    buffer_free(&word);
    if (!is_known) {
        error_set(err, ERROR_CONFIG,
                  "its login module is not PlainLoginModule or ScramLoginModule");
        error_hint(err, "For Kerberos, set sasl.kerberos.principal and sasl.kerberos.keytab. For "
                        "OAuth, set sasl.oauthbearer.method=oidc and the client's id and secret.");
        return false;
    }
    if (read_jaas_options(rest, conf) != 2) {
        error_set(err, ERROR_CONFIG, "it does not give just a username and a password");
        error_hint(err, "Write: LOGIN.MODULE required username=\"...\" password=\"...\";");
        return false;
    }
    return true;
}

/* In a properties file, PEM's line breaks become spaces or vanish. OpenSSL needs them back. */
static bool set_pem(rd_kafka_conf_t *conf, const char *name, const char *text, struct error *err)
{
    static const char dashes[] = "-----";
    struct buffer pem = {0};
    const char *label_end;
    const char *label;

    while ((label = strstr(text, dashes)) && (label_end = strstr(label + 5, dashes))) {
        bool ends_body = strncmp(label + 5, "END", 3) == 0;

        for (size_t column = 0; ends_body && text < label; text++) {
            if (!isspace((uint8_t)*text)) {
                buffer_append_text(&pem, column++ % 64 ? "" : "\n");
                buffer_append_byte(&pem, (uint8_t)*text);
            }
        }
        text = label_end + 5;
        buffer_printf(&pem, "\n%.*s", (int)(text - label), label);
    }
    buffer_append_byte(&pem, '\n');
    bool is_set = translation_set(conf, name, buffer_text(&pem), err);

    buffer_free(&pem);
    return is_set;
}

static enum store_type find_store_type(const char *path, struct error *err)
{
    FILE *file = fopen(path, "rbe");
    unsigned char start[2] = {0};

    if (!file) {
        const char *reason = strerror(errno);

        error_set(err, ERROR_CONFIG, "could not read \"%s\"", path);
        error_cause(err, "%s.", reason);
        return STORE_UNREADABLE;
    }
    size_t length = fread(start, 1, sizeof start, file);

    fclose(file);
    if (length && (memcmp(start, "\xfe\xed", 2) == 0 || memcmp(start, "\xce\xce", 2) == 0)) {
        error_set(err, ERROR_CONFIG, "\"%s\" is a JKS store, which Weir does not read", path);
        error_hint(err,
                   "Convert it: keytool -importkeystore -srckeystore %s -destkeystore NEW.p12 "
                   "-deststoretype PKCS12",
                   path);
        return STORE_UNREADABLE;
    }
    return start[0] == 0x30 && start[1] >= 0x80 ? STORE_PKCS12 : STORE_PEM;
}

struct pkcs12 {
    EVP_PKEY *key;
    X509 *certificate; /* The key's. */
    STACK_OF(X509) * others;
};

/* The caller frees `out`, even after a failure. */
static bool read_pkcs12(const char *path, const char *password, struct pkcs12 *out,
                        struct error *err)
{
    BIO *file = BIO_new_file(path, "rb");
    PKCS12 *store = file ? d2i_PKCS12_bio(file, NULL) : NULL;
    bool is_read =
        store && PKCS12_parse(store, password, &out->key, &out->certificate, &out->others);

    if (!is_read) {
        const char *reason = ERR_reason_error_string(ERR_peek_error());

        error_set(err, ERROR_CONFIG, "could not open PKCS12 store \"%s\"", path);
        error_cause(err, "OpenSSL says: %s.", reason ? reason : "it is damaged");
        error_hint(err, "Check the store's password, or give its contents as PEM.");
    }
    ERR_clear_error();
    PKCS12_free(store);
    BIO_free(file);
    return is_read;
}

static void free_pkcs12(struct pkcs12 *store)
{
    EVP_PKEY_free(store->key);
    X509_free(store->certificate);
    sk_X509_pop_free(store->others, X509_free);
}

/* Sets what has been written to `pem`, and frees that. */
static bool set_written(rd_kafka_conf_t *conf, const char *name, BIO *pem, struct error *err)
{
    char *text = NULL;

    BIO_write(pem, "", 1);
    BIO_get_mem_data(pem, &text);
    if (!*text) {
        error_set(err, ERROR_CONFIG, "the store holds nothing for \"%s\"", name);
    }
    bool is_set = *text && translation_set(conf, name, text, err);

    BIO_free(pem);
    return is_set;
}

static BIO *write_certificates(const struct pkcs12 *store)
{
    BIO *pem = BIO_new(BIO_s_mem());

    if (store->certificate) {
        PEM_write_bio_X509(pem, store->certificate);
    }
    for (int i = 0; i < sk_X509_num(store->others); i++) {
        PEM_write_bio_X509(pem, sk_X509_value(store->others, i));
    }
    return pem;
}

static BIO *write_key(const struct pkcs12 *store)
{
    BIO *pem = BIO_new(BIO_s_mem());

    if (store->key) {
        PEM_write_bio_PrivateKey(pem, store->key, NULL, NULL, 0, NULL, NULL);
    }
    return pem;
}

/* librdkafka reads no such trust store, and leaks a little for each key store that it reads. */
static bool apply_pkcs12(rd_kafka_conf_t *conf, const char *path, const char *password,
                         bool is_trust, struct error *err)
{
    struct pkcs12 store = {0};
    bool is_set = read_pkcs12(path, password, &store, err) &&
                  set_written(conf, is_trust ? "ssl.ca.pem" : "ssl.certificate.pem",
                              write_certificates(&store), err) &&
                  (is_trust || set_written(conf, "ssl.key.pem", write_key(&store), err));

    free_pkcs12(&store);
    return is_set;
}

static const char *given(json_t *settings, const char *name)
{
    const char *text = client_settings_text(settings, name);

    return text && *text ? text : NULL;
}

static bool apply_truststore(json_t *settings, rd_kafka_conf_t *conf, struct error *err)
{
    const char *certificates = given(settings, "ssl.truststore.certificates");
    const char *path = given(settings, "ssl.truststore.location");

    if (certificates || !path) {
        return !certificates || set_pem(conf, "ssl.ca.pem", certificates, err);
    }
    enum store_type type = find_store_type(path, err);

    if (type == STORE_PKCS12) {
        return apply_pkcs12(conf, path, given(settings, "ssl.truststore.password"), true, err);
    }
    return type == STORE_PEM && translation_set(conf, "ssl.ca.location", path, err);
}

static bool apply_keystore(json_t *settings, rd_kafka_conf_t *conf, struct error *err)
{
    const char *key = given(settings, "ssl.keystore.key");
    const char *chain = given(settings, "ssl.keystore.certificate.chain");
    const char *path = given(settings, "ssl.keystore.location");
    const char *password = given(settings, "ssl.keystore.password");

    if (key || chain || !path) {
        return (!key || set_pem(conf, "ssl.key.pem", key, err)) &&
               (!chain || set_pem(conf, "ssl.certificate.pem", chain, err));
    }
    enum store_type type = find_store_type(path, err);

    if (type == STORE_PKCS12) {
        return apply_pkcs12(conf, path, password, false, err);
    }
    return type == STORE_PEM && translation_set(conf, "ssl.key.location", path, err) &&
           translation_set(conf, "ssl.certificate.location", path, err);
}

bool security_apply_stores(json_t *settings, rd_kafka_conf_t *conf, struct error *err)
{
    if (!apply_truststore(settings, conf, err)) {
        error_context(err, "Kafka client setting \"ssl.truststore.location\"");
        return false;
    }
    if (!apply_keystore(settings, conf, err)) {
        error_context(err, "Kafka client setting \"ssl.keystore.location\"");
        return false;
    }
    return true;
}
