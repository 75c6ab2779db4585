/* capture.h - the half of the connector that feeds views. */
#pragma once

#include "base/error.h"
#include "weir_connector.h"

extern const struct weir_capture my_capture;

/* See inquiry_class.examine. */
MUST_CHECK bool my_capture_examine(void *connector, struct error *err);
