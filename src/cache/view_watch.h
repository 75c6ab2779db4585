/* view_watch.h - the board's views, as sinks watch them. */
#pragma once

#include "cache/board.h"
#include "connect/view_source.h"

/* It holds the board until it is released. */
struct view_source view_watch_source(struct board *board);
