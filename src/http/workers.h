/* workers.h - threads that run the handlers which may block. Threads: any. */
#pragma once

#include "http/request.h"

struct workers;

/* Threads start as they are needed. */
struct workers *workers_create(size_t most_threads);
/* Runs the request's `next` handler, and then resumes it. */
void workers_submit(struct workers *workers, struct http_request *request);
/* Nothing may be queued. */
void workers_destroy(struct workers *workers);
