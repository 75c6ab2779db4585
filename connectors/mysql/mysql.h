/* mysql.h - change capture from MySQL and MariaDB. Either class works with either server. */
#pragma once

#include "weir_connector.h"

extern const struct weir_source mysql_source;
extern const struct weir_source mariadb_source;
