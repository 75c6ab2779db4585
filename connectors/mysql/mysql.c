#include "mysql/mysql.h"

#include "base/version.h"
#include "mysql/settings.h"
#include "mysql/topics/task.h"
#include "mysql/views/capture.h"

static bool wants_records(const void *config, bool is_short_form)
{
    (void)is_short_form;
    return debezium_wants_topics(&((const struct my_config *)config)->debezium);
}

const struct weir_source mysql_source = {
    .about = {.name = "io.debezium.connector.mysql.MySqlConnector",
              .alias = "mysql",
              .version = VERSION_TEXT,
              .options = my_options,
              .config_size = sizeof(struct my_config)},
    .task = &my_mysql_task,
    .capture = &my_capture,
    .wants_records = wants_records,
};

const struct weir_source mariadb_source = {
    .about = {.name = "io.debezium.connector.mariadb.MariaDbConnector",
              .alias = "mariadb",
              .version = VERSION_TEXT,
              .options = my_options,
              .config_size = sizeof(struct my_config)},
    .task = &my_mariadb_task,
    .capture = &my_capture,
    .wants_records = wants_records,
};
