# `make fuzz` runs libFuzzer on each target here, and `make fuzz-sql` on one. The Makefile includes this.
# What it has learnt stays in build/fuzz/corpus, and an input that fails is left in build/fuzz/findings.

FUZZ_SECONDS := 600
FUZZ_CC := clang
FUZZ_CFLAGS := -std=c17 -g -O1 -pthread -fno-omit-frame-pointer -fno-sanitize-recover=all \
	-fsanitize=address,undefined,fuzzer-no-link -DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
FUZZ_TARGETS := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
# The parsers are instrumented. Whatever else they call comes from the usual library.
FUZZ_SOURCES := $(call find,src/base src/data src/format src/sql connectors/mysql/binlog \
	connectors/mysql/ddl,*.c) connectors/mysql/values.c connectors/mysql/charsets.c \
	connectors/mysql/calendar.c connectors/postgres/pgoutput.c connectors/postgres/copy_text.c \
	src/cli/settings.c src/cli/stream_settings.c src/api/access/settings.c \
	src/api/access/credentials.c src/api/access/secret_hash.c src/expr/functions/regex_syntax.c \
	src/expr/functions/json_path_syntax.c $(wildcard src/expr/ksql/time_*.c)
packages_fuzz := clang libclang-rt-dev llvm python3

.PHONY: fuzz

build/packages/fuzz: tests/fuzz/fuzz.mk

build/fuzz/objects/%.o: %.c | build/packages/build build/packages/fuzz
	@mkdir -p $(@D)
	@echo "CC $<"
	@$(FUZZ_CC) $(CPPFLAGS) $(FUZZ_CFLAGS) -MMD -MP -c $< -o $@

build/fuzz/libparsers.a: $(FUZZ_SOURCES:%.c=build/fuzz/objects/%.o)
	@rm -f $@
	@ar rcsT $@ $^

build/fuzz/bin/%: ALLOCATOR :=
build/fuzz/bin/%: build/fuzz/objects/tests/fuzz/fuzz_%.o build/fuzz/libparsers.a build/libweir.a
	@mkdir -p $(@D)
	@$(FUZZ_CC) $(FUZZ_CFLAGS) -fsanitize=fuzzer $< -Wl,--whole-archive build/fuzz/libparsers.a \
		-Wl,--no-whole-archive build/libweir.a $(LDLIBS) -o $@

fuzz-%: build/fuzz/bin/%
	@mkdir -p build/fuzz/findings
	@$(PYTHON) tests/fuzz/seeds.py $* build/fuzz/corpus/$*
	$< build/fuzz/corpus/$* -max_total_time=$(FUZZ_SECONDS) -max_len=4096 -timeout=10 -verbosity=0 \
		-print_final_stats=1 -close_fd_mask=2 -artifact_prefix=build/fuzz/findings/$*-

fuzz: $(FUZZ_TARGETS:%=fuzz-%)

-include $(call find,build/fuzz/objects Makefile,*.d)
