.PHONY: test-race-light test-race

# The detector needs cgo, and so a build of its own. Pods run the executable, which therefore stays static.
# Without inlining, that build takes less time.
RACE := -race '-gcflags=all=-dwarf=false -l' -tags $(TAGS),netgo,osusergo
# A package is heavy if it or its tests import k8s.io/kubernetes.
unit_packages = go list -test -f '{{if eq .Name "main"}}{{.ImportPath}} {{join .Deps " "}}{{end}}' ./internal/... \
	| grep $(1) ' k8s.io/kubernetes/' | sed -n 's/\.test .*//p'

test-race-light:
	@scripts/need build run test
	packages=$$($(call unit_packages,-v)) && CGO_ENABLED=1 $(GO_TEST) $(RACE) $$packages

test-race: test-race-light bin/raftup
	packages=$$($(call unit_packages)) && CGO_ENABLED=1 $(GO_TEST) $(RACE) -vet=off $$packages
	CGO_ENABLED=1 go build $(RACE) -ldflags '-s -w -linkmode external -extldflags -static $(strip $(STAMP))' -o bin/raftup-race ./cmd/raftup
	$(GO_TEST) -count 1 -timeout 40m -v ./test/race $(TESTFLAGS)
