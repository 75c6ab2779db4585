/*
 * survey.h - checks a model against its tables, and finds its facts.
 *
 * They are stored with the statement, so a start needs no database. The caller holds the statement
 * lock.
 */
#pragma once

#include "catalog/semantic/model.h"

struct catalog;

/* A new object, which the model has taken too. NULL on failure. */
json_t *survey_model(struct catalog *catalog, struct model *model, struct arena *arena,
                     struct error *err);
