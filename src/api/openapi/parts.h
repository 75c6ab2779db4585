/* parts.h - the parameters and schemas that the tables of routes name. */
#pragma once

#include <jansson.h>

/* New values. They are NULL for an unknown name. */
json_t *openapi_parameter(const char *name);
json_t *openapi_schema(const char *name);
