#include "postgres/copy_text.h"

#include <string.h>

/* COPY TO never writes the octal and hexadecimal escapes that COPY FROM reads. */
static char escaped(char letter)
{
    switch (letter) {
    case 'b':
        return '\b';
    case 'f':
        return '\f';
    case 'n':
        return '\n';
    case 'r':
        return '\r';
    case 't':
        return '\t';
    case 'v':
        return '\v';
    default:
        return letter;
    }
}

static struct weir_value unescape(char *field, size_t length)
{
    size_t kept = 0;

    if (length == 2 && field[0] == '\\' && field[1] == 'N') {
        return (struct weir_value){.kind = WEIR_VALUE_NULL};
    }
    for (size_t i = 0; i < length; i++) {
        if (field[i] == '\\' && i + 1 < length) {
            field[kept++] = escaped(field[++i]);
        } else {
            field[kept++] = field[i];
        }
    }
    return (struct weir_value){WEIR_VALUE_TEXT, field, kept};
}

bool pg_copy_split(char *line, size_t length, struct weir_value *values, size_t count)
{
    if (length == 0 || line[length - 1] != '\n') {
        return false;
    }
    char *end = line + length - 1;
    bool has_escapes = memchr(line, '\\', length) != NULL;

    for (size_t i = 0; i < count; i++) {
        char *tab = memchr(line, '\t', (size_t)(end - line));
        size_t field_length = (size_t)((tab ? tab : end) - line);

        if ((tab != NULL) != (i + 1 < count)) {
            return false;
        }
        values[i] = has_escapes ? unescape(line, field_length)
                                : (struct weir_value){WEIR_VALUE_TEXT, line, field_length};
        line += field_length + 1;
    }
    return count > 0 || length == 1;
}
