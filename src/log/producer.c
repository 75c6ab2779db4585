#include "log/backend.h"

bool producer_check_setting(struct log *log, const char *name, const char *value, struct error *err)
{
    return log->backend->check_setting(CLIENT_PRODUCER, name, value, err);
}

struct producer *producer_open(struct log *log, const struct producer_spec *spec, struct error *err)
{
    return log->backend->producer->open(log, spec, err);
}

bool producer_prepare(struct producer *producer, struct error *err)
{
    return log_check_in_charge(producer->log, err) &&
           producer->log->backend->producer->prepare(producer, err);
}

bool producer_send(struct producer *producer, const struct topic_record *record, struct error *err)
{
    return log_check_in_charge(producer->log, err) &&
           producer->log->backend->producer->send(producer, record, err);
}

bool producer_push(struct producer *producer, struct error *err)
{
    return log_check_in_charge(producer->log, err) &&
           producer->log->backend->producer->push(producer, err);
}

bool producer_commit(struct producer *producer, struct error *err)
{
    return log_check_in_charge(producer->log, err) &&
           producer->log->backend->producer->commit(producer, err);
}

void producer_close(struct producer *producer)
{
    producer->log->backend->producer->close(producer);
}

bool producer_refuse_fenced(const char *transactional_id, struct error *err)
{
    error_set(err, ERROR_CONFLICT, "the producer with transactional id \"%s\" has been fenced",
              transactional_id);
    error_cause(err, "Another producer has taken that id, or its transaction timed out.");
    return false;
}
