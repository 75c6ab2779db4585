#include "mysql/binlog/dump.h"

#include <errno.h>
#include <mariadb/mysqld_error.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/thread.h"
#include "mysql/binlog/wire.h"

enum {
    READ_AHEAD_BYTES = 256 * 1024,
    COMMAND_DUMP = 0x12,
    COMMAND_DUMP_GTID = 0x1e,
    SEND_ANNOTATIONS = 2, /* MariaDB's flag. */
};

struct my_dump {
    struct my_link link;
    char *server_identity;
    struct buffer gtid_text;
    /* The commands differ by server, which is not known until the link is open. */
    struct buffer file_command;
    struct buffer gtid_command;
    bool wants_queries;
    int cancel_fd;
    int ready_fd;
    pthread_t thread;

    pthread_mutex_t lock;
    pthread_cond_t has_room;
    struct buffer incoming; /* Events, each with its size. */
    bool is_awaited;
    bool is_signalled;
    bool cancelled;
    bool failed;
    struct error failure;

    struct buffer taken;
    struct decoder unread;
};

/* A server skips the checksums, GTIDs or heartbeats that a replica does not say it wants. */
static bool ask(struct my_dump *dump, struct error *err)
{
    struct my_link *link = &dump->link;
    bool has_gtids = dump->gtid_command.length > 0;

    if (!my_link_open(link, err) || !my_server_confirm(link, dump->server_identity, err) ||
        !my_link_run(link,
                     "SET @master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE',"
                     " @master_heartbeat_period = 1000000000, @mariadb_slave_capability = 4,"
                     " @source_heartbeat_period = 1000000000",
                     err)) {
        return false;
    }
    if (has_gtids && !link->is_mariadb) {
        return my_link_command(link, COMMAND_DUMP_GTID, buffer_slice(&dump->gtid_command), err);
    }
    if (has_gtids && !my_link_runf(link, err, "SET @slave_connect_state = '%s'",
                                   buffer_text(&dump->gtid_text))) {
        return false;
    }
    dump->file_command.data[4] = link->is_mariadb && dump->wants_queries ? SEND_ANNOTATIONS : 0;
    return my_link_command(link, COMMAND_DUMP, buffer_slice(&dump->file_command), err);
}

static void signal_reader(struct my_dump *dump)
{
    if (dump->is_awaited) {
        dump->is_awaited = false;
        dump->is_signalled = true;
        eventfd_write(dump->ready_fd, 1);
    }
}

static bool hand_over(struct my_dump *dump, struct slice event)
{
    pthread_mutex_lock(&dump->lock);
    buffer_append_sized(&dump->incoming, event);
    signal_reader(dump);
    while (dump->incoming.length >= READ_AHEAD_BYTES && !dump->cancelled) {
        pthread_cond_wait(&dump->has_room, &dump->lock);
    }
    bool goes_on = !dump->cancelled;

    pthread_mutex_unlock(&dump->lock);
    return goes_on;
}

static void explain(const struct my_link *link, struct error *err)
{
    /* The same number reports a rival with the same id, which says nothing of the log. */
    if (link->error_number == ER_MASTER_FATAL_ERROR_READING_BINLOG &&
        !strstr(err->cause, "same server_")) {
        err->code = ERROR_NOT_FOUND;
    } else if (my_link_was_denied(link)) {
        error_hint(err, "Run GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO the user.");
    }
}

static void *receive(void *argument)
{
    struct my_dump *dump = argument;
    struct error *err = &dump->failure;
    struct slice packet;
    bool goes_on = ask(dump, err);

    while (goes_on && my_link_packet(&dump->link, &packet, err)) {
        if (packet.data[0] != 0) {
            error_set(err, ERROR_UNAVAILABLE, "the database ended the stream of changes");
            break;
        }
        goes_on = hand_over(dump, slice_from(packet, 1));
    }
    explain(&dump->link, err);
    my_link_close(&dump->link);
    pthread_mutex_lock(&dump->lock);
    dump->failed = true;
    signal_reader(dump);
    pthread_mutex_unlock(&dump->lock);
    return NULL;
}

