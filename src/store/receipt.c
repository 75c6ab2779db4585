#include "store/receipt.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/text.h"

enum {
    FACT_COUNT = 4,
    FACT_BYTES = FACT_COUNT * sizeof(uint64_t),
    NAME_SIZE = 64,
    CHUNK_BYTES = 16 * 1024
};

static const char current_file[] = "store/CURRENT";

void receipt_open(struct receipt *receipt, int directory)
{
    uint64_t words[FACT_COUNT + 1];

    *receipt = (struct receipt){
        directory, openat(directory, "synced", O_RDWR | O_CREAT | O_CLOEXEC, 0600), {0}};
    if (pread(receipt->file, words, sizeof words, 0) == sizeof words &&
        XXH3_64bits(words, FACT_BYTES) == le64toh(words[FACT_COUNT])) {
        receipt->facts = (struct receipt_facts){le64toh(words[0]), le64toh(words[1]),
                                                le64toh(words[2]), le64toh(words[3])};
    }
}

void receipt_close(struct receipt *receipt)
{
    close(receipt->file);
}

/* Gives a descriptor, or -1. */
static int open_manifest(int directory, uint64_t *number)
{
    static const char prefix[] = "MANIFEST-";
    int current = openat(directory, current_file, O_RDONLY | O_CLOEXEC);
    char name[NAME_SIZE];
    ssize_t length = read(current, name, sizeof name);
    int64_t parsed;

    close(current);
    if (length < (ssize_t)sizeof prefix ||
        !text_to_integer(
            text_trim(slice_from((struct slice){name, (size_t)length}, strlen(prefix))), &parsed)) {
        return -1;
    }
    *number = (uint64_t)parsed;
    snprintf(name, sizeof name, "store/%s%06" PRId64, prefix, parsed);
    return openat(directory, name, O_RDONLY | O_CLOEXEC);
}

/* Of its first bytes, or as many as it has. False if it cannot be read. */
static bool hash_file(int file, uint64_t bytes, uint64_t *hash)
{
    XXH3_state_t *state = XXH3_createState();
    char chunk[CHUNK_BYTES];
    ssize_t length;

    XXH3_64bits_reset(state);
    while ((length = read(file, chunk, bytes < sizeof chunk ? bytes : sizeof chunk)) > 0) {
        XXH3_64bits_update(state, chunk, (size_t)length);
        bytes -= (uint64_t)length;
    }
    *hash = XXH3_64bits_digest(state);
    XXH3_freeState(state);
    return length == 0;
}

/* What cannot be read at all is left for RocksDB to report. */
const char *receipt_find_damage(const struct receipt *receipt)
{
    const struct receipt_facts *facts = &receipt->facts;
    uint64_t number;
    uint64_t hash;

    /* RocksDB would start a new store, and delete the files of the old. */
    if (facts->sequence && faccessat(receipt->directory, current_file, F_OK, 0) != 0 &&
        errno == ENOENT) {
        return "Its file store/CURRENT is missing";
    }
    int manifest = open_manifest(receipt->directory, &number);

    if (manifest < 0) {
        return NULL;
    }
    bool has_changed = number == facts->manifest_number &&
                       hash_file(manifest, facts->manifest_bytes, &hash) &&
                       hash != facts->manifest_hash;

    close(manifest);
    return has_changed ? "Its manifest is not as it was synced" : NULL;
}

/* RocksDB may be between a write and its sync, so it syncs for itself. */
static bool sync_manifest(int directory, int manifest)
{
    int store = openat(directory, "store", O_RDONLY | O_CLOEXEC);
    bool is_synced = fdatasync(manifest) == 0 && fsync(store) == 0;

    close(store);
    return is_synced;
}

static void note_manifest(struct receipt *receipt)
{
    struct receipt_facts facts = receipt->facts;
    int manifest = open_manifest(receipt->directory, &facts.manifest_number);
    struct stat status;

    if (manifest < 0) {
        return;
    }
    facts.manifest_bytes = fstat(manifest, &status) == 0 ? (uint64_t)status.st_size : 0;
    if (memcmp(&facts, &receipt->facts, sizeof facts) != 0 &&
        hash_file(manifest, facts.manifest_bytes, &facts.manifest_hash) &&
        sync_manifest(receipt->directory, manifest)) {
        receipt->facts = facts;
    }
    close(manifest);
}

void receipt_renew(struct receipt *receipt, uint64_t sequence)
{
    const struct receipt_facts *facts = &receipt->facts;

    receipt->facts.sequence = sequence;
    note_manifest(receipt);
    uint64_t words[FACT_COUNT + 1] = {htole64(sequence), htole64(facts->manifest_number),
                                      htole64(facts->manifest_bytes),
                                      htole64(facts->manifest_hash)};

    words[FACT_COUNT] = htole64(XXH3_64bits(words, FACT_BYTES));
    ssize_t ignored = pwrite(receipt->file, words, sizeof words, 0);

    (void)ignored;
}
