.PHONY: soak fuzz

# Narrow or repeat it with TESTFLAGS='-seed 7 -run Faults/kill-etcd'. docs/faults.md has the flags.
soak: bin/raftup
	@scripts/need run test
	$(GO_TEST) -count 1 -timeout 4h -v ./test/soak $(TESTFLAGS)

FUZZTIME ?= 30s
FUZZ ?= .

fuzz:
	scripts/fuzz $(FUZZTIME) '$(FUZZ)'
