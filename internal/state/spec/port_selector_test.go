package spec

import "testing"

func TestPortSelector(t *testing.T) {
	port, err := ParsePort("8080:30080")
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]bool{
		"8080": true, " 8080/TCP ": true, "8080:30080": true, "127.0.0.1:8080": true, "localhost:8080/tcp": true, "127.0.0.1:8080:30080": true,
		"30080": false, "8080/udp": false, "8080:80": false, "0.0.0.0:8080": false, "[::1]:8080": false, "[::1]:8080:30080": false,
	} {
		selector, err := ParsePortSelector(text)
		if err != nil || selector.Matches(port) != want {
			t.Errorf("%q: got %s, %v; want a match to be %t", text, selector, err, want)
		}
	}
	for _, text := range []string{"", "0", "65536", "http", "8080/sctp", "127.0.0.1", "127.0.0.1:0"} {
		if selector, err := ParsePortSelector(text); err == nil {
			t.Errorf("%q was read as %s", text, selector)
		}
	}
}
