/* java_settings.h - the Java worker's settings that Weir does not act on. */
#pragma once

#include "base/error.h"

bool java_setting_exists(const char *name);
/* Logs that it has no effect, or fails if that would break what the setting promises. */
MUST_CHECK bool java_setting_check(const char *name, const char *value, struct error *err);
