# make         build build/weir
# make install  into PREFIX, under DESTDIR; `make deb` leaves build/weir_*.deb
# make demo    cache a query on a throwaway PostgreSQL (KEEP=1 leaves it running)
# make test    unit and end-to-end tests, plain and under ASan and UBSan
# make test-threads  the concurrent tests under ThreadSanitizer, on a SANITIZE=thread build
# make test-peers  comparisons with the real Connect worker, Debezium and Kafka Streams; real MySQL
# make test-install  the package and the image's steps, in fresh Debian roots; as root
# make soak    the slow tests, the randomised ones for much longer, views on Kafka, and test-threads
# make fuzz    libFuzzer on each parser, for FUZZ_SECONDS (600) each
# make bench   speed and memory, as ratios to PostgreSQL, the Java worker, Debezium and Kafka Streams
# make endurance  mixed load on 1,000 connections, for MINUTES=30
# make docs    docs/reference, again from the option and function tables
# make lint    linters and type checker; `make format` fixes the layout
#
# Each target first installs the Debian packages that it needs.

BUILD_PACKAGES := gcc g++ libc6-dev librocksdb-dev libmicrohttpd-dev libjansson-dev libpq-dev \
	libcurl4-openssl-dev libgmp-dev libicu-dev libxxhash-dev libjemalloc-dev libpcre2-dev \
	librdkafka-dev libssl-dev libmariadb-dev libsqlite3-dev libhiredis-dev unixodbc-dev zlib1g-dev \
	libzstd-dev libedit-dev libgnutls28-dev
DEMO_PACKAGES := postgresql tzdata python3 python3-psycopg curl
TEST_PACKAGES := $(DEMO_PACKAGES) libcmocka-dev python3-pytest python3-pytest-xdist pgbouncer openssl \
	docker-compose python3-yaml python3-venv kcat mariadb-server-core \
	mariadb-client-core python3-pymysql redis-server python3-redis odbc-postgresql libsqliteodbc \
	locales prometheus \
	chromium chromium-driver python3-selenium
PEER_PACKAGES := $(TEST_PACKAGES) postgresql-postgis
BENCH_PACKAGES := $(DEMO_PACKAGES) wrk kcat python3-pymysql redis-server
LINT_PACKAGES := clang-format clang-tidy shellcheck mypy python3-venv python3-psycopg libcmocka-dev

PYTHON := /usr/bin/python3
RUFF_VERSION := 0.6.9
CONNECT_CLIENT := kafka-connect-py==1.0.0
NEW_LIBRDKAFKA := confluent-kafka==2.8.0
KSQL_CLIENT := ksql-python-ng==0.29.0.1
TPCH_PACKAGES := duckdb==1.5.5 duckdb-extension-tpch==1.5.5
ORM_PACKAGES := django==5.2.20 sqlalchemy==2.1.10 psycopg==3.2.9
AVRO_CLIENTS := $(NEW_LIBRDKAFKA) fastavro==1.9.7 cachetools==5.5.0 httpx==0.27.2
SCHEMATHESIS := schemathesis==4.32.5
MYSQL_PACKAGE := mysql-server=9.6
ifeq ($(MAKELEVEL),0)
MAKEFLAGS += --jobs=$(shell nproc) --no-print-directory
endif

CC := gcc
CPPFLAGS := -D_GNU_SOURCE -Isrc -Iconnectors -isystem /usr/include/postgresql
CFLAGS := -std=c17 -g -pthread -Wall -Wextra -Werror -Wshadow -Wstrict-prototypes \
	-Wmissing-prototypes -Wvla
ROCKSDB := -lrocksdb
LDLIBS = $(ALLOCATOR) $(ROCKSDB) -lmicrohttpd -ljansson -lpq -lcurl -lgmp -licuuc -licui18n -lxxhash \
	-lpcre2-8 -lrdkafka -lmariadb -lsqlite3 -lhiredis -lodbc -lodbcinst -lz -lzstd -lcrypto -ldl -lm \
	-ledit -lgnutls

