package volume

import (
	"testing"

	"k8s.io/client-go/rest"

	v1 "raftup.dev/raftup/api/v1"
)

func TestTheClientKnowsHostsWithoutAServer(t *testing.T) {
	api, err := NewClient(new(rest.Config))
	if err != nil {
		t.Fatal(err)
	}
	if namespaced, err := api.IsObjectNamespaced(new(v1.Host)); namespaced || err != nil {
		t.Errorf("a Host is namespaced: %t, %v", namespaced, err)
	}
}
