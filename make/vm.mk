.PHONY: test-vm

test-vm: bin/raftup bin/vm/root.img
	@scripts/need run test vm
	go test -c -o bin/tunnel.test ./internal/network/tunnel
	$(GO_TEST) -count 1 -timeout 3h -v ./test/vm $(TESTFLAGS)

bin/vm/root.img: scripts/vm-image
	@scripts/need vm
	$(SUDO) scripts/vm-image bin/vm
