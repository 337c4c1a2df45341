# Every target uses one set of Go flags, since any other recompiles all of Kubernetes.
export CGO_ENABLED := 0
TAGS := no_btrfs,no_devmapper,no_zfs,no_aufs,grpcnotrace
export GOFLAGS := -buildvcs=false -trimpath -gcflags=all=-dwarf=false -tags=$(TAGS)

# Debian leaves these out for ordinary users, and the tests keep their caller's PATH.
export PATH := $(PATH):/usr/sbin:/sbin

PACKAGES ?= ./...
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
# Tests compile as the caller and run as root. In their PID namespace, clusters
# cannot ask systemd for cgroup controllers, so the whole run does.
AS_ROOT := $(if $(SUDO),sudo --preserve-env=PATH) $(if $(wildcard /run/systemd/system),systemd-run --quiet --scope --property=Delegate=yes)
GO_TEST := go test $(if $(strip $(AS_ROOT)),-exec '$(strip $(AS_ROOT))')

module_version = $(shell awk '$$1 == "$(1)" { print $$2; exit }' go.mod)
VERSION ?= 0.2.0
KUBERNETES := $(call module_version,k8s.io/kubernetes)
CONTAINERD := $(call module_version,github.com/containerd/containerd/v2)
STAMP_CONTAINERD := -X github.com/containerd/containerd/v2/version.Version=$(CONTAINERD:v%=%)
STAMP := $(STAMP_CONTAINERD) -X raftup.dev/raftup/internal/upstream/leanstart.listed=true -X raftup.dev/raftup/internal/state/release.version=$(VERSION) \
	$(foreach package,k8s.io/component-base/version k8s.io/client-go/pkg/version, \
		-X $(package).gitVersion=$(KUBERNETES) -X $(package).gitMajor=1 \
		-X $(package).gitMinor=$(word 2,$(subst ., ,$(KUBERNETES))) -X $(package).gitCommit=)

CNI := github.com/containernetworking/plugins/plugins
HELPER_PACKAGES := ./cmd/raftup-init ./cmd/raftup-runc ./cmd/raftup-policy ./cmd/pause ./cmd/hello \
	$(CNI)/main/ptp $(CNI)/ipam/host-local $(CNI)/meta/portmap $(CNI)/meta/tuning
HELPERS := $(notdir $(HELPER_PACKAGES)) containerd-shim-runc-v2 runc
# make/cross.mk replaces these for another architecture.
OUT := bin
EMBEDDED := .
OVERLAY :=
HELPERS_DIR := internal/state/release/helpers
IMPORTS_FILE := internal/upstream/leanstart/imports/list.txt
PACKED := $(HELPERS:%=$(EMBEDDED)/$(HELPERS_DIR)/%.zst)
IMPORTS := $(EMBEDDED)/$(IMPORTS_FILE)

# Those beside the main one.
MODULES := api raftuptest test/usersuite

# conda_install puts the packages $(2) into the folder $(1).
define conda_install
@command -v micromamba >/dev/null || { \
	echo 'This needs programs from conda-forge, which it installs with micromamba.' >&2; \
	echo 'Put micromamba on your PATH (https://mamba.readthedocs.io), or make the folder with conda:' >&2; \
	echo '  conda create --prefix $(1) --channel conda-forge $(2)' >&2; exit 1; }
rm -rf $(1)
micromamba create --yes --quiet --prefix '$(CURDIR)/$(1)' -c conda-forge $(2)
endef

.PHONY: all helpers up test test-unit test-e2e test-e2e-root test-long lint vet generate docs released clean FORCE
.DELETE_ON_ERROR:

all: bin/raftup

