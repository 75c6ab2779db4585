#include "cli/shell/prompt.h"

#include <ctype.h>
#include <errno.h>
#include <histedit.h>
#include <locale.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/shell/local.h"
#include "cli/shell/script.h"

enum {
    HISTORY_ENTRIES = 1000,
    MOST_LISTED = 100, /* Of the words that could complete one. */
};

static const char keywords[] =
    "ADVANCE ALTER AND ARRAY ASSERT BEGINNING BETWEEN BIGINT BOOLEAN BYTES CASE CAST CHANGES "
    "CLEAR COLUMN CONNECTOR CONNECTORS CREATE DATE DAYS DECIMAL DEFINE DELETE DESCRIBE DISTINCT "
    "DOUBLE DROP ELSE EMIT END EXISTS EXIT EXPLAIN EXTENDED FALSE FINAL FORMAT FROM FULL FUNCTION "
    "FUNCTIONS GRACE GROUP HAVING HEADERS HELP HOPPING HOURS INNER INSERT INTEGER INTERVAL INTO "
    "JOIN KAFKA_TOPIC KEY KEY_FORMAT LEFT LIKE LIMIT LIST MAP MATERIALIZED MILLISECONDS MINUTES "
    "NOT NULL OUTER OUTPUT PARTITION PARTITIONS PAUSE PERIOD PLUGINS PRIMARY PRINT PROPERTIES "
    "QUERIES REPLACE REPLICAS RESUME RETENTION RIGHT ROWOFFSET ROWPARTITION ROWTIME RUN SCRIPT "
    "SECONDS SELECT SEMANTIC SESSION SET SHOW SINK SIZE SOURCE STREAM STREAMS STRING STRUCT "
    "TABLE TABLES "
    "TERMINATE THEN TIME TIMESTAMP TOPIC TOPICS TRUE TUMBLING TYPE TYPES UNDEFINE UNSET VALUES "
    "VALUE_FORMAT VARCHAR VARIABLES VERSION VIEW VIEWS WHEN WHERE WINDOW WINDOWEND WINDOWSTART "
    "WITH WITHIN";

/* Every "name" and "id" in their answers is a word to complete. */
static const char *const listings[] = {
    "DESCRIBE STREAMS;", "DESCRIBE TABLES;", "SHOW TABLES;",    "SHOW VIEWS;",
    "SHOW TOPICS;",      "SHOW QUERIES;",    "SHOW FUNCTIONS;", "SHOW CONNECTORS;",
};

struct prompt {
    struct session *session;
    EditLine *editor;
    History *history; /* Of this run too, which has what the file must not. */
    const char *history_path;
    struct buffer statement; /* Its lines so far. */
    json_t *words;           /* As keys. NULL until Tab is pressed, and after each statement. */
};

static struct prompt *prompt_of(EditLine *editor)
{
    void *prompt;

    el_get(editor, EL_CLIENTDATA, &prompt);
    return prompt;
}

static const char *prompt_text(EditLine *editor)
{
    return prompt_of(editor)->statement.length ? "   -> " : "weir> ";
}

/* Completion */

static bool is_name_byte(char byte)
{
    return isalnum((uint8_t)byte) || (uint8_t)byte >= 0x80 || byte == '_';
}

static void collect_names(json_t *value, json_t *words)
{
    const char *name;
    json_t *item;
    size_t index;

    json_array_foreach (value, index, item) {
        collect_names(item, words);
    }
    json_object_foreach (value, name, item) {
        if (json_is_string(item) && (strcmp(name, "name") == 0 || strcmp(name, "id") == 0)) {
            json_object_set_new(words, json_string_value(item), json_true());
        }
        collect_names(item, words);
    }
}

static void gather_words(struct prompt *prompt)
{
    prompt->words = json_object();
    for (const char *next = keywords; *next; next += *next == ' ') {
        size_t length = strcspn(next, " ");

        json_object_setn_new(prompt->words, next, length, json_true());
        next += length;
    }
    for (size_t i = 0; i < COUNT_OF(listings); i++) {
        json_t *entities = session_ask(prompt->session, listings[i]);

        collect_names(entities, prompt->words);
        json_decref(entities);
    }
}

static size_t shared_length(struct slice left, const char *right)
{
    size_t length = 0;

    while (length < left.length &&
           tolower((uint8_t)left.data[length]) == tolower((uint8_t)right[length])) {
        length++;
    }
    return length;
}

/* Returns how many words begin so. `shared` is what they all begin with. */
static size_t find_words(const struct prompt *prompt, struct slice start, struct slice *shared,
                         struct buffer *list)
{
    size_t count = 0;
    const char *word;
    json_t *unused;

    json_object_foreach (prompt->words, word, unused) {
        if (shared_length(start, word) < start.length) {
            continue;
        }
        *shared =
            count ? (struct slice){shared->data, shared_length(*shared, word)} : slice_of(word);
        if (++count <= MOST_LISTED) {
            buffer_printf(list, "%s  ", word);
        }
    }
    return count;
}

