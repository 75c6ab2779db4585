/* version.h - the release that this build reports. */
#pragma once

#define VERSION_TEXT "0.1.0"
