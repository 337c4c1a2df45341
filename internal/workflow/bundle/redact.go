package bundle

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"regexp"
	"slices"
	"strings"
)

const redacted = "REDACTED"

// Shorter values of Secrets are words that occur everywhere, and longer ones
// are whole files, which the patterns cover.
const (
	minSecretLength = 6
	maxSecretLength = 4096
)

// rule finds a credential as its pattern's group.
type rule struct {
	// hints spare the pattern most lines. They are in lower case.
	hints   []string
	pattern *regexp.Regexp
}

// redactor removes whatever looks like a credential, or is known to be one.
type redactor struct {
	privateKey *regexp.Regexp
	rules      []rule
	// secrets overwrites each known value with as many zero bytes.
	secrets *strings.Replacer
}

func newRedactor() *redactor {
	names := []string{"password", "passwd", "secret", "token", "apikey", "api-key", "api_key", "access-key", "access_key", "key-data"}
	return &redactor{
		// The body may be cut off, or spread over escaped or prefixed lines.
		privateKey: regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----(?:.*?-----END [A-Z ]*PRIVATE KEY-----|[A-Za-z0-9+/=\s\\]*)`),
		rules: []rule{
			// A JSON web token, and PEM in base64.
			{[]string{"eyj", "ls0tls1crudjt"}, regexp.MustCompile(`(eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*|LS0tLS1CRUdJT[\w+/=]+)`)},
			{[]string{"bearer", "basic"}, regexp.MustCompile(`(?i)(?:\bbearer +|authorization\W+basic +)([\w.~+/=-]{8,})`)},
			{[]string{"@"}, regexp.MustCompile(`://([^/\s"]+)@`)},
			{[]string{"signature=", "sig=", "credential="}, regexp.MustCompile(`(?i)(?:signature|\bsig|credential)=([^&\s"\\]+)`)},
			{names, regexp.MustCompile(`(?i)(?:` + strings.Join(names, "|") + `)(?:\\?"? ?[:=] ?\\?["']|=|: )([^\s"'\\&]+)`)},
		},
		secrets: strings.NewReplacer(),
	}
}

// learn sets the values to remove wherever they appear, plain or in base64.
func (r *redactor) learn(values [][]byte) {
	var texts []string
	for _, value := range values {
		if text := strings.TrimSpace(string(value)); len(text) >= minSecretLength {
			texts = append(texts, text, base64.StdEncoding.EncodeToString(value))
		}
	}
	// One value may begin with another.
	slices.SortFunc(texts, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, text := range texts {
		pairs = append(pairs, text, strings.Repeat("\x00", len(text)))
	}
	r.secrets = strings.NewReplacer(pairs...)
}

// redact looks for everything in the text as it came, since one replacement could cut up what another has to find.
func (r *redactor) redact(text []byte) []byte {
	blanked := []byte(r.secrets.Replace(string(text)))
	for _, key := range r.privateKey.FindAllIndex(text, -1) {
		clear(blanked[key[0]:key[1]])
	}
	start := 0
	for line := range bytes.Lines(text) {
		lower := string(bytes.ToLower(line))
		for _, rule := range r.rules {
			if slices.ContainsFunc(rule.hints, func(hint string) bool { return strings.Contains(lower, hint) }) {
				for _, match := range rule.pattern.FindAllSubmatchIndex(line, -1) {
					clear(blanked[start+match[2] : start+match[3]])
				}
			}
		}
		start += len(line)
	}
	result := make([]byte, 0, len(text))
	for i, char := range text {
		if blanked[i] == char {
			result = append(result, char)
		} else if i == 0 || blanked[i-1] == text[i-1] {
			result = append(result, redacted...)
		}
	}
	return result
}
