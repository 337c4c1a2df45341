.PHONY: test-recordings test-compat compat-recordings earlier earlier-dist

EARLIER_COMMIT := 7dfede7
EARLIER_VERSION := 0.1.0
EARLIER := bin/compat/$(EARLIER_COMMIT)/bin/raftup
run_compat = $(GO_TEST) -count 1 -timeout 40m -v ./test/compat

test: test-recordings

test-recordings: bin/raftup
	@scripts/need run test
	$(run_compat) -skip '^Test(Live|Record$$)' $(TESTFLAGS)

test-compat: test-recordings $(EARLIER) bin/helm
	$(run_compat) -run '^TestLive' -earlier '$(CURDIR)/$(EARLIER)' $(TESTFLAGS)

compat-recordings: bin/raftup $(EARLIER)
	@scripts/need run test
	$(run_compat) -run '^TestRecord$$' -earlier '$(CURDIR)/$(EARLIER)'
	$(SUDO) chown -R --reference=test/compat test/compat/testdata

earlier: $(EARLIER)

earlier-dist: $(dir $(EARLIER))dist

$(dir $(EARLIER))dist: | $(EARLIER)
	$(MAKE) -C $(dir $(@D)) dist VERSION=$(EARLIER_VERSION)

# Its Makefile has the same Go flags, so Go's cache serves every package that has not changed.
$(EARLIER):
	@git cat-file -e '$(EARLIER_COMMIT)^{commit}' || { echo 'This needs the history: run `git fetch --unshallow`.' >&2; exit 1; }
	mkdir -p $(dir $(@D))
	git archive $(EARLIER_COMMIT) | tar -x -C $(dir $(@D))
	$(MAKE) -C $(dir $(@D)) bin/raftup VERSION=$(EARLIER_VERSION)
