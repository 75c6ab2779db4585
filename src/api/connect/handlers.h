/* handlers.h - the routes of Kafka Connect's REST API. */
#pragma once

#include "http/server.h"

/* routes.c */
extern const struct http_route connect_routes[];

/* dispatch.c: serves every request of the listener. */
http_handler connect_dispatch;

/* server.c */
http_handler connect_get_root, connect_get_health, connect_refuse_internal;
http_handler connect_list_loggers, connect_get_logger, connect_set_logger;

/* plugins.c */
http_handler connect_list_plugins, connect_get_plugin_config, connect_validate;

/* configs.c */
http_handler connect_create, connect_put_config, connect_patch_config, connect_delete;

/* connectors.c */
http_handler connect_list, connect_get_info, connect_get_config, connect_get_status;
http_handler connect_get_tasks, connect_get_task_status, connect_get_topics, connect_get_offsets;

/* actions.c */
http_handler connect_pause, connect_resume, connect_stop, connect_restart, connect_restart_task;
http_handler connect_reset_topics, connect_alter_offsets, connect_reset_offsets;
