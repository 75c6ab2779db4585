/*
 * log_rig.h - a log for each test: embedded, or on the broker that TEST_BROKER names.
 *
 * Tests share a broker, so each has names of its own for its topics and groups.
 */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "log/consumer.h"
#include "log/producer.h"
#include "log/topics.h"

struct log_rig {
    json_t *settings;
    struct store *store;
    struct log *log;
    struct store_batch *batch;
    uint32_t id;
    struct arena arena;
    struct buffer text;
    struct error err;
};

int log_rig_set_up(void **state);
int log_rig_tear_down(void **state);
#define LOG_TEST(test) cmocka_unit_test_setup_teardown(test, log_rig_set_up, log_rig_tear_down)

/* With the same store, and the settings as they are now. */
void log_rig_reopen(struct log_rig *rig);
void log_rig_set(struct log_rig *rig, const char *name, const char *value);
/* The same for the same word. */
const char *log_rig_name(struct log_rig *rig, const char *word);
/* `config` is JSON, or NULL. Returns the topic's name. */
const char *log_rig_topic(struct log_rig *rig, const char *word, int32_t partitions,
                          const char *config);

/* Makes the call again for as long as it only has to wait, and fails the test if it fails. */
#define assert_works(rig, call)                                                                    \
    for (int tries = 0; !(call); tries++) {                                                        \
        log_rig_check_wait(rig, tries, #call);                                                     \
    }
void log_rig_check_wait(struct log_rig *rig, int tries, const char *call);

struct producer *log_rig_producer(struct log_rig *rig, const char *transactional_id);
/* The key and the value may be NULL. */
struct topic_record log_rig_record(const char *topic, int32_t partition, const char *key,
                                   const char *value);
void log_rig_send(struct log_rig *rig, struct producer *producer, struct topic_record record);
/* Sends each character as a record with no key, and commits. */
void log_rig_write(struct log_rig *rig, const char *topic, int32_t partition, const char *values);
/* Runs the scan, and gives "key=value " for each record, or "value " for one with no key. */
const char *log_rig_run_scan(struct log_rig *rig, struct topic_scan *scan);
const char *log_rig_read(struct log_rig *rig, const char *topic);
