/* status.h - the routes that say which node holds what. A server on the embedded log is one owner.
 */
#pragma once

#include "http/request.h"

http_handler cluster_describe, cluster_locate, cluster_describe_for_ksql;
