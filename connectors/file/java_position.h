/*
 * java_position.h - finds the byte at which the Java file source stopped.
 *
 * That source adds up UTF-16 units, not bytes, and yet skips bytes when it starts. So its
 * position in a file that is not all ASCII is too small, unless it has just started.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Always gives the start of a line, unless the file is too short. False if reading fails. */
bool java_position_to_bytes(int descriptor, int64_t position, int64_t *bytes);
