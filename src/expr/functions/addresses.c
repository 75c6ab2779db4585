/* inet and cidr. */
#include <arpa/inet.h>

#include "data/scanner.h"
#include "expr/functions/carried.h"
#include "expr/functions/family.h"

enum {
    VERSION_4_BITS = 32,
    VERSION_6_BITS = 128,
};

/* The variant of a test says which relations of the left side to the right make it true. */
enum {
    IS_INSIDE = 1,
    IS_SAME = 2,
    IS_AROUND = 4,
};

struct address {
    uint8_t bytes[VERSION_6_BITS / 8];
    int width;
    int mask;
};

/* Octets that are left out are zero. Without a mask, one covers those that are written. */
static bool scan_version_4(struct slice text, struct address *out)
{
    int64_t octet;

    do {
        if (out->mask == VERSION_4_BITS || !scan_number(&text, &octet) || octet > UINT8_MAX) {
            return false;
        }
        out->bytes[out->mask / 8] = (uint8_t)octet;
        out->mask += 8;
    } while (scan_character(&text, '.'));
    return text.length == 0;
}

static bool scan_version_6(struct slice text, struct address *out)
{
    char terminated[INET6_ADDRSTRLEN] = {0};

    out->mask = VERSION_6_BITS;
    return text.length < sizeof terminated &&
           inet_pton(AF_INET6, memcpy(terminated, text.data, text.length), out->bytes) == 1;
}

static bool is_before_mask(char character)
{
    return character != '/';
}

static bool scan_address(struct slice text, struct address *out)
{
    struct slice host = scan_while(&text, is_before_mask);
    bool is_version_6 = host.length && memchr(host.data, ':', host.length);
    int64_t mask;

    *out = (struct address){.width = is_version_6 ? VERSION_6_BITS : VERSION_4_BITS};
    if (!(is_version_6 ? scan_version_6 : scan_version_4)(host, out)) {
        return false;
    }
    if (!scan_character(&text, '/')) {
        return out->mask == out->width;
    }
    if (!scan_number(&text, &mask) || text.length || mask > out->width || mask >= out->mask + 8) {
        return false;
    }
    out->mask = (int)mask;
    return true;
}

static struct address call_address(const struct call *call, size_t argument)
{
    struct address address;

    scan_address(call_slice(call, argument), &address);
    return address;
}

/* With every bit after the first `bits` cleared. */
static struct address cut(struct address address, int bits)
{
    for (int bit = bits; bit < address.width; bit++) {
        address.bytes[bit / 8] &= (uint8_t) ~(0x80 >> bit % 8);
    }
    return address;
}

static bool same_bytes(struct address left, struct address right)
{
    return left.width == right.width && memcmp(left.bytes, right.bytes, sizeof left.bytes) == 0;
}

static struct value printed(struct address address, bool shows_mask, struct arena *arena)
{
    char host[INET6_ADDRSTRLEN];

    inet_ntop(address.width == VERSION_4_BITS ? AF_INET : AF_INET6, address.bytes, host,
              sizeof host);
    return value_bytes(slice_of(shows_mask ? arena_printf(arena, "%s/%d", host, address.mask)
                                           : arena_string(arena, host)));
}

static struct value address_value(const struct type *type, struct address address,
                                  struct arena *arena)
{
    bool is_network = type_is_carried(type, "cidr");

    return printed(is_network ? cut(address, address.mask) : address,
                   is_network || address.mask < address.width, arena);
}

bool address_parse(const struct type *type, struct slice text, struct arena *arena,
                   struct value *out, struct error *err)
{
    struct address address;

    if (!scan_address(text, &address)) {
        return scan_fail(type_base_name(type), text, err);
    }
    if (type_is_carried(type, "cidr") && !same_bytes(address, cut(address, address.mask))) {
        error_set(err, ERROR_DATA, "invalid cidr value: \"%.*s\"", SLICE_ARGUMENTS(text));
        error_cause(err, "It has bits set to the right of its mask.");
        return false;
    }
    *out = address_value(type, address, arena);
    return true;
}

static bool relates(const struct call *call, struct value *out)
{
    struct address left = call_address(call, 0);
    struct address right = call_address(call, 1);
    int shared = left.mask < right.mask ? left.mask : right.mask;
    int relation = left.mask > shared ? IS_INSIDE : right.mask > shared ? IS_AROUND : IS_SAME;

    *out = value_integer((relation & call_variant(call)) &&
                         same_bytes(cut(left, shared), cut(right, shared)));
    return true;
}

static bool host(const struct call *call, struct value *out)
{
    *out = printed(call_address(call, 0), false, call->arena);
    return true;
}

static bool family(const struct call *call, struct value *out)
{
    *out = value_integer(call_address(call, 0).width == VERSION_4_BITS ? 4 : 6);
    return true;
}

static bool mask_length(const struct call *call, struct value *out)
{
    *out = value_integer(call_address(call, 0).mask);
    return true;
}

static bool convert(const struct call *call, struct value *out)
{
    *out = address_value(call->expr->type, call_address(call, 0), call->arena);
    return true;
}

static bool set_mask_length(const struct call *call, struct value *out)
{
    struct address address = call_address(call, 0);
    int64_t mask = call_integer(call, 1);

    if (mask < -1 || mask > address.width) {
        error_set(call->err, ERROR_DATA, "invalid mask length: %d", (int)mask);
        return false;
    }
    address.mask = mask < 0 ? address.width : (int)mask;
    *out = address_value(call->expr->type, address, call->arena);
    return true;
}

/* By family, network, mask and then host. */
static bool order(const struct call *call, struct value *out)
{
    struct address address = call_address(call, 0);
    struct address network = cut(address, address.mask);
    struct buffer *key = workbench_text();

    buffer_append_byte(key, (uint8_t)address.width);
    buffer_append(key, network.bytes, sizeof network.bytes);
    buffer_append_byte(key, (uint8_t)address.mask);
    buffer_append(key, address.bytes, sizeof address.bytes);
    return call_return_copy(call, key, out);
}

const struct function function_address_order = {
    .name = "address_order", .eval = order, .never_fails = true};

#define TEST(text, relations) CARRIED(text, "boolean", relates, relations, "inet", "inet")
#define SET_MASK(type)                                                                             \
    {                                                                                              \
        .parameters = {type, "integer"}, .result = (type), .function = {                           \
            .name = "set_masklen",                                                                 \
            .eval = set_mask_length                                                                \
        }                                                                                          \
    }

const struct carried_function address_functions[] = {
    TEST("<<", IS_INSIDE),
    TEST("<<=", IS_INSIDE | IS_SAME),
    TEST(">>", IS_AROUND),
    TEST(">>=", IS_AROUND | IS_SAME),
    TEST("&&", IS_INSIDE | IS_SAME | IS_AROUND),
    CARRIED("host", "text", host, 0, "inet"),
    CARRIED("family", "integer", family, 0, "inet"),
    CARRIED("masklen", "integer", mask_length, 0, "inet"),
    CARRIED("network", "cidr", convert, 0, "inet"),
    SET_MASK("cidr"),
    SET_MASK("inet"),
    {.result = NULL},
};
