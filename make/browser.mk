.PHONY: test-browser screenshot

run_browser = $(GO_TEST) -count 1 -timeout 10m -v ./test/browser

test: test-browser

test-browser: bin/raftup
	@scripts/need test
	$(run_browser) -skip '^TestScreenshot$$' $(TESTFLAGS)

screenshot: bin/raftup
	@scripts/need run test
	rm -f bin/screenshot.db
	$(run_e2e) -run '^TestWhyNamesEachCauseAsRoot$$' -keep-history '$(CURDIR)/bin/screenshot.db'
	$(run_browser) -run '^TestScreenshot$$' -history '$(CURDIR)/bin/screenshot.db' -screenshot '$(CURDIR)/docs/images/dashboard.png'
