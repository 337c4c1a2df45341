package scrub

import (
	"bytes"
	"encoding/base64"
	"regexp"
	"slices"
	"sync"
)

var (
	// tokenPattern finds a JWT's claims and signature. One of ES256 has 86 characters, and a longer one is void without those.
	tokenPattern = pattern(`eyJ[\w-]+\.(eyJ[\w-]+)\.([\w-]{1,86})`)
	// A token is in base64 where a Secret was printed, and may be where containerd records a variable.
	encodedPatterns = []func() *regexp.Regexp{pattern(`(ZXlK[A-Za-z0-9+/]{100,}=*)`), pattern(`"value":"([A-Za-z0-9+/]{100,}=*)`)}
)

func pattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

// voidTokens overwrites the signature of each ServiceAccount token, and reports whether there was one.
func voidTokens(data []byte) bool {
	found := voidPlainTokens(data)
	for _, pattern := range encodedPatterns {
		for _, match := range pattern().FindAllSubmatch(data, -1) {
			encoded := bytes.TrimRight(match[1], "=")
			// What comes before a stray last character is decoded all the same.
			if decoded, _ := base64.RawStdEncoding.AppendDecode(nil, encoded); voidPlainTokens(decoded) {
				base64.RawStdEncoding.Encode(encoded, decoded)
				found = true
			}
		}
	}
	return found
}

func voidPlainTokens(data []byte) (found bool) {
	for _, match := range tokenPattern().FindAllSubmatch(data, -1) {
		if claims, _ := base64.RawURLEncoding.AppendDecode(nil, match[1]); bytes.Contains(claims, []byte(`"system:serviceaccount:`)) {
			copy(match[2], bytes.Repeat([]byte{'x'}, len(match[2])))
			found = true
		}
	}
	return found
}

// voidTokensIn is voidTokens for a string.
func voidTokensIn(text *string) bool {
	data := []byte(*text)
	found := voidTokens(data)
	*text = string(data)
	return found
}

// voidTokensInLog also finds a token in a long line that containerd has cut
// into several, each "TIME STREAM TAG TEXT", with the tag P on all but the last.
func voidTokensInLog(log []byte) bool {
	found := false
	if bytes.Contains(log, []byte(" stdout P ")) || bytes.Contains(log, []byte(" stderr P ")) {
		pieces := map[string][][]byte{}
		for line := range bytes.Lines(log) {
			fields := bytes.SplitN(bytes.TrimSuffix(line, []byte("\n")), []byte(" "), 4)
			if len(fields) < 4 {
				continue
			}
			stream := string(fields[1])
			if pieces[stream] = append(pieces[stream], fields[3]); string(fields[2]) != "P" {
				found = len(pieces[stream]) > 1 && voidTokensAcross(pieces[stream]) || found
				delete(pieces, stream)
			}
		}
		for _, unfinished := range pieces {
			found = voidTokensAcross(unfinished) || found
		}
	}
	return voidTokens(log) || found
}

func voidTokensAcross(pieces [][]byte) bool {
	whole := slices.Concat(pieces...)
	found := voidTokens(whole)
	for _, piece := range pieces {
		whole = whole[copy(piece, whole):]
	}
	return found
}
