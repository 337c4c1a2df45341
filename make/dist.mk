.PHONY: dist install uninstall test-dist state-fixture

PREFIX ?= /usr/local
export PREFIX DESTDIR

COMPLETIONS := bin/share/raftup.bash bin/share/raftup.zsh bin/share/raftup.fish
SHARED := $(COMPLETIONS) bin/share/raftup.1 bin/share/NOTICES bin/share/bom.json

all: $(SHARED)

# The scripts ask raftup for its commands at each Tab, so they change with cobra only.
$(COMPLETIONS): go.mod | bin/raftup
	@mkdir -p $(@D)
	bin/raftup completion $(subst .,,$(suffix $@)) > $@

bin/share/raftup.1: packaging/manpage/main.go packaging/manpage/frame.md docs/commands.md
	@mkdir -p $(@D)
	go run ./packaging/manpage docs/commands.md > $@

bin/share/version/%:
	@rm -rf $(@D) && mkdir -p $(@D) && touch $@

# Listing the packages takes seconds, so only a release does it regardless.
define notices_rule
$(1)/share/NOTICES $(1)/share/bom.json &: go.mod bin/share/version/$$(VERSION) $$(wildcard packaging/notices/*.go) $$(if $$(filter dist test-dist,$$(MAKECMDGOALS)),FORCE) | $(1)/raftup
	@mkdir -p $(1)/share
	go run ./packaging/notices -cc $(call compiler,$(2)) -version $$(VERSION) -out $(1)/share $(1)/raftup $$(HELPERS:%=$(1)/helpers/%)
endef
$(eval $(call notices_rule,bin,$(HOST_ARCH)))
$(if $(filter-out bin,$(BUILT)),$(eval $(call notices_rule,$(BUILT),$(ARCH))))

# Root has its own Go caches, and would leave files that the checkout's owner cannot replace.
BORROWED_ROOT := $(shell [ "$$(id -u)" = 0 ] && { [ -n "$$SUDO_USER" ] || [ ! -O Makefile ]; } && echo yes)

install: $(if $(BORROWED_ROOT),,all)
	packaging/files install "$$DESTDIR$$PREFIX"

uninstall:
	packaging/files uninstall "$$DESTDIR$$PREFIX"

dist: all $(BUILT)/raftup $(BUILT)/share/NOTICES bin/nfpm
	BUILT=$(BUILT) packaging/dist $(VERSION) $(ARCH) $(BUILT)/dist

bin/nfpm: tools/nfpm/go.mod tools/nfpm/go.sum
	go -C tools/nfpm build -o $(CURDIR)/$@ github.com/goreleaser/nfpm/v2/cmd/nfpm

# The clone is built here, as the caller: the tests run as root, and have no network.
test-dist: dist
	@scripts/need run test dist
	clone=$$(mktemp -d /var/tmp/raftup-clone-XXXXXX) && trap 'rm -rf "$$clone"' EXIT && \
	git clone --quiet --depth 1 "file://$$PWD" "$$clone" && $(MAKE) -C "$$clone" && \
	$(GO_TEST) -count 1 -timeout 30m -v ./test/dist -clone "$$clone" $(TESTFLAGS)

# Adds test/e2e/testdata/state/$(VERSION).tar.zst.
state-fixture: bin/raftup
	@scripts/need run test
	$(GO_TEST) -count 1 -timeout 15m -v ./test/e2e -run TestStateOfEarlierReleasesAsRoot -add-state-fixture
