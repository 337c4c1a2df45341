.PHONY: bench

bench: bin/raftup bin/helm bin/kubeadm/bin/kubeadm earlier
	@scripts/need run test
	$(GO_TEST) -count 1 -timeout 90m -run '^$$' -bench Targets -benchtime 1x ./test/bench $(TESTFLAGS)

# The peer that raftup is compared with.
KUBEADM_PACKAGES := kubernetes-server=1.34.3 kubernetes-node=1.34.3 etcd=3.4.16

bin/kubeadm/bin/kubeadm:
	$(call conda_install,bin/kubeadm,$(KUBEADM_PACKAGES))
