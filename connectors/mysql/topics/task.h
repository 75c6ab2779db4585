/* task.h - the half of the connector that writes Debezium's topics, under either class's names. */
#pragma once

#include "weir_connector.h"

extern const struct weir_source_task my_mysql_task;
extern const struct weir_source_task my_mariadb_task;
