# The targets that install and package Weir. The Makefile includes this.

PREFIX := /usr/local
packages_deb := debhelper
packages_install := $(DEMO_PACKAGES) python3-pytest python3-yaml debootstrap git iproute2 lintian

.PHONY: install deb test-install

build/packages/deb build/packages/install: packaging/package.mk

install: build/weir
	install -D -t '$(DESTDIR)$(PREFIX)/bin' build/weir
	install -D -m 644 -t '$(DESTDIR)$(PREFIX)/include' connectors/weir_*.h
	install -D -m 644 -t '$(DESTDIR)$(PREFIX)/share/man/man1' packaging/weir.1
	find README.md docs config -type f \
		-exec install -D -m 644 {} '$(DESTDIR)$(PREFIX)/share/doc/weir/{}' ';'

deb: build/weir build/packages/deb
	rm -rf build/deb build/weir_*
	$(MAKE) --silent install DESTDIR=build/deb/root PREFIX=/usr
	packaging/build-deb build/deb

test-install: build/packages/install
	$(PYTHON) -m pytest -q tests/install
