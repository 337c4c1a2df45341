.PHONY: test-vm

test-vm: bin/raftup bin/vm/root.img
	$(GO_TEST) -count 1 -timeout 90m -v ./test/vm $(TESTFLAGS)

bin/vm/root.img: scripts/vm-image
	@scripts/need vm
	$(SUDO) scripts/vm-image bin/vm
