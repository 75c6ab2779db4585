/*
 * events.h - a view's row, or the rows that pass some filters, as Server-Sent Events.
 *
 * A stream keeps the reading that its client has, and sends how the latest differs from it when
 * the client can take more. So a slow client gets fewer changes, and holds up nothing.
 *
 * An event's id is the sum of the hashes of the client's rows and of its request. It needs no
 * history to tell that a client has missed nothing, even after a restart.
 */
#pragma once

#include "cache/board.h"
#include "http/request.h"

/* Answers the request. The reading is live, and only borrowed. */
void events_open(struct http_request *request, const struct reading *reading);
