#include "api/access/credentials.h"

#include <strings.h>

#include "base/clock.h"
#include "base/options.h"

/* Guesses at a password are allowed in a burst, and then one at each interval. */
enum {
    GUESS_BURST = 10,
    GUESS_INTERVAL_MS = 1000,
    LONGEST_NAME = 64
};

struct password {
    struct password_hash hash;
    pthread_mutex_t lock;
    bool is_known;
    struct digest known;
    int64_t forgiven_ms; /* When the wrong guesses so far will have been waited out. */
};

struct token {
    struct map_item item;
    struct digest digest;
    const struct credential *credential;
};

struct given {
    struct weir_list tokens;
    const char *password;
    struct weir_list roles;
    struct weir_list views;
};

#define FIELD(name) offsetof(struct given, name)

static const struct weir_option options[] = {
    {.name = "token",
     .type = WEIR_LIST,
     .offset = FIELD(tokens),
     .doc = "The hashes of its tokens."},
    {.name = "password",
     .type = WEIR_SECRET,
     .offset = FIELD(password),
     .doc = "The hash of its password."},
    {.name = "roles",
     .type = WEIR_LIST,
     .offset = FIELD(roles),
     .required = true,
     .doc = "Give any of read, ingest and admin."},
    {.name = "views",
     .type = WEIR_LIST,
     .offset = FIELD(views),
     .doc = "The only views that its read role reads."},
    {0},
};

unsigned role_named(const char *name)
{
    static const struct {
        const char *name;
        unsigned roles;
    } roles[] = {{"read", ROLE_READ},
                 {"ingest", ROLE_INGEST},
                 {"admin", ROLE_ADMIN | ROLE_READ | ROLE_INGEST}};

    for (size_t i = 0; i < COUNT_OF(roles); i++) {
        if (strcasecmp(name, roles[i].name) == 0) {
            return roles[i].roles;
        }
    }
    return 0;
}

bool credential_name_is_valid(const char *name)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.@";

    return name[0] && !name[strspn(name, allowed)] && strlen(name) <= LONGEST_NAME;
}

static bool refuse(const char *message, struct error *err)
{
    error_set(err, ERROR_CONFIG, "%s", message);
    error_hint(err, "\"weir credential\" writes these settings.");
    return false;
}

static bool read_roles(struct credential *credential, const struct given *given, bool names_views,
                       struct error *err)
{
    for (size_t i = 0; i < given->roles.count; i++) {
        unsigned roles = role_named(given->roles.items[i]);

        if (!roles) {
            error_set(err, ERROR_CONFIG, "unknown role \"%s\"", given->roles.items[i]);
            error_hint(err, "The roles are read, ingest and admin.");
            return false;
        }
        credential->roles |= roles;
    }
    credential->views = given->views;
    if (!credential->roles) {
        return refuse("it has no role", err);
    }
    if (names_views && !given->views.count) {
        return refuse("its list of views is empty", err);
    }
    return !names_views || (credential->roles & (ROLE_READ | ROLE_ADMIN)) == ROLE_READ ||
           refuse("a list of views needs the read role, and cannot limit an admin", err);
}

static bool read_secrets(struct credentials *credentials, struct credential *credential,
                         const struct given *given, struct arena *arena, struct error *err)
{
    for (size_t i = 0; i < given->tokens.count; i++) {
        struct token *token = arena_alloc(arena, 1, sizeof *token);

        if (!token_hash_parse(given->tokens.items[i], &token->digest)) {
            return refuse("its token is not given as a hash", err);
        }
        token->item.key = (struct slice){(const char *)token->digest.bytes, DIGEST_BYTES};
        token->credential = credential;
        if (map_find(&credentials->by_token, token->item.key, map_hash(token->item.key))) {
            return refuse("its token is given twice", err);
        }
        map_insert(&credentials->by_token, &token->item, map_hash(token->item.key));
    }
    if (!given->password) {
        return given->tokens.count || refuse("it has neither a token nor a password", err);
    }
    credential->password = arena_alloc(arena, 1, sizeof *credential->password);
    pthread_mutex_init(&credential->password->lock, NULL);
    return password_hash_parse(given->password, &credential->password->hash) ||
           refuse("its password is not given as a hash", err);
}

