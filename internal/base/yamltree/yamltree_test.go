package yamltree

import (
	"fmt"
	"strings"
	"testing"
)

func flatten(node *Node) string {
	var children []string
	for _, child := range node.Children {
		children = append(children, flatten(child))
	}
	return strings.TrimSuffix(fmt.Sprintf("%s@%d=%s(%s)", node.Key, node.Line, node.Text, strings.Join(children, " ")), "()")
}

func TestValuesKeepTheirTextOrderAndLines(t *testing.T) {
	for text, want := range map[string]string{
		"b: 0750\na: no\nc:":                         "@1=(b@1=0750 a@2=no c@3=)",
		"- &x 1\n-\n- *x":                            "@1=(@1=1 @2= @3=1)",
		"<<: {a: 1, b: 1}\n<<: [{b: 2, c: 2}]\na: 3": "@1=(a@3=3 b@1=1 c@2=2)",
	} {
		documents, err := new(Reader).Documents([]byte(text))
		if err != nil || len(documents) != 1 {
			t.Fatalf("%q: %v, %v", text, documents, err)
		}
		if got := flatten(documents[0]); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func TestLimits(t *testing.T) {
	var keys strings.Builder
	for i := range maxKeys + 1 {
		fmt.Fprintf(&keys, "k%d: 1\n", i)
	}
	for text, want := range map[string]string{
		keys.String(): "limit of 2000 keys",
		strings.Repeat("[", 40) + strings.Repeat("]", 40): "32 levels",
		"&a [*a]":  "contains itself",
		"<<: text": "map merge requires map",
	} {
		if _, err := new(Reader).Documents([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: got %v, want %q", text, err, want)
		}
	}
}
