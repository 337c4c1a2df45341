.PHONY: bench

bench: bin/raftup bin/helm
	@scripts/need run test
	$(GO_TEST) -count 1 -timeout 60m -run '^$$' -bench . -benchtime 1x ./test/bench $(TESTFLAGS)
