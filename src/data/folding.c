#include "data/folding.h"

#include <assert.h>
#include <pthread.h>
#include <stdlib.h>
#include <unicode/uchar.h>
#include <unicode/ucol.h>
#include <unicode/unorm2.h>
#include <unicode/ustring.h>

enum {
    LONGEST_DECOMPOSITION = 8,
    REPLACEMENT = 0xfffd,
    STRENGTHS = UCOL_TERTIARY + 1,
};

struct folding {
    const char *locale;
    UChar32 (*weigh)(UChar32 character); /* NULL for the Unicode Collation Algorithm. */
    UCollationStrength strength;
    bool pads;
};

static UCollator *collators[STRENGTHS];
static pthread_once_t collators_once = PTHREAD_ONCE_INIT;

static UChar32 weigh_exactly(UChar32 character)
{
    return character;
}

static UChar32 weigh_in_lower_ascii(UChar32 character)
{
    return character >= 'A' && character <= 'Z' ? character - 'A' + 'a' : character;
}

static UChar32 weigh_in_lower_case(UChar32 character)
{
    return u_tolower(character);
}

static bool is_in_unicode_3(UChar32 character)
{
    UVersionInfo age;

    u_charAge(character, age);
    return age[0] && (age[0] < 3 || (age[0] == 3 && age[1] == 0));
}

static UChar32 without_accents(UChar32 letter)
{
    UErrorCode status = U_ZERO_ERROR;
    const UNormalizer2 *normalizer = unorm2_getNFCInstance(&status);
    UChar parts[LONGEST_DECOMPOSITION];

    while (unorm2_getRawDecomposition(normalizer, letter, parts, LONGEST_DECOMPOSITION, &status) >
           1) {
        letter = parts[0];
    }
    return letter;
}

/* The capital without accents, for the alphabets and the Unicode of MySQL's *_general_ci. */
static UChar32 weigh_generally(UChar32 character)
{
    int page = character >> 8;

    if (character < 0x80) {
        return character >= 'a' && character <= 'z' ? character - 'a' + 'A' : character;
    }
    if (page > 5 && page != 0x1e && page != 0x1f && page != 0x21 && page != 0x24 && page != 0xff) {
        return page > 0xff ? REPLACEMENT : character;
    }
    if (character == u'ß' || character == u'ϲ') {
        return character == u'ß' ? 'S' : u'Σ';
    }
    if (!is_in_unicode_3(character)) {
        return character;
    }
    if (u_isalpha(character) && u_toupper(character) != u'Й') {
        character = without_accents(character);
    }
    return is_in_unicode_3(u_toupper(character)) ? u_toupper(character) : character;
}

/* Å, Ä and Ö are letters of their own, with the weights of the three characters after Z. */
static UChar32 weigh_in_swedish(UChar32 character)
{
    static const UChar letters[] = u"ÅåÄäÆæÖöÜüÐð";
    static const char weights[] = "[[\\\\\\\\]]YYDD";

    if (character >= 0x80 && (character < u'À' || character > u'þ' || character == u'ß')) {
        return character;
    }
    const UChar *found = character < 0x80 ? NULL : u_strchr(letters, (UChar)character);

    return found ? weights[found - letters] : weigh_generally(character);
}

static const struct folding foldings[] = {
    {.locale = "fold:letters", .strength = UCOL_PRIMARY},
    {.locale = "fold:general:pad", .weigh = weigh_generally, .pads = true},
    {.locale = "fold:letters:pad", .strength = UCOL_PRIMARY, .pads = true},
    {.locale = "fold:swedish:pad", .weigh = weigh_in_swedish, .pads = true},
    {.locale = "fold:bytes:pad", .weigh = weigh_exactly, .pads = true},
    {.locale = "fold:general", .weigh = weigh_generally},
    {.locale = "fold:swedish", .weigh = weigh_in_swedish},
    {.locale = "fold:accents", .strength = UCOL_SECONDARY},
    {.locale = "fold:accents:pad", .strength = UCOL_SECONDARY, .pads = true},
    {.locale = "fold:case", .strength = UCOL_TERTIARY},
    {.locale = "fold:case:pad", .strength = UCOL_TERTIARY, .pads = true},
    {.locale = "fold:lower:ascii", .weigh = weigh_in_lower_ascii},
    {.locale = "fold:lower", .weigh = weigh_in_lower_case},
};