static void write_commands(struct my_dump *dump, const struct my_dump_request *request)
{
    struct buffer *command = &dump->file_command;
    struct buffer set = {0};

    my_append_number(request->gtids ? MY_FIRST_OFFSET : request->position->offset, 4, command);
    my_append_number(0, 2, command);
    my_append_number(request->server_id, 4, command);
    if (!request->gtids) {
        buffer_append_text(command, request->position->file);
        return;
    }
    my_gtids_print(request->gtids, &dump->gtid_text);
    my_gtids_encode(request->gtids, &set);
    command = &dump->gtid_command;
    my_append_number(0, 2, command);
    my_append_number(request->server_id, 4, command);
    my_append_number(0, 4, command); /* The length of a file's name. */
    my_append_number(MY_FIRST_OFFSET, 8, command);
    my_append_number(set.length, 4, command);
    buffer_append_slice(command, buffer_slice(&set));
    buffer_free(&set);
}

struct my_dump *my_dump_start(const struct my_dump_request *request)
{
    struct my_dump *dump = memory_alloc(1, sizeof *dump);

    dump->cancel_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    dump->ready_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    pthread_mutex_init(&dump->lock, NULL);
    pthread_cond_init(&dump->has_room, NULL);
    if (dump->cancel_fd < 0 || dump->ready_fd < 0) {
        error_set(&dump->failure, ERROR_UNAVAILABLE, "could not start to read the database's log");
        error_cause(&dump->failure, "%s.", strerror(errno));
        dump->failed = true;
        return dump;
    }
    dump->link = my_link_make(request->settings, dump->cancel_fd);
    dump->server_identity = memory_string(request->server_identity);
    dump->wants_queries = request->wants_queries;
    write_commands(dump, request);
    thread_start(&dump->thread, "binlog", receive, dump);
    return dump;
}

void my_dump_stop(struct my_dump *dump)
{
    if (!dump) {
        return;
    }
    if (dump->server_identity) {
        pthread_mutex_lock(&dump->lock);
        dump->cancelled = true;
        pthread_cond_signal(&dump->has_room);
        pthread_mutex_unlock(&dump->lock);
        eventfd_write(dump->cancel_fd, 1);
        pthread_join(dump->thread, NULL);
    }
    close(dump->cancel_fd);
    close(dump->ready_fd);
    pthread_cond_destroy(&dump->has_room);
    pthread_mutex_destroy(&dump->lock);
    buffer_free(&dump->gtid_text);
    buffer_free(&dump->file_command);
    buffer_free(&dump->gtid_command);
    buffer_free(&dump->incoming);
    buffer_free(&dump->taken);
    free(dump->server_identity);
    free(dump);
}

static enum my_dump_status refill(struct my_dump *dump, struct error *err)
{
    struct buffer spare = dump->taken;
    eventfd_t ignored;

    buffer_reset(&spare);
    pthread_mutex_lock(&dump->lock);
    if (dump->is_signalled) {
        dump->is_signalled = false;
        eventfd_read(dump->ready_fd, &ignored);
    }
    dump->taken = dump->incoming;
    dump->incoming = spare;
    dump->is_awaited = !dump->taken.length;

    bool failed = dump->failed;

    pthread_cond_signal(&dump->has_room);
    pthread_mutex_unlock(&dump->lock);
    dump->unread.rest = buffer_slice(&dump->taken);
    if (dump->taken.length) {
        return MY_DUMP_EVENT;
    }
    if (failed) {
        *err = dump->failure;
    }
    return failed ? MY_DUMP_FAILED : MY_DUMP_EMPTY;
}

enum my_dump_status my_dump_next(struct my_dump *dump, struct slice *event, struct error *err)
{
    enum my_dump_status status = dump->unread.rest.length ? MY_DUMP_EVENT : refill(dump, err);

    if (status == MY_DUMP_EVENT) {
        *event = decode_sized(&dump->unread);
    }
    return status;
}

int my_dump_descriptor(const struct my_dump *dump)
{
    return dump->ready_fd;
}

void my_dump_await(const struct my_dump *dump, int interrupt_fd, int timeout_ms)
{
    struct pollfd waits[] = {{.fd = dump->ready_fd, .events = POLLIN},
                             {.fd = interrupt_fd, .events = POLLIN}};

    poll(waits, COUNT_OF(waits), timeout_ms);
}
