/* descriptor.h - checks what a plugin says of itself, before Weir relies on it. */
#pragma once

#include "connect/plugins/plugins.h"

MUST_CHECK bool descriptor_check(const struct plugin *plugin, struct error *err);