static bool add(struct credentials *credentials, const char *name, json_t *values,
                struct arena *arena, struct error *err)
{
    struct credential *credential = arena_alloc(arena, 1, sizeof *credential);
    struct given given = {0};

    if (!credential_name_is_valid(name)) {
        return refuse("a name is up to 64 letters, digits and any of -_.@", err);
    }
    credential->name = arena_string(arena, name);
    credential->item.key = slice_of(credential->name);
    map_insert(&credentials->by_name, &credential->item, map_hash(credential->item.key));
    return options_apply(options, values, &given, arena, err) &&
           read_roles(credential, &given, json_object_get(values, "views") != NULL, err) &&
           read_secrets(credentials, credential, &given, arena, err);
}

/* A new object, with the settings of each credential under its name. */
static json_t *group_by_name(json_t *settings)
{
    json_t *groups = json_object();
    const char *key;
    json_t *value;

    json_object_foreach (settings, key, value) {
        const char *dot = strrchr(key, '.');
        size_t length = dot ? (size_t)(dot - key) : strlen(key);

        if (!json_object_getn(groups, key, length)) {
            json_object_setn_new_nocheck(groups, key, length, json_object());
        }
        json_object_set_nocheck(json_object_getn(groups, key, length), dot ? dot + 1 : "", value);
    }
    return groups;
}

bool credentials_read(json_t *settings, struct arena *arena, struct credentials *out,
                      struct error *err)
{
    json_t *groups = group_by_name(settings);
    bool is_valid = true;
    const char *name;
    json_t *values;

    json_object_foreach (groups, name, values) {
        if (!add(out, name, values, arena, err)) {
            error_context(err, "credential \"%s\"", name);
            is_valid = false;
            break;
        }
    }
    json_decref(groups);
    return is_valid;
}

void credentials_free(struct credentials *credentials)
{
    map_free(&credentials->by_name);
    map_free(&credentials->by_token);
}

const struct credential *credentials_by_name(const struct credentials *credentials,
                                             struct slice name)
{
    return map_find(&credentials->by_name, name, map_hash(name));
}

/* The time of this search could tell only of a digest, from which no token follows. */
const struct credential *credentials_by_token(const struct credentials *credentials,
                                              struct slice token)
{
    struct digest digest = digest_of(token);
    struct slice key = {(const char *)digest.bytes, DIGEST_BYTES};
    const struct token *found = map_find(&credentials->by_token, key, map_hash(key));

    return found ? found->credential : NULL;
}

/* These two need the password's lock. */

static enum password_verdict count_wrong_guess(struct password *password)
{
    int64_t now_ms = clock_steady_ms();

    password->forgiven_ms =
        (password->forgiven_ms > now_ms ? password->forgiven_ms : now_ms) + GUESS_INTERVAL_MS;
    return PASSWORD_WRONG;
}

/* A throttle that let the right password through would tell a guesser just as much. */
static enum password_verdict check_quickly(struct password *password, const struct digest *given)
{
    if (password->forgiven_ms - clock_steady_ms() > (int64_t)GUESS_BURST * GUESS_INTERVAL_MS) {
        return PASSWORD_THROTTLED;
    }
    if (!password->is_known) {
        return PASSWORD_UNCHECKED;
    }
    return digest_equal(given, &password->known) ? PASSWORD_RIGHT : count_wrong_guess(password);
}

enum password_verdict credential_check_password(const struct credential *credential,
                                                struct slice password, bool may_be_slow)
{
    struct password *own = credential->password;
    struct digest given = digest_of(password);

    if (!own) {
        return PASSWORD_WRONG;
    }
    pthread_mutex_lock(&own->lock);
    enum password_verdict verdict = check_quickly(own, &given);

    pthread_mutex_unlock(&own->lock);
    if (verdict != PASSWORD_UNCHECKED || !may_be_slow) {
        return verdict;
    }
    bool is_right = password_matches(&own->hash, password);

    pthread_mutex_lock(&own->lock);
    if (is_right) {
        own->is_known = true;
        own->known = given;
    }
    verdict = is_right ? PASSWORD_RIGHT : count_wrong_guess(own);
    pthread_mutex_unlock(&own->lock);
    return verdict;
}
