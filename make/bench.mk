.PHONY: bench

bench: bin/raftup bin/helm bin/kubeadm/bin/kubeadm
	@scripts/need run test
	$(GO_TEST) -count 1 -timeout 90m -run '^$$' -bench . -benchtime 1x ./test/bench $(TESTFLAGS)

# The peer that raftup is compared with.
KUBEADM_PACKAGES := kubernetes-server=1.34.3 kubernetes-node=1.34.3 etcd=3.4.16

bin/kubeadm/bin/kubeadm:
	@command -v micromamba >/dev/null || { \
		echo 'make bench compares raftup with kubeadm from conda-forge, which it installs with micromamba.' >&2; \
		echo 'Put micromamba on your PATH (https://mamba.readthedocs.io), or make the folder with conda:' >&2; \
		echo '  conda create --prefix bin/kubeadm --channel conda-forge $(KUBEADM_PACKAGES)' >&2; exit 1; }
	rm -rf bin/kubeadm
	micromamba create --yes --quiet --prefix '$(CURDIR)/bin/kubeadm' -c conda-forge $(KUBEADM_PACKAGES)
