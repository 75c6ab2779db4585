#include "mysql/charsets.h"

#include <assert.h>

#include "base/text.h"
#include "format/charset.h"

struct my_charset {
    const char *name;
    const char *icu_name; /* NULL for UTF-8. */
    bool is_wide;         /* ASCII is not itself in it. */
};

/* The server's latin1 is Windows', with the euro sign. */
static const struct my_charset known[] = {
    {"utf8mb4", NULL, false},
    {"utf8mb3", NULL, false},
    {"utf8", NULL, false},
    {"ascii", NULL, false},
    {"latin1", "cp1252", false},
    {"latin2", "ISO-8859-2", false},
    {"latin5", "ISO-8859-9", false},
    {"latin7", "ISO-8859-13", false},
    {"greek", "ibm-813", false},
    {"hebrew", "ISO-8859-8", false},
    {"cp1250", "cp1250", false},
    {"cp1251", "cp1251", false},
    {"cp1256", "windows-1256", false},
    {"cp1257", "cp1257", false},
    {"cp850", "cp850", false},
    {"cp852", "cp852", false},
    {"cp866", "cp866", false},
    {"koi8r", "KOI8-R", false},
    {"koi8u", "KOI8-U", false},
    {"tis620", "TIS-620", false},
    {"macroman", "macintosh", false},
    {"macce", "x-mac-ce", false},
    {"hp8", "hp-roman8", false},
    {"big5", "Big5", false},
    {"gb2312", "GBK", false},
    {"gbk", "GBK", false},
    {"gb18030", "GB18030", false},
    {"euckr", "windows-949", false},
    {"sjis", "Shift_JIS", false},
    {"cp932", "windows-31j", false},
    {"ujis", "EUC-JP", false},
    {"eucjpms", "EUC-JP", false},
    {"ucs2", "UTF-16BE", true},
    {"utf16", "UTF-16BE", true},
    {"utf16le", "UTF-16LE", true},
    {"utf32", "UTF-32BE", true},
};

static_assert(COUNT_OF(known) <= MY_MOST_CHARSETS, "each has a converter");

const struct my_charset *my_charset_find(const char *name)
{
    for (size_t i = 0; name && i < COUNT_OF(known); i++) {
        if (strcmp(known[i].name, name) == 0) {
            return &known[i];
        }
    }
    return NULL;
}

static bool is_ascii(struct slice bytes)
{
    uint8_t seen = 0;

    for (size_t i = 0; i < bytes.length; i++) {
        seen |= (uint8_t)bytes.data[i];
    }
    return seen < 0x80;
}

struct slice my_charsets_decode(struct my_charsets *charsets, const struct my_charset *charset,
                                struct slice bytes, struct arena *arena)
{
    bool is_utf8 = !charset || !charset->icu_name;

    if (is_utf8 ? text_is_utf8(bytes) : !charset->is_wide && is_ascii(bytes)) {
        return bytes;
    }
    buffer_reset(&charsets->scratch);
    if (is_utf8) {
        text_append_repaired(bytes, &charsets->scratch);
    } else {
        struct charset **converter = &charsets->converters[charset - known];

        *converter = *converter ? *converter : charset_open(charset->icu_name);
        assert(*converter);
        charset_decode(*converter, bytes, &charsets->scratch);
    }
    return arena_copy(arena, buffer_slice(&charsets->scratch));
}

void my_charsets_free(struct my_charsets *charsets)
{
    for (size_t i = 0; i < MY_MOST_CHARSETS; i++) {
        charset_close(charsets->converters[i]);
    }
    buffer_free(&charsets->scratch);
}
