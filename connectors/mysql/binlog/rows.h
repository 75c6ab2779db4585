/*
 * rows.h - row events, cut into cells by the table map that goes before them.
 *
 * A *cell* is a column's bytes as the log holds them, without their length. One that an
 * image leaves out is WEIR_VALUE_UNCHANGED.
 */
#pragma once

#include "base/map.h"
#include "mysql/binlog/event.h"
#include "mysql/ddl/layout.h"
#include "weir_connector.h"

/* How the log holds a column. */
struct my_storage {
    uint8_t type;        /* The server's number for it. */
    uint8_t length_size; /* Of the length before a cell, or 0 if the size is fixed. */
    uint8_t precision;   /* Of a decimal. */
    uint8_t scale;       /* Of a decimal, or a time's digits after the point. */
    uint32_t size;       /* If it is fixed. */
    bool is_compressed;
};

struct my_table_map {
    struct map_item item;
    struct arena arena;
    struct slice source; /* The event's body. */
    struct my_name name;
    struct my_storage *columns;
    size_t column_count;
    struct my_names column_names; /* Only with binlog_row_metadata = FULL. */
    struct weir_value *before;    /* Room for the cells of a row. */
    struct weir_value *after;
    /* For whoever reads the rows, to keep what it worked out. Both are 0 at first. */
    void *binding;
    uint64_t binding_generation;
};

/* A zeroed one is empty. */
struct my_table_maps {
    struct map by_id;
};

struct my_rows {
    struct my_table_map *map;
    enum weir_operation operation;
    bool has_json_differences; /* Which cannot be read. */
    const char *before_columns;
    const char *after_columns;
    struct decoder rest;
};

MUST_CHECK bool my_table_maps_add(struct my_table_maps *maps, struct slice body);
void my_table_maps_free(struct my_table_maps *maps);
/* Whether the layout could be that of the mapped table. If not, `why` gets a sentence. */
bool my_table_map_fits(const struct my_table_map *map, const struct my_layout *layout,
                       struct buffer *why);

bool my_event_has_rows(uint8_t type);
/* The rows may be in `scratch`. The map is NULL if the event only ends a statement. */
MUST_CHECK bool my_rows_open(const struct my_event *event, const struct my_table_maps *maps,
                             struct buffer *scratch, struct my_rows *out);
/* Fills the map's cells. False at the end, which is a fault if `rest` has failed. */
bool my_rows_next(struct my_rows *rows);
/* A system-versioned table logs its history too, as rows whose period has ended. */
bool my_row_is_current(const struct my_layout *layout, const struct weir_value *cells);

size_t my_decimal_size(unsigned precision, unsigned scale);
