#include "connect/transforms/transforms.h"

const struct weir_transform *const builtin_transforms[] = {NULL};
const struct weir_predicate *const builtin_predicates[] = {NULL};
