/* security.h - Java's ways to give credentials and certificates, in librdkafka's terms. */
#pragma once

#include "log/kafka/translation.h"

/* Takes the user and password of a PLAIN or SCRAM login module. */
MUST_CHECK bool security_convert_jaas(rd_kafka_conf_t *conf, const char *value, struct error *err);
/* Applies the ssl.truststore.* and ssl.keystore.* settings. A file's contents tell its type. */
MUST_CHECK bool security_apply_stores(json_t *settings, rd_kafka_conf_t *conf, struct error *err);
