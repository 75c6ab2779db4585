#include "format/charset.h"

#include <stdlib.h>
#include <unicode/ucnv.h>
#include <unicode/ucnv_cb.h>

#include "base/memory.h"

struct charset {
    UConverter *utf8;
    UConverter *reader;
    UConverter *writer;
};

static void write_question_mark(const void *context, UConverterFromUnicodeArgs *arguments,
                                const UChar *units, int32_t length, UChar32 character,
                                UConverterCallbackReason reason, UErrorCode *status)
{
    const UChar *mark = u"?";

    (void)context, (void)units, (void)length, (void)character;
    if (reason <= UCNV_IRREGULAR) {
        *status = U_ZERO_ERROR;
        ucnv_cbFromUWriteUChars(arguments, &mark, mark + 1, 0, status);
    }
}

static void write_replacement(const void *context, UConverterToUnicodeArgs *arguments,
                              const char *bytes, int32_t length, UConverterCallbackReason reason,
                              UErrorCode *status)
{
    (void)context, (void)bytes, (void)length;
    if (reason <= UCNV_IRREGULAR) {
        *status = U_ZERO_ERROR;
        ucnv_cbToUWriteUChars(arguments, u"\ufffd", 1, 0, status);
    }
}

/* ICU writes these two in the machine's byte order, and Java writes them big-endian. */
static const char *name_for_writing(const UConverter *reader, const char *name)
{
    UErrorCode status = U_ZERO_ERROR;
    const char *known = ucnv_getName(reader, &status);

    if (strcmp(known, "UTF-16") == 0) {
        return "UTF-16BE,version=1";
    }
    return strcmp(known, "UTF-32") == 0 ? "UTF-32BE" : name;
}

struct charset *charset_open(const char *name)
{
    UErrorCode status = U_ZERO_ERROR;
    /* ICU would take other characters as options, or as the path of a file. */
    bool is_name = name[0] && !name[strspn(name, "abcdefghijklmnopqrstuvwxyz"
                                                 "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-+:_.")];
    UConverter *reader = is_name ? ucnv_open(name, &status) : NULL;

    if (!reader) {
        return NULL;
    }
    struct charset *charset = memory_alloc(1, sizeof *charset);

    charset->reader = reader;
    charset->writer = ucnv_open(name_for_writing(reader, name), &status);
    charset->utf8 = ucnv_open("UTF-8", &status);
    ucnv_setToUCallBack(charset->reader, write_replacement, NULL, NULL, NULL, &status);
    ucnv_setFromUCallBack(charset->writer, write_question_mark, NULL, NULL, NULL, &status);
    return charset;
}

void charset_close(struct charset *charset)
{
    if (charset) {
        ucnv_close(charset->utf8);
        ucnv_close(charset->reader);
        ucnv_close(charset->writer);
        free(charset);
    }
}

bool charset_is_utf8(const struct charset *charset)
{
    return ucnv_getType(charset->reader) == UCNV_UTF8;
}

static void convert(UConverter *from, UConverter *to, struct slice bytes, struct buffer *out)
{
    size_t start = out->length;
    UErrorCode status = U_BUFFER_OVERFLOW_ERROR;

    for (size_t room = 4 * bytes.length + 16; bytes.length && status == U_BUFFER_OVERFLOW_ERROR;
         room *= 2) {
        out->length = start;
        char *target = buffer_reserve(out, room);
        const char *source = bytes.data;

        status = U_ZERO_ERROR;
        ucnv_convertEx(to, from, &target, target + room, &source, source + bytes.length, NULL, NULL,
                       NULL, NULL, true, true, &status);
        out->length = (size_t)(target - out->data);
    }
}

void charset_encode(struct charset *charset, struct slice text, struct buffer *out)
{
    convert(charset->utf8, charset->writer, text, out);
}

void charset_decode(struct charset *charset, struct slice bytes, struct buffer *out)
{
    convert(charset->reader, charset->utf8, bytes, out);
}
