#include "jdbc/source/source.h"

#include "base/version.h"
#include "jdbc/jdbc.h"
#include "jdbc/source/config.h"

static bool wants_records(const void *config, bool is_short_form)
{
    return !is_short_form || ((const struct jdbc_source_config *)config)->topic_prefix;
}

const struct weir_source jdbc_source = {
    .about = {.name = "io.confluent.connect.jdbc.JdbcSourceConnector",
              .alias = "jdbc",
              .version = VERSION_TEXT,
              .options = jdbc_source_options,
              .config_size = sizeof(struct jdbc_source_config)},
    .task = &jdbc_source_task,
    .capture = &jdbc_source_capture,
    .wants_records = wants_records,
};
