#include <stdio.h>
#include <string.h>

#include "cli/reference/pages.h"

static void print_escaping(const char *text, const char *special)
{
    for (; *text; text++) {
        if (strchr(special, *text)) {
            putchar('\\');
        }
        putchar(*text);
    }
}

void markdown_print_text(const char *text)
{
    print_escaping(text, "\\|*<[$`");
}

void markdown_print_code(const char *text)
{
    putchar('`');
    print_escaping(text, "|");
    putchar('`');
}
