/* capture.h - the half of the connector that feeds views. */
#pragma once

#include "weir_connector.h"

extern const struct weir_capture my_capture;
