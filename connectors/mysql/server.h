/* server.h - what the server says of itself, its log and its tables. */
#pragma once

#include "mysql/binlog/position.h"
#include "mysql/link.h"

struct my_collation_id {
    uint32_t id;
    const char *charset;
};

/* A zeroed one is empty. */
struct my_server {
    struct arena arena;
    bool is_mariadb;
    bool has_gtids;
    bool folds_case;    /* In the names of databases and tables. */
    bool logs_cascades; /* What a foreign key does to child rows is in the log. */
    uint32_t id;
    const char *identity; /* Differs from other servers', as far as they can be told apart. */
    const char *charset;
    struct my_collation_id *collations;
    size_t collation_count;
    /* The databases to which the log is limited, and those that it leaves out, between commas. */
    const char *only_logged;
    const char *never_logged;
};

/* The end of the log, or the place in it that a snapshot shows. A zeroed one is empty. */
struct my_point {
    struct my_position position;
    struct my_gtids gtids;
};

/* Fails, with the remedy, unless the server logs whole rows and the user may see its log. */
MUST_CHECK bool my_server_read(struct my_server *server, struct my_link *link, struct error *err);
void my_server_free(struct my_server *server);
/* Fails unless the link leads to the server with this identity. */
MUST_CHECK bool my_server_confirm(struct my_link *link, const char *identity, struct error *err);
/* The part of that check which a SET GLOBAL can undo. */
MUST_CHECK bool my_server_check_format(struct my_link *link, struct error *err);

enum my_format_setting {
    MY_LOG_BIN,
    MY_BINLOG_FORMAT,
    MY_BINLOG_ROW_IMAGE,
    MY_FORMAT_SETTING_COUNT
};

/* Its two halves. The second needs the link's row from the first. */
MUST_CHECK bool my_server_read_format(struct my_link *link, struct error *err);
MUST_CHECK bool my_server_judge_format(struct my_link *link, enum my_format_setting setting,
                                       struct error *err);

bool my_server_logs(const struct my_server *server, const char *database);
/* NULL if the server has no such collation. */
const char *my_server_charset_of(const struct my_server *server, uint32_t collation);

/* Where the log ends. On MariaDB it has no GTIDs. */
MUST_CHECK bool my_log_end(struct my_link *link, struct my_point *out, struct error *err);
/*
 * Gives the point the GTIDs of what is before it, on MariaDB. On MySQL they match the
 * position only while no transaction can commit, or once the log has been read from there.
 */
MUST_CHECK bool my_log_find_gtids(struct my_link *link, struct my_point *point, struct error *err);
/* The start of the oldest file. */
MUST_CHECK bool my_log_start(struct my_link *link, struct my_position *out, struct error *err);

/*
 * Starts a transaction that sees one snapshot, and says where that is. On MariaDB the point is
 * exact. On MySQL it is exact for the tables that another connection has locked.
 */
MUST_CHECK bool my_snapshot_begin(struct my_link *link, struct my_point *out, struct error *err);

typedef void my_table_visitor(void *context, struct my_name name, bool is_view);

/* The visitor must not use the link. */
MUST_CHECK bool my_catalog_list(struct my_link *link, my_table_visitor *visit, void *context,
                                struct error *err);
/*
 * The table as it is now, or NULL. ERROR_NOT_FOUND means that there is none, and
 * ERROR_UNSUPPORTED that it is a view. The link's row then has the CREATE statement in column 1.
 */
struct my_layout *my_catalog_layout(struct my_link *link, struct my_name name, struct error *err);
/* The server's guess, or 0. */
MUST_CHECK bool my_catalog_rows(struct my_link *link, struct my_name name, uint64_t *out,
                                struct error *err);
/* The database's default, or NULL if there is no such database. It is in the link's row, and then
 * the collation. */
MUST_CHECK bool my_catalog_charset(struct my_link *link, const char *database, const char **out,
                                   struct error *err);
