.PHONY: test-tools

test-tools: bin/raftup bin/tools/bin/tilt
	@scripts/need run test tools
	scripts/usersuite-from-git bin/usersuite-from-git.test
	$(GO_TEST) -count 1 -timeout 30m -v ./test/tools -rootless $(TESTFLAGS)

bin/tools/bin/tilt:
	$(call conda_install,bin/tools,tilt=0.36.3 ko=0.18.1 prometheus=2.34.0)

bin/usersuite.test: FORCE
	go -C test/usersuite test -c -o $(CURDIR)/$@
