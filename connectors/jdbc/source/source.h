/* source.h - the two halves of the JDBC source, which share nothing while they run. */
#pragma once

#include "weir_connector.h"

extern const struct weir_source_task jdbc_source_task;
extern const struct weir_capture jdbc_source_capture;
