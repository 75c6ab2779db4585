/*
 * options.c - ThreadSanitizer's settings. They are built in, so they hold however a program is run.
 *
 * The runtime asks for them before it has started, so these functions are not instrumented.
 */

/* NOLINTBEGIN(bugprone-reserved-identifier): the runtime chose the names. */
const char *__tsan_default_options(void);
const char *__tsan_default_suppressions(void);

__attribute__((no_sanitize("thread"))) const char *__tsan_default_options(void)
{
    return "halt_on_error=1:second_deadlock_stack=1";
}

/* Each hides only the calls to libc that the library itself makes, and none of Weir's callbacks. */
__attribute__((no_sanitize("thread"))) const char *__tsan_default_suppressions(void)
{
    return
        /* Its memtables, caches and write queue are ordered by atomics, which go unseen. */
        "called_from_lib:librocksdb.so\n"
        /* RocksDB's strings and waits are calls from here. */
        "called_from_lib:libstdc++.so\n"
        /* Its queues are ordered by C11's mutexes, which go unseen. */
        "called_from_lib:librdkafka.so\n"
        /* It drops the references that its containers hold by atomics, which go unseen. */
        "called_from_lib:libjansson.so\n"
        /* Only RocksDB and librdkafka call it, to fill buffers that they then hand over. */
        "called_from_lib:liblz4.so\n";
}
/* NOLINTEND(bugprone-reserved-identifier) */
