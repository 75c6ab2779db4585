/* What the catalog asks about a table or a view. */
#include "cache/engine/parts.h"
#include "cache/shared_index.h"
#include "cache/space.h"

uint64_t engine_creation_ticket(struct engine *engine, uint32_t view)
{
    engine_hold(engine);
    uint64_t ticket = objects_view(&engine->objects, view)->creation_ticket;

    engine_release(engine);
    return ticket;
}

enum view_role engine_view_role(struct engine *engine, uint32_t id)
{
    engine_hold(engine);
    enum view_role role = objects_view(&engine->objects, id)->role;

    engine_release(engine);
    return role;
}

static uint64_t space_size(struct engine *engine, enum store_family family, uint32_t space)
{
    space_start_key(&engine->epoch.key, space);
    return store_prefix_size(engine->epoch.state.store, family, buffer_slice(&engine->epoch.key));
}

void engine_table_status(struct engine *engine, uint32_t id, struct arena *arena,
                         struct table_status *out)
{
    engine_hold(engine);
    const struct table *table = objects_table(&engine->objects, id);

    if (!table) {
        *out = (struct table_status){0};
        engine_release(engine);
        return;
    }
    const struct mirror *mirror = table->mirror ? table->mirror : table->incoming;
    struct error unused;

    *out = (struct table_status){.phase = table->phase, .failure = table->failure};
    if (table->phase == TABLE_LOADING) {
        out->is_reloading = table->mirror != NULL;
        out->rows_loaded = table->incoming->row_count;
        out->rows_to_load =
            table->estimated_rows > out->rows_loaded ? table->estimated_rows : out->rows_loaded;
    }
    if (mirror) {
        out->schema = schema_decode(mirror->encoded_schema, arena, &unused);
        out->row_count = mirror->row_count;
        out->size_bytes = space_size(engine, STORE_TABLES, mirror->space);
    }
    engine_release(engine);
}

static uint64_t state_size(struct engine *engine, const struct dataflow *flow)
{
    uint64_t size = space_size(engine, STORE_STATE, flow->space);

    for (size_t i = 0; i < flow->scan_count; i++) {
        for (const struct index_use *use = flow->scans[i]->index_uses; use && use->index;
             use = use->next) {
            size += space_size(engine, STORE_STATE, use->index->space) / use->index->user_count;
        }
    }
    return size;
}

uint64_t engine_view_size(struct engine *engine, uint32_t id)
{
    engine_hold(engine);
    const struct dataflow *flow = objects_view(&engine->objects, id)->flow;
    uint64_t size = flow ? state_size(engine, flow) : 0;
    const struct table *relayed = objects_table(&engine->objects, id);

    if (relayed && relayed->relay && relayed->mirror) {
        size += space_size(engine, STORE_TABLES, relayed->mirror->space);
    }
    engine_release(engine);
    return size;
}
