.PHONY: conformance-storage

# Upstream's External Storage suite. Narrow it with TESTFLAGS='-run /sized -focus subPath'.
conformance-storage: bin/raftup bin/e2e.test bin/ginkgo bin/agnhost
	@scripts/need run test
	$(GO_TEST) -count 1 -timeout 2h -v ./test/conformance $(TESTFLAGS)

bin/e2e.test: go.mod
	go test -c -ldflags '-s -w' -o $@ k8s.io/kubernetes/test/e2e

bin/ginkgo bin/agnhost &: go.mod
	go build -ldflags '-s -w' -o bin/ github.com/onsi/ginkgo/v2/ginkgo k8s.io/kubernetes/test/images/agnhost