const struct collation *folding_to_lower_case(const struct collation *collation)
{
    static const struct collation ascii = {.name = "citext:ascii", .locale = "fold:lower:ascii"};
    static const struct collation simple = {.name = "citext", .locale = "fold:lower"};

    if (!collation || collation->case_rule == CASE_ASCII) {
        return &ascii;
    }
    const char *locale = collation->locale ? collation->locale : "";
    bool has_dotless_i = strncmp(locale, "tr_", 3) == 0 || strncmp(locale, "az_", 3) == 0;

    return collation->case_rule == CASE_SIMPLE && !has_dotless_i ? &simple : NULL;
}

const struct folding *folding_find(const char *locale)
{
    for (size_t i = 0; locale && i < COUNT_OF(foldings); i++) {
        if (strcmp(foldings[i].locale, locale) == 0) {
            return &foldings[i];
        }
    }
    return NULL;
}

static void open_collators(void)
{
    for (int strength = 0; strength < STRENGTHS; strength++) {
        UErrorCode status = U_ZERO_ERROR;

        collators[strength] = ucol_open("", &status);
        assert(U_SUCCESS(status));
        ucol_setStrength(collators[strength], (UCollationStrength)strength);
    }
}

static const UCollator *collator_of(const struct folding *folding)
{
    pthread_once(&collators_once, open_collators);
    return collators[folding->strength];
}

static struct slice significant(const struct folding *folding, struct slice text)
{
    while (folding->pads && text.length && text.data[text.length - 1] == ' ') {
        text.length--;
    }
    return text.length ? text : slice_of("");
}

static UChar32 take_weight(const struct folding *folding, struct slice *text)
{
    int32_t length = 0;
    UChar32 character;

    U8_NEXT_OR_FFFD((const uint8_t *)text->data, length, (int32_t)text->length, character);
    *text = slice_from(*text, (size_t)length);
    return folding->weigh(character);
}

void folding_append_sort_key(const UCollator *collator, struct slice text, struct buffer *out)
{
    UChar *units = memory_resize(NULL, text.length + 1, sizeof *units);
    UErrorCode status = U_ZERO_ERROR;
    int32_t count = 0;
    int32_t room = 0;
    int32_t size = (int32_t)text.length + 16;

    u_strFromUTF8WithSub(units, (int32_t)text.length + 1, &count, text.data, (int32_t)text.length,
                         REPLACEMENT, NULL, &status);
    while (size > room) {
        room = size;
        size = ucol_getSortKey(collator, units, count, (uint8_t *)buffer_reserve(out, (size_t)room),
                               room);
    }
    out->length += size ? (size_t)size - 1 : 0;
    free(units);
}

void folding_append(const struct folding *folding, struct slice text, struct buffer *out)
{
    text = significant(folding, text);
    if (!folding->weigh) {
        folding_append_sort_key(collator_of(folding), text, out);
        return;
    }
    while (text.length) {
        UChar32 weight = take_weight(folding, &text);
        uint8_t *room = (uint8_t *)buffer_reserve(out, U8_MAX_LENGTH);
        size_t length = 0;

        U8_APPEND_UNSAFE(room, length, weight);
        out->length += length;
    }
}

int folding_compare(const struct folding *folding, struct slice left, struct slice right)
{
    UErrorCode status = U_ZERO_ERROR;

    left = significant(folding, left);
    right = significant(folding, right);
    if (!folding->weigh) {
        return ucol_strcollUTF8(collator_of(folding), left.data, (int32_t)left.length, right.data,
                                (int32_t)right.length, &status);
    }
    while (left.length && right.length) {
        int difference = take_weight(folding, &left) - take_weight(folding, &right);

        if (difference) {
            return difference;
        }
    }
    return (left.length > 0) - (right.length > 0);
}

unsigned folding_version(void)
{
    return U_ICU_VERSION_MAJOR_NUM;
}
