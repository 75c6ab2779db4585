/*
 * safety.h - decides whether a table can be captured.
 *
 * It cannot if publishing it would make the application's writes fail, or if Weir
 * could miss rows or changes. A hint that gives SQL ends with it.
 */
#pragma once

#include "postgres/shape.h"

MUST_CHECK bool pg_safety_check(const struct pg_shape *shape, const struct pg_settings *settings,
                                struct error *err);
