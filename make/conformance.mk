.PHONY: conformance conformance-sample conformance-storage conformance-policy conformance-versions

SUITE := bin/raftup bin/e2e.test bin/ginkgo bin/agnhost
# Without a package argument, go test prints as the specs end. The folder is
# made here so that it is the caller's, who can then remove what root wrote.
run_suite = mkdir -p bin/conformance && cd test/conformance && $(GO_TEST) -count 1 -v

# Every conformance spec. TESTFLAGS may hold -rootless, -rack, -shard 2/4, -resume, -focus REGEXP and -procs N.
conformance: $(SUITE) bin/etcd bin/nonewprivs bin/sample-apiserver
	@scripts/need run test
	$(run_suite) -timeout 6h -run TestConformance $(TESTFLAGS)

test: conformance-sample

conformance-sample: $(SUITE)
	@scripts/need run test
	go test ./test/conformance/results
	$(run_suite) -timeout 20m -run TestSample -rootless

# Upstream's specs of NetworkPolicy.
conformance-policy: $(SUITE)
	@scripts/need run test
	$(run_suite) -timeout 1h -run TestNetworkPolicy -rootless $(TESTFLAGS)

# The sample on other versions of Kubernetes.
conformance-versions: $(SUITE) $(OTHER_KUBERNETES)
	@scripts/need run test
	$(run_suite) -timeout 20m -run TestSample -rootless -kubernetes 1.34
	$(run_suite) -timeout 20m -run TestSample -rootless -kubernetes 1.33

# Upstream's External Storage suite. Narrow it with TESTFLAGS='-run Storage/sized -focus subPath'.
conformance-storage: $(SUITE)
	@scripts/need run test
	$(run_suite) -timeout 2h -run TestStorage $(TESTFLAGS)

# Some specs read the suite's own version. Without -vet=off, go test would first vet all of Kubernetes.
bin/e2e.test: go.mod
	go test -c -vet=off -ldflags '-s -w $(strip $(STAMP))' -o $@ k8s.io/kubernetes/test/e2e

bin/ginkgo bin/agnhost &: go.mod
	go build -ldflags '-s -w' -o bin/ github.com/onsi/ginkgo/v2/ginkgo k8s.io/kubernetes/test/images/agnhost

bin/nonewprivs: go.mod
	go build -ldflags '-s -w' -o $@ k8s.io/kubernetes/test/images/nonewprivs

bin/etcd: go.mod
	go build -ldflags '-s -w' -o $@ go.etcd.io/etcd/server/v3

# The aggregator's spec is about an old server, so this is the release in upstream's image.
bin/sample-apiserver: tools/sample-apiserver/go.mod tools/sample-apiserver/go.sum
	go -C tools/sample-apiserver build -ldflags '-s -w' -o $(CURDIR)/$@ k8s.io/sample-apiserver
