/* session.h - what the parts of one task of the sink share. */
#pragma once

#include "jdbc/sink/shape.h"
#include "jdbc/sink/value_text.h"

struct session {
    const struct jdbc_sink_config *config;
    const struct jdbc_driver *driver;
    void *connection; /* NULL while there is none. */
    struct shaper shaper;
    struct value_writer *values;
};

static inline bool session_end(struct session *session, bool commits, struct jdbc_error *err)
{
    return session->driver->end(session->connection, commits, err);
}

static inline bool session_run(struct session *session, const char *text, struct jdbc_error *err)
{
    return session->driver->execute(session->connection, &(struct jdbc_statement){.text = text},
                                    err);
}
