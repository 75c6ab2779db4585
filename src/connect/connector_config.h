/* connector_config.h - a connector's config: the keys that all share, and those of its class. */
#pragma once

#include "base/options.h"

struct connector_config {
    const struct weir_source *source;
    bool is_short_form;
    void *fields; /* What the class's option table filled. */
};

/* `values` is an object of strings. The result lives in `arena`. */
MUST_CHECK bool connector_config_parse(json_t *values, struct arena *arena,
                                       struct connector_config *out, struct error *err);

/* A new object: `values` with whatever the option table calls secret hidden. */
json_t *connector_config_redact(const struct weir_option *options, json_t *values);
