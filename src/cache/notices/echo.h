/*
 * echo.h - posts on a standby's board what its owner's boards show. See format.h.
 *
 * Nothing posted here passes a barrier, or tells subscribers which rows have changed.
 *
 * Threads: one at a time.
 */
#pragma once

#include "cache/board.h"

struct echo;

struct echo *echo_open(struct store *store, struct board *board);
/* The store must be as a commit left it. */
MUST_CHECK bool echo_refresh(struct echo *echo, struct error *err);
/* It takes its postings down. */
void echo_close(struct echo *echo);
