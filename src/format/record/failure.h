/* failure.h - a record's failure, named after the exception that Connect would throw. */
#pragma once

#include "base/compiler.h"
#include "weir_connector.h"

#define DATA_EXCEPTION "org.apache.kafka.connect.errors.DataException"
#define CONNECT_EXCEPTION "org.apache.kafka.connect.errors.ConnectException"
#define SCHEMA_EXCEPTION "org.apache.kafka.connect.errors.SchemaBuilderException"
#define CONFIG_EXCEPTION "org.apache.kafka.common.config.ConfigException"
#define SERIALIZATION_EXCEPTION "org.apache.kafka.common.errors.SerializationException"
#define ARGUMENT_EXCEPTION "java.lang.IllegalArgumentException"
#define CLASS_CAST_EXCEPTION "java.lang.ClassCastException"
#define INDEX_EXCEPTION "java.lang.IndexOutOfBoundsException"
#define NULL_POINTER_EXCEPTION "java.lang.NullPointerException"

/* Sets every field of the error. */
PRINTF_LIKE(3, 4)
__attribute__((cold)) void failure_set(struct weir_error *err, const char *exception,
                                       const char *format, ...);

/* The same, as an expression that is false. */
#define FAIL_AS(err, exception, ...) (failure_set(err, exception, __VA_ARGS__), false)
#define FAIL_DATA(err, ...) FAIL_AS(err, DATA_EXCEPTION, __VA_ARGS__)
