# Building the console's files into the program, and checking them. The Makefile includes this.

CONSOLE := src/api/console
WEB_FILES := $(sort $(wildcard $(CONSOLE)/web/*))
LIBRARY_SOURCES += build/generated/console_files.c

# The directory changes when a file is removed.
build/generated/console_files.c: $(WEB_FILES) $(CONSOLE)/web tools/embed-files
	@mkdir -p $(@D)
	@tools/embed-files $(WEB_FILES) >$@.part
	@mv $@.part $@

NODE_PACKAGES := eslint@9.39.1 @eslint/js@9.39.1 globals@16.5.0 typescript@5.9.3 prettier@3.6.2
NODE_TOOLS := build/node/node_modules/.bin
PRETTIER := $(NODE_TOOLS)/prettier --log-level warn --print-width 100 \
	eslint.config.cjs '$(CONSOLE)/**/*.{js,ts,css,html,json}'

# Node's own package holds npm, and conflicts with Debian's.
packages_node := $(if $(shell command -v npm),,nodejs npm)

$(NODE_TOOLS)/eslint: $(CONSOLE)/console.mk | build/packages/node
	npm install --prefix build/node --no-save --no-audit --no-fund --ignore-scripts $(NODE_PACKAGES)
	@touch $@

.PHONY: lint-web format-web
lint: lint-web
format: format-web

lint-web: $(NODE_TOOLS)/eslint
	NODE_PATH=build/node/node_modules $(NODE_TOOLS)/eslint --max-warnings 0 .
	$(NODE_TOOLS)/tsc --checkJs --project $(CONSOLE)
	$(PRETTIER) --check

format-web: $(NODE_TOOLS)/eslint
	$(PRETTIER) --write
