/*
 * view.h - a materialized view inside the engine: planned, backfilled, published.
 *
 * A view is planned from its statement against its tables' mirrors, at each start
 * and whenever one of them is replaced. Stored state is taken up only if its
 * fingerprint is the new plan's. Otherwise the view is built again from the mirrors.
 *
 * Threads: whoever holds the engine.
 */
#pragma once

#include "cache/board.h"
#include "cache/dataflow.h"
#include "cache/indexes.h"
#include "cache/pace.h"
#include "cache/relay.h"
#include "cache/table.h"

/* What a name in the statement stood for when the view was created. */
struct view_binding {
    const char *path; /* From view_path_text. */
    uint32_t table;   /* The id of a table, or of an earlier view. */
};

struct view_spec {
    uint32_t id;
    const char *name;
    const char *statement; /* Followed by the CREATE FUNCTION of each function that it calls. */
    const struct view_binding *bindings;
    size_t binding_count;
    const struct index_spec *indexes;
    size_t index_count;
    /*
     * If it is not 0, a view that has the name goes on serving it while this one is built. The
     * views with one group then take their names together.
     */
    uint32_t group;
};

enum view_role {
    VIEW_SERVING,
    VIEW_WAITING, /* For its name. */
    VIEW_RETIRED, /* It has lost its name, or its claim to it. */
};

struct view {
    struct view_spec spec;
    struct arena arena;
    struct epoch *epoch;
    struct table **tables; /* Each once. */
    size_t table_count;
    struct feed **feeds; /* Each once. */
    size_t feed_count;
    struct posting *posting;
    struct view_writes writes;
    struct indexes indexes;
    struct pace pace;
    enum view_role role;
    struct view *successor; /* The one that waits for its name. */

    struct shape *shape; /* These two are NULL until it is built. */
    struct dataflow *flow;
    uint64_t fingerprint;

    bool has_no_plan; /* Its statement does not fit its tables as they are. */
    bool has_told_of_spill;
    /* A new view may know of a schema change before its mirrors do, until this barrier. */
    uint64_t creation_ticket;
    struct error error; /* Why it has no plan, or one of its rows' errors. */

    /* As of its last post. */
    bool is_at_rest; /* It is at a commit of all its sources. */
    const struct error *failure;
    struct view_progress progress;
    struct error inherited; /* The failure of a view that it reads. */
};

extern const char view_record_kind[];

/* A table's name as a statement spells it. */
const char *view_path_text(const struct sql_path *path, struct arena *arena);

struct view_spec view_spec_copy(const struct view_spec *spec, struct arena *arena);
/* The id that a name in its statement is bound to. 0 on failure. */
uint32_t view_spec_input(const struct view_spec *spec, const struct sql_path *name,
                         struct arena *arena, struct error *err);

/* Copies the spec, and takes up stored state if there is any. `tables` go with the bindings. */
struct view *view_open(struct epoch *epoch, const struct view_spec *spec,
                       struct table *const *tables);
void view_close(struct view *view);
/* Adds the removal of a view's stored state to the epoch. */
void view_erase(struct epoch *epoch, uint32_t id);
/* Discards its plan and state, so that it is built again. */
void view_reset(struct view *view);

bool view_reads_table(const struct view *view, const struct table *table);
bool view_reads_feed(const struct view *view, const struct feed *feed);
/* Whether an epoch ended with changes still inside it. It takes no more until it is done. */
bool view_is_unfinished(const struct view *view);

/* Building, backfilling and finishing take epochs of the view's own. */
bool view_has_work(const struct view *view);
/* The same, or work on its indexes, its relay or its pace, which does not keep it from being
 * published. */
bool view_wants_turn(const struct view *view);
void view_work(struct view *view);
/* Whether changes of a view that it reads have yet to reach it. */
bool view_awaits_relay(const struct view *view);
void view_set_indexes(struct view *view, const struct index_spec *specs, size_t count);
/* Tells dataflows_wind_down what to do with it. */
void view_prepare_to_finish(struct view *view);
/* Before the commit: runs what it was given, and adds its progress to the epoch. */
void view_finish_epoch(struct view *view, bool is_last);
/* After that, and the posts of the views that it reads: what readers should see once committed. */
struct post view_post(struct view *view, struct publication *publication);
