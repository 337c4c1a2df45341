package specfile

import (
	"bytes"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
	"github.com/zclconf/go-cty/cty"

	v1 "raftup.dev/raftup/api/v1"
)

// item is a key with its value or its block. Nomad takes a block, an object and
// a list of objects alike, so a list becomes several items with one key.
type item struct {
	key   string
	line  int
	text  string
	block bool
	items []item
}

func readNomadHCL(text []byte) (*v1.HostVolume, lines, error) {
	// Nomad reads these files as HCL 1, where ${...} in a string is plain text.
	text = []byte(strings.NewReplacer("$${", "$${", "${", "$${", "%%{", "%%{", "%{", "%%{").Replace(string(text)))
	if err := checkNesting(text); err != nil {
		return nil, nil, err
	}
	file, diagnostics := hclsyntax.ParseConfig(text, "", hcl.InitialPos)
	if diagnostics.HasErrors() {
		return nil, nil, diagnosticError(diagnostics)
	}
	items, err := bodyItems(text, file.Body.(*hclsyntax.Body))
	if err != nil {
		return nil, nil, err
	}
	return nomadVolume(items)
}

func readNomadJSON(text []byte) (*v1.HostVolume, lines, error) {
	expression, diagnostics := hcljson.ParseExpression(text, "")
	if diagnostics.HasErrors() {
		return nil, nil, diagnosticError(diagnostics)
	}
	root, err := valueItems(text, item{line: 1}, expression, 0)
	if err != nil {
		return nil, nil, err
	}
	return nomadVolume(root[0].items)
}

// checkNesting runs before the parser, which recurses without limit.
func checkNesting(text []byte) error {
	tokens, _ := hclsyntax.LexConfig(text, "", hcl.InitialPos) // The parser reports the same faults.
	depth, operators := 0, 0
	for _, token := range tokens {
		switch token.Type {
		case hclsyntax.TokenOBrace, hclsyntax.TokenOBrack, hclsyntax.TokenOParen:
			depth++
		case hclsyntax.TokenCBrace, hclsyntax.TokenCBrack, hclsyntax.TokenCParen:
			depth = max(0, depth-1)
		case hclsyntax.TokenBang, hclsyntax.TokenMinus, hclsyntax.TokenQuestion:
			operators++
		case hclsyntax.TokenEqual, hclsyntax.TokenComma:
			operators = 0
		}
		if depth+operators > maxDepth {
			return errorAt(token.Range.Start.Line, "nested more than %d deep", maxDepth)
		}
	}
	return nil
}

func diagnosticError(diagnostics hcl.Diagnostics) error {
	first, line := diagnostics[0], 1
	if first.Subject != nil {
		line = first.Subject.Start.Line
	}
	return errorAt(line, "%s: %s", first.Summary, first.Detail)
}

func bodyItems(source []byte, body *hclsyntax.Body) ([]item, error) {
	var items []item
	for _, attribute := range body.Attributes {
		values, err := valueItems(source, item{key: attribute.Name, line: attribute.NameRange.Start.Line}, attribute.Expr, 0)
		if err != nil {
			return nil, err
		}
		items = append(items, values...)
	}
	for _, block := range body.Blocks {
		if len(block.Labels) > 0 {
			return nil, errorAt(block.TypeRange.Start.Line, "a %s block takes no label: a volume's settings stand at the top of the file", block.Type)
		}
		inner, err := bodyItems(source, block.Body)
		if err != nil {
			return nil, err
		}
		items = append(items, item{key: block.Type, line: block.TypeRange.Start.Line, block: true, items: inner})
	}
	slices.SortStableFunc(items, func(a, b item) int { return a.line - b.line })
	return items, nil
}

// valueItems evaluates nothing but strings. A number keeps its spelling, so 0750 stays octal.
func valueItems(source []byte, named item, expression hcl.Expression, depth int) ([]item, error) {
	if depth > maxDepth {
		return nil, errorAt(named.line, "nested more than %d deep", maxDepth)
	}
	if elements, diagnostics := hcl.ExprList(expression); !diagnostics.HasErrors() {
		var items []item
		for _, element := range elements {
			values, err := valueItems(source, item{key: named.key, line: element.Range().Start.Line}, element, depth+1)
			if err != nil {
				return nil, err
			}
			items = append(items, values...)
		}
		return items, nil
	}
	if pairs, diagnostics := hcl.ExprMap(expression); !diagnostics.HasErrors() {
		named.block = true
		for _, pair := range pairs {
			key, quoted := quotedText(source, pair.Key)
			if !quoted {
				key = string(pair.Key.Range().SliceBytes(source))
			}
			values, err := valueItems(source, item{key: key, line: pair.Key.Range().Start.Line}, pair.Value, depth+1)
			if err != nil {
				return nil, err
			}
			named.items = append(named.items, values...)
		}
		return []item{named}, nil
	}
	var quoted bool
	if named.text, quoted = quotedText(source, expression); quoted {
		return []item{named}, nil
	}
	switch named.text = string(expression.Range().SliceBytes(source)); {
	case named.text == "null":
		return nil, nil
	case named.text == "true" || named.text == "false" || strings.Trim(named.text, "-.0123456789") == "":
		return []item{named}, nil
	}
	return nil, errorAt(named.line, "the value of %s must be a number or a string in double quotes", named.key)
}

func quotedText(source []byte, expression hcl.Expression) (string, bool) {
	spelling := expression.Range().SliceBytes(source)
	if !bytes.HasPrefix(spelling, []byte(`"`)) && !bytes.HasPrefix(spelling, []byte("<<")) {
		return "", false
	}
	switch hcl.UnwrapExpression(expression).(type) {
	case *hclsyntax.ConditionalExpr, *hclsyntax.BinaryOpExpr, *hclsyntax.IndexExpr:
		return "", false
	}
	value, diagnostics := expression.Value(nil)
	if diagnostics.HasErrors() || value.Type() != cty.String {
		return "", false
	}
	return value.AsString(), true
}
