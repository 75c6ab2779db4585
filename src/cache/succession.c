#include "cache/succession.h"

enum readiness {
    READY,
    BUILDING,
    STUCK
};

static enum readiness readiness_of(const struct view *view)
{
    const struct view *successor = view->successor;

    if (view->failure || (successor->is_at_rest && !successor->failure)) {
        return READY;
    }
    return successor->failure ? STUCK : BUILDING;
}

static enum readiness readiness_of_group(const struct objects *objects, uint32_t group)
{
    enum readiness worst = READY;

    for (size_t i = 0; i < objects->view_count; i++) {
        const struct view *view = objects->views[i];

        if (view->successor && view->successor->spec.group == group && readiness_of(view) > worst) {
            worst = readiness_of(view);
        }
    }
    return worst;
}

bool succession_settle(const struct objects *objects, struct post *posts)
{
    bool has_any = false;

    for (size_t i = 0; i < objects->view_count; i++) {
        const struct view *successor = objects->views[i]->successor;
        enum readiness readiness =
            successor ? readiness_of_group(objects, successor->spec.group) : STUCK;

        posts[i].gives_way = readiness == READY;
        posts[i].awaits_successor = readiness == BUILDING;
    }
    for (size_t i = 0; i < objects->view_count; i++) {
        struct view *view = objects->views[i];

        if (view->successor && posts[i].gives_way) {
            view->successor->role = VIEW_SERVING;
            view->successor = NULL;
            view->role = VIEW_RETIRED;
            has_any = true;
        }
    }
    return has_any;
}
