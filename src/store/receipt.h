/*
 * receipt.h - the file "synced", which says how much of the store is known to be on disk.
 *
 * RocksDB takes a damaged end of its log or its manifest for one that a crash cut short, and only
 * this tells them apart. It is written after a sync and is never synced itself, so it may be
 * behind but is never ahead.
 *
 * Threads: one at a time.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The file holds these, little-endian, and then their XXH3. One that is torn counts as zeros. */
struct receipt_facts {
    uint64_t sequence; /* RocksDB's. */
    uint64_t manifest_number;
    uint64_t manifest_bytes;
    uint64_t manifest_hash; /* Of those bytes. */
};

struct receipt {
    int directory;
    int file;
    struct receipt_facts facts;
};

/* It borrows the data directory's descriptor. */
void receipt_open(struct receipt *receipt, int directory);
void receipt_close(struct receipt *receipt);
/* Before the store opens: NULL, or what is wrong with its files. */
const char *receipt_find_damage(const struct receipt *receipt);
/* A sync has covered the sequence number. */
void receipt_renew(struct receipt *receipt, uint64_t sequence);
