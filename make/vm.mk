.PHONY: test-vm test-arm64

test-vm: dist earlier-dist bin/vm/root.img
	@scripts/need run test vm
	go test -c -o bin/tunnel.test ./internal/network/tunnel
	$(GO_TEST) -count 1 -timeout 3h -v ./test/vm -skip Arm64 $(TESTFLAGS)

test-arm64: bin/raftup bin/arm64/vm/root.img
	@scripts/need run test vm vm-arm64
	$(MAKE) dist ARCH=arm64
	$(GO_TEST) -count 1 -timeout 3h -v ./test/vm -run Arm64 $(TESTFLAGS)

bin/vm/root.img: scripts/vm-image
	@scripts/need vm
	$(SUDO) scripts/vm-image bin/vm

bin/arm64/vm/root.img: scripts/vm-image
	@scripts/need vm vm-arm64
	mkdir -p $(@D)
	$(SUDO) scripts/with-arm64 scripts/vm-image $(@D) arm64
