/* inserts.h - /inserts-stream: a line that names the target, and then a row on each line. */
#pragma once

#include "http/request.h"

/* For HTTP_PIECES: inserts the whole lines that have come. */
http_handler ksql_take_inserts;
/* For the end of the body: inserts the last line, and acknowledges every row. */
http_handler ksql_finish_inserts;
