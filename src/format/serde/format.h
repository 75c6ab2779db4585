/* format.h - what each of ksqlDB's formats provides to serde.c. */
#pragma once

#include "format/serde/serde.h"

struct serde {
    const struct serde_spec *spec;
    const struct registry_settings *registry; /* Or NULL. */
    const struct format *format;
    void *state; /* The format's own. */
};

/* The functions are as in serde.h. All but `read` and `write` may be NULL. */
struct format {
    const char *name;
    bool can_wrap;
    bool can_unwrap;
    bool (*check)(const struct serde_spec *spec, struct error *err);
    /* Only formats with a registry have it. */
    bool (*infer)(struct serde_spec *spec, const struct registry_settings *registry,
                  struct arena *arena, struct error *err);
    void (*open)(struct serde *serde);
    void (*close)(struct serde *serde);
    bool (*read)(struct serde *serde, struct slice bytes, struct arena *arena, struct value *values,
                 bool *is_null, struct error *err);
    bool (*prepare_writing)(struct serde *serde, struct error *err);
    /* There is a column, and if it is unwrapped it is not NULL, unless the format is DELIMITED. */
    bool (*write)(struct serde *serde, const struct value *values, struct buffer *out,
                  struct error *err);
};

extern const struct format kafka_format;
extern const struct format delimited_format;
extern const struct format json_format;
extern const struct format avro_format;
extern const struct format json_sr_format;

/* Sets the error, and returns false. */
bool format_refuse_type(const struct serde_spec *spec, const struct column *column,
                        struct error *err);
/* Refuses a map whose keys are not strings, at any depth. */
MUST_CHECK bool format_check_map_keys(const struct serde_spec *spec, struct error *err);
