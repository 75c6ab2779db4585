/* transforms.h - the transforms and predicates that ship with Kafka. Each list ends with NULL. */
#pragma once

#include "weir_connector.h"

extern const struct weir_transform *const builtin_transforms[];
extern const struct weir_predicate *const builtin_predicates[];