static int count_characters(struct slice text)
{
    int count = 0;

    for (size_t i = 0; i < text.length; i++) {
        count += (text.data[i] & 0xc0) != 0x80;
    }
    return count;
}

static bool has_pending_input(void)
{
    return poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 0) > 0;
}

static unsigned char complete(EditLine *editor, int key)
{
    struct prompt *prompt = prompt_of(editor);
    const LineInfo *line = el_line(editor);
    struct slice start = {line->cursor, 0};

    (void)key;
    while (start.data > line->buffer && is_name_byte(start.data[-1])) {
        start = (struct slice){start.data - 1, start.length + 1};
    }
    /* A tab in pasted text is only a tab. */
    if (!start.length || has_pending_input()) {
        el_insertstr(editor, "\t");
        return CC_REFRESH;
    }
    if (!prompt->words) {
        gather_words(prompt);
    }
    struct buffer text = {0};
    struct slice shared = {0};
    size_t count = find_words(prompt, start, &shared, &text);
    bool should_list = count > 1 && shared.length == start.length;

    if (should_list) {
        cells_print_message(stdout, "\n", buffer_slice(&text));
    } else if (count) {
        buffer_set(&text, shared);
        el_deletestr(editor, count_characters(start));
        el_insertstr(editor, buffer_text(&text));
    }
    buffer_free(&text);
    return should_list ? CC_REDISPLAY : count ? CC_REFRESH : CC_ERROR;
}

/* History */

static History *load_history(const char *path)
{
    History *entries = history_init();
    HistEvent event;

    history(entries, &event, H_SETSIZE, HISTORY_ENTRIES);
    history(entries, &event, H_SETUNIQUE, 1);
    if (path) {
        history(entries, &event, H_LOAD, path);
    }
    return entries;
}

/* The file is read again each time, as another shell may have added to it. */
static void remember(struct prompt *prompt)
{
    struct buffer flat = {0};
    HistEvent event;

    script_flatten(buffer_slice(&prompt->statement), &flat);
    if (flat.length) {
        history(prompt->history, &event, H_ENTER, buffer_text(&flat));
    }
    if (flat.length && prompt->history_path && !script_has_secret(buffer_slice(&flat))) {
        History *saved = load_history(prompt->history_path);

        history(saved, &event, H_ENTER, buffer_text(&flat));
        history(saved, &event, H_SAVE, prompt->history_path);
        history_end(saved);
    }
    buffer_free(&flat);
}

/* Reading */

static void take_line(struct prompt *prompt, const char *line)
{
    buffer_append_text(&prompt->statement, line);
    buffer_text(&prompt->statement);
    struct slice text = buffer_slice(&prompt->statement);

    if (script_is_complete(text) || local_is_bare_command(text)) {
        remember(prompt);
        session_run(prompt->session, text);
        prompt->statement.length = 0;
        json_decref(prompt->words);
        prompt->words = NULL;
    }
}

static void open_editor(struct prompt *prompt)
{
    setlocale(LC_CTYPE, "C.UTF-8");
    prompt->history = load_history(prompt->history_path);
    prompt->editor = el_init("weir", stdin, stdout, stderr);
    el_set(prompt->editor, EL_CLIENTDATA, prompt);
    el_set(prompt->editor, EL_PROMPT, prompt_text);
    el_set(prompt->editor, EL_EDITOR, "emacs");
    el_set(prompt->editor, EL_SIGNAL, 1);
    el_set(prompt->editor, EL_HIST, history, prompt->history);
    /* el_set would copy these two, and never free them. */
    el_wset(prompt->editor, EL_ADDFN, L"weir-complete", L"Complete a word", complete);
    el_set(prompt->editor, EL_BIND, "^I", "weir-complete", NULL);
    el_set(prompt->editor, EL_BIND, "^R", "em-inc-search-prev", NULL);
    el_set(prompt->editor, EL_BIND, "^W", "ed-delete-prev-word", NULL);
    el_set(prompt->editor, EL_BIND, "\\e[3~", "ed-delete-next-char", NULL);
    el_source(prompt->editor, NULL);
}

void prompt_run(struct session *session)
{
    struct arena arena = {0};
    const char *home = getenv("HOME");
    struct prompt prompt = {.session = session,
                            .history_path =
                                home ? arena_printf(&arena, "%s/.weir_history", home) : NULL};
    int length;

    open_editor(&prompt);
    puts("Type HELP for help, and EXIT to leave.");
    while (!session->is_over) {
        remote_is_interrupted = false;
        const char *line = el_gets(prompt.editor, &length);

        if (line) {
            take_line(&prompt, line);
            continue;
        }
        putchar('\n');
        prompt.statement.length = 0;
        session->is_over = !remote_is_interrupted && (length == 0 || errno != EINTR);
    }
    el_end(prompt.editor);
    history_end(prompt.history);
    json_decref(prompt.words);
    buffer_free(&prompt.statement);
    arena_free(&arena);
}
