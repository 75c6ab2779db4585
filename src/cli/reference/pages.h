/* pages.h - the pages of docs/reference, in Markdown, from the tables that the server runs on. */
#pragma once

#include "base/arena.h"

/* Each prints the body of a page to standard output. */
void reference_print_settings(struct arena *arena);
void reference_print_connectors(struct arena *arena);
void reference_print_transforms(struct arena *arena);
void reference_print_functions(struct arena *arena);
void reference_print_stream_functions(struct arena *arena);

/* In a table's cell. No character of the text is read as markup. */
void markdown_print_text(const char *text);
void markdown_print_code(const char *text);
