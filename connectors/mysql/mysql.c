#include "mysql/mysql.h"

#include "base/version.h"
#include "mysql/settings.h"
#include "mysql/views/capture.h"

const struct weir_source mysql_source = {
    .about = {.name = "io.debezium.connector.mysql.MySqlConnector",
              .alias = "mysql",
              .version = VERSION_TEXT,
              .options = my_options,
              .config_size = sizeof(struct my_config)},
    .capture = &my_capture,
};

const struct weir_source mariadb_source = {
    .about = {.name = "io.debezium.connector.mariadb.MariaDbConnector",
              .alias = "mariadb",
              .version = VERSION_TEXT,
              .options = my_options,
              .config_size = sizeof(struct my_config)},
    .capture = &my_capture,
};