ifeq ($(SANITIZE),thread)
OUT := build/threads
CFLAGS += -Og -g1 -fsanitize=thread -fno-omit-frame-pointer
CPPFLAGS += -Itests/threads/include
RUNTIME_SOURCES := $(wildcard tests/threads/*.c)
else ifdef SANITIZE
OUT := build/sanitize
CFLAGS += -Og -g1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
else
OUT := build
OPTIMIZE := -O2
CFLAGS += $(OPTIMIZE)
# glibc's allocator keeps freed memory in per-thread heaps, which defeats memory.limit.
ALLOCATOR := -ljemalloc
# In the shared library, calls and thread-local counters take a tenth of RocksDB's time.
build/weir: ROCKSDB := -l:librocksdb.a -lstdc++ -lgflags -lsnappy -lz -lbz2 -llz4 -lzstd
endif

find = $(sort $(shell find $(wildcard $(1)) -name '$(2)'))
C_FILES := $(call find,src connectors examples tests bench,*.[ch])
SHELL_FILES := .ci/run tools/install-packages tools/embed-files tests/peers/run \
	packaging/build-deb $(wildcard packaging/debian/post*)
LIBRARY_SOURCES := $(filter-out src/cli/main.c,$(call find,src connectors,*.c))
UNIT_SOURCES := $(wildcard tests/unit/test_*.c)
SUPPORT_SOURCES := $(wildcard tests/unit/support/*.c)
UNIT_TESTS := $(UNIT_SOURCES:tests/unit/%.c=$(OUT)/tests/%)
objects = $(patsubst %.c,$(OUT)/objects/%.o,$(1))

.PHONY: all demo test unit test-threads test-peers peers soak bench endurance lint docs format clean
.SECONDARY:

all: $(OUT)/weir

include src/api/console/console.mk

# The package lists are in this file, so a change to it checks them again.
packages_build := $(BUILD_PACKAGES)
packages_demo := $(DEMO_PACKAGES)
packages_test := $(TEST_PACKAGES)
packages_peers := $(PEER_PACKAGES)
packages_bench := $(BENCH_PACKAGES)
packages_lint := $(LINT_PACKAGES)
build/packages/%: Makefile
	@mkdir -p $(@D)
	@flock $(@D) tools/install-packages $(packages_$*)
	@touch $@

$(OUT)/objects/%.o: %.c | build/packages/build
	@mkdir -p $(@D)
	@echo "CC $<"
	@$(CC) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(call objects,$(UNIT_SOURCES) $(SUPPORT_SOURCES)): | build/packages/test

$(OUT)/libweir.a: $(call objects,$(LIBRARY_SOURCES))
	@rm -f $@
	@ar rcsT $@ $^

$(OUT)/libsupport.a: $(call objects,$(SUPPORT_SOURCES))
	@rm -f $@
	@ar rcsT $@ $^

$(OUT)/weir: $(call objects,src/cli/main.c $(RUNTIME_SOURCES)) $(OUT)/libweir.a
	@echo "LINK $@"
	@$(CC) $(CFLAGS) $^ $(LDLIBS) -o $@

$(OUT)/tests/%: $(OUT)/objects/tests/unit/%.o $(call objects,$(RUNTIME_SOURCES)) \
		$(OUT)/libsupport.a $(OUT)/libweir.a
	@mkdir -p $(@D)
	@$(CC) $(CFLAGS) $^ -lcmocka $(LDLIBS) -o $@

unit: $(UNIT_TESTS)
	@set -e; for test in $^; do echo "$$test"; $$test; done

peers:
	@tests/peers/run classpath >/dev/null

build/connect-client/bin/kc: | build/packages/test
	$(PYTHON) -m venv build/connect-client
	build/connect-client/bin/pip install -q $(CONNECT_CLIENT)

# Debian 12's cannot do SCRAM with the tests' broker. This package, from its makers, holds a later one.
build/librdkafka/librdkafka.so.1: build/connect-client/bin/kc
	build/connect-client/bin/pip install -q --upgrade --no-deps --only-binary :all: \
		--target $(@D) $(NEW_LIBRDKAFKA)
	cp $(@D)/confluent_kafka.libs/librdkafka*.so.1 $@

# They also need attrs, which pytest has loaded from Debian by then.
build/avro-clients/fastavro: build/connect-client/bin/kc
	build/connect-client/bin/pip install -q --upgrade --target $(@D) $(AVRO_CLIENTS)

build/ksql-client/ksql: build/connect-client/bin/kc
	build/connect-client/bin/pip install -q --upgrade --no-deps --target $(@D) $(KSQL_CLIENT)

build/tpch/duckdb: build/connect-client/bin/kc
	build/connect-client/bin/pip install -q --upgrade --target $(@D) $(TPCH_PACKAGES)

build/orms/django: build/connect-client/bin/kc
	build/connect-client/bin/pip install -q --upgrade --target $(@D) $(ORM_PACKAGES)

build/schemathesis/bin/schemathesis: | build/packages/test
	$(PYTHON) -m venv build/schemathesis
	build/schemathesis/bin/pip install -q $(SCHEMATHESIS)

soak: build/schemathesis/bin/schemathesis build/orms/django build/librdkafka/librdkafka.so.1
soak bench: build/tpch/duckdb
test soak test-threads test-peers: build/avro-clients/fastavro build/ksql-client/ksql
soak: build/peers/records_driver

test: all build/packages/test peers build/connect-client/bin/kc
	$(MAKE) unit
	$(MAKE) SANITIZE=1 all unit build/sanitize/peers/records_driver
	WEIR_BINARY=build/sanitize/weir $(PYTHON) -m pytest -q -n 3 -m 'not thorough'

THREADED_UNITS := host log_changelog log_contract log_embedded log_journal
test-threads: build/packages/test peers
	$(MAKE) SANITIZE=thread UNIT_TESTS='$(THREADED_UNITS:%=build/threads/tests/test_%)' all unit
	WEIR_BINARY=build/threads/weir $(PYTHON) -m pytest -q -n 2 -m concurrent

$(OUT)/peers/records_driver: $(call objects,tests/peers/records/driver.c) $(OUT)/libweir.a
	@mkdir -p $(@D)
	@$(CC) $(CFLAGS) $^ $(LDLIBS) -o $@

# Debian has no MySQL.
build/mysql/bin/mysqld:
	@command -v micromamba >/dev/null || \
		{ echo "MySQL comes from conda-forge: install micromamba, and put it on PATH" >&2; exit 1; }
	micromamba create -q -y -p $(CURDIR)/build/mysql -c conda-forge $(MYSQL_PACKAGE)

test-peers: all build/packages/peers peers build/peers/records_driver build/mysql/bin/mysqld
	$(MAKE) SANITIZE=1 build/sanitize/peers/records_driver
	$(PYTHON) -m pytest -q tests/peers

# Tests of topics and connectors say for themselves which log they run on.
CHOOSE_THEIR_LOG := faults cluster ksql_recovery mysql_topics mysql_recovery avro jdbc_source connect debezium file_connectors http_sink jdbc_sink kafka redis_sink task topics
soak: all build/packages/test peers build/tests/test_operators
	SOAK=1 build/tests/test_operators
	SOAK=1 $(PYTHON) -m pytest -q -n 2 -m randomised
	$(MAKE) SANITIZE=1 all build/sanitize/peers/records_driver
	WEIR_BINARY=build/sanitize/weir $(PYTHON) -m pytest -q -n 3 -m 'thorough and not randomised'
	TEST_LOG=kafka $(PYTHON) -m pytest -q -n 2 $(CHOOSE_THEIR_LOG:%=--ignore-glob='*/test_%*.py')
	$(MAKE) test-threads

demo: all build/packages/demo
	@PYTHONPATH=tools $(PYTHON) demo/demo.py $(if $(KEEP),--keep)

build/bench/%: bench/%.c $(wildcard bench/*.h) | build/packages/build
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) $< -lpq -o $@

build/bench/java/Job.class: $(wildcard bench/java/*.java) | peers
	javac -d $(@D) -cp "$$(tests/peers/run streams)" $^

bench: all build/packages/bench peers build/mysql/bin/mysqld build/bench/java/Job.class \
		$(patsubst %.c,build/%,$(wildcard bench/*.c))
	PYTHONPATH=tools $(PYTHON) bench/main.py $(BENCH_FLAGS)

endurance: all build/packages/bench
	PYTHONPATH=tools $(PYTHON) bench/endurance.py $(if $(MINUTES),--minutes $(MINUTES))

build/venv/bin/ruff: | build/packages/lint
	$(PYTHON) -m venv build/venv
	build/venv/bin/pip install -q ruff==$(RUFF_VERSION)

# At its default of 225,000 nodes for each function, the analyzer alone would outlast all the tests.
ANALYZER_FLAGS := -Xclang -analyzer-config -Xclang max-nodes=40000
lint: build/venv/bin/ruff build/packages/build build/packages/lint
	@clang-format --dry-run --Werror $(C_FILES)
	@printf '%s\n' $(filter %.c,$(C_FILES)) | xargs -P $(shell nproc) -I{} \
		clang-tidy --quiet {} -- $(CPPFLAGS) -std=c17 -fno-caret-diagnostics $(ANALYZER_FLAGS)
	shellcheck $(SHELL_FILES)
	build/venv/bin/ruff check .
	build/venv/bin/ruff format --check .
	$(PYTHON) -m mypy tools demo bench

docs: all
	@set -e; for page in docs/reference/*.md; do $(OUT)/weir reference $$(basename $$page .md) >$$page; done

format: build/venv/bin/ruff
	@clang-format -i $(C_FILES)
	build/venv/bin/ruff format .

clean:
	rm -rf build

include packaging/package.mk
# The image is built without the tests.
-include tests/fuzz/fuzz.mk

-include $(call find,$(OUT)/objects Makefile,*.d)