$(OUT)/raftup: FORCE helpers
	@$(MAKE) --no-print-directory -s $(PACKED)
	go list -f '{{.ImportPath}} {{join .Deps " "}}' ./cmd/raftup ./internal/cli ./internal/upstream/heap ./internal/upstream/leanstart ./internal/linux/process ./internal/upstream/programs/*/ > $(IMPORTS)
	go build $(OVERLAY) -ldflags '-s -w $(strip $(STAMP))' -o $@ ./cmd/raftup

helpers: $(OUT)/helpers/runc $(OUT)/helpers/containerd-shim-runc-v2
	go build -ldflags '-s -w' -o $(OUT)/helpers/ $(HELPER_PACKAGES)

$(OUT)/helpers/containerd-shim-runc-v2: go.mod
	go build -tags $(TAGS),no_grpc -ldflags '-s -w $(STAMP_CONTAINERD)' -o $@ \
		github.com/containerd/containerd/v2/cmd/containerd-shim-runc-v2

$(OUT)/helpers/runc: go.mod
	@scripts/need build
	CGO_ENABLED=1 go build -tags seccomp,netgo,osusergo \
		-ldflags '-s -w -linkmode external -extldflags -static' -o $@ github.com/opencontainers/runc

$(EMBEDDED)/$(HELPERS_DIR)/%.zst: $(OUT)/helpers/%
	zstd -q -f -o $@ $< && touch $@

up: bin/raftup
	@scripts/need run
	@scripts/up
	bin/raftup kubectl apply -f examples/hello.yaml
	bin/raftup kubectl rollout status deployment/hello --timeout 2m
	bin/raftup kubectl exec deployment/hello -- /hello get http://hello

test: test-unit test-e2e test-e2e-root

test-unit:
	@scripts/need run test
	cd api && go test ./...
	$(GO_TEST) $$(go list ./... | grep -v /test/) ./test/layout

run_e2e = $(GO_TEST) -count 1 -timeout 60m -parallel 4 -v ./test/e2e

# Upstream's programs of other versions than the built-in one.
OTHER_KUBERNETES := bin/kubernetes/1.33 bin/kubernetes/1.34
PATCH_1.33 := 1.33.4
PATCH_1.34 := 1.34.3

bin/kubernetes/%:
	$(call conda_install,$@,kubernetes-server=$(PATCH_$*) kubernetes-node=$(PATCH_$*))

test-e2e: bin/raftup bin/helm bin/usersuite.test $(OTHER_KUBERNETES)
	@scripts/need run test
	$(run_e2e) -rootless -skip '^TestLong|AsRoot$$' $(TESTFLAGS)

test-e2e-root: bin/raftup bin/helm $(OTHER_KUBERNETES)
	@scripts/need run test
	$(run_e2e) -run 'AsRoot$$' $(TESTFLAGS)

test-long: bin/raftup bin/helm
	@scripts/need run test
	$(run_e2e) -run '^TestLong' $(TESTFLAGS)

vet:
	go vet ./...
	for module in $(MODULES); do go -C $$module vet ./... || exit; done

lint: bin/golangci-lint
	bin/golangci-lint run $(PACKAGES)
	$(if $(filter ./...,$(PACKAGES)),for module in $(MODULES); do (cd $$module && $(CURDIR)/bin/golangci-lint run ./...) || exit; done)

bin/golangci-lint:
	GOBIN='$(CURDIR)/bin' go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0

# Each tool has a module of its own, so that it cannot move raftup's versions.
bin/helm: tools/helm/go.mod tools/helm/go.sum
	go -C tools/helm build -o $(CURDIR)/$@ helm.sh/helm/v4/cmd/helm

bin/controller-gen: tools/controller-gen/go.mod tools/controller-gen/go.sum
	go -C tools/controller-gen build -o $(CURDIR)/$@ sigs.k8s.io/controller-tools/cmd/controller-gen

generate: bin/controller-gen bin/helm
	bin/controller-gen object crd paths=raftup.dev/raftup/api/... output:crd:dir=api/crd
	bin/helm template raftup-operator deploy/chart --namespace raftup-system --kube-version 1.37.0 \
		--values deploy/built-in-values.yaml > bin/operator.yaml
	mv bin/operator.yaml internal/daemon/addon/operator.yaml

docs:
	go test ./internal/cli -run TestCommandReference -update

released:
	RAFTUP_RECORD_RELEASED=1 go test -count 1 -run TestReleased $(dir $(shell find ./internal -name released_test.go))

clean:
	rm -rf bin $(PACKED) $(IMPORTS)

include make/*.mk
