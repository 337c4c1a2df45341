.PHONY: test-browser

run_browser = $(GO_TEST) -count 1 -timeout 10m -v ./test/browser

test: test-browser

test-browser: bin/raftup
	@scripts/need test
	$(run_browser) $(TESTFLAGS)
