/* weir reference: prints a page of docs/reference. */
#include <stdio.h>
#include <stdlib.h>

#include "cli/commands.h"
#include "cli/reference/pages.h"

static const struct {
    const char *name;
    const char *title;
    void (*print)(struct arena *arena);
} pages[] = {
    {"settings", "Settings", reference_print_settings},
    {"connectors", "Connectors' keys", reference_print_connectors},
    {"transforms", "Converters', transforms' and predicates' keys", reference_print_transforms},
    {"functions", "Functions of views", reference_print_functions},
    {"stream-functions", "Functions of stream queries", reference_print_stream_functions},
};

int command_reference(int count, char **arguments)
{
    for (size_t i = 0; count == 1 && i < COUNT_OF(pages); i++) {
        if (strcmp(arguments[0], pages[i].name) == 0) {
            struct arena arena = {0};

            printf("# %s\n\n", pages[i].title);
            printf("`weir reference %s` prints this page from the program's own tables.\n\n",
                   pages[i].name);
            pages[i].print(&arena);
            arena_free(&arena);
            return EXIT_SUCCESS;
        }
    }
    return command_misused("name one page of the reference");
}
