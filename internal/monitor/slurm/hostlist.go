package slurm

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// MaxHosts is the most names that one host list may stand for.
const MaxHosts = 1 << 17

// maxHostName is as long as DNS allows. Without it, a short list could stand for gigabytes.
const maxHostName = 253

var (
	errTooManyHosts = fmt.Errorf("it names more than %d hosts", MaxHosts)
	errLongName     = fmt.Errorf("a name is longer than %d bytes", maxHostName)
)

// ExpandHosts lists the names in a compressed host list, such as gpu[01-03,07],rack[1-2]n[1-4].
func ExpandHosts(list string) ([]string, error) {
	var hosts []string
	for rest := list; rest != ""; {
		names, after, err := expandFirst(rest)
		if err == nil && len(hosts)+len(names) > MaxHosts {
			err = errTooManyHosts
		}
		if err != nil {
			return nil, fmt.Errorf("host list %.80q: %w", list, err)
		}
		hosts, rest = append(hosts, names...), after
	}
	return hosts, nil
}

// expandFirst expands the list up to its first comma outside brackets.
func expandFirst(list string) (names []string, rest string, err error) {
	names = []string{""}
	for list != "" && list[0] != ',' {
		var endings []string
		end := 0
		if list[0] == '[' {
			end = strings.IndexAny(list[1:], "[]") + 1
		}
		switch {
		case list[0] == '[' && list[end] == ']':
			if endings, err = expandNumbers(list[1:end]); err != nil {
				return nil, "", err
			}
			list = list[end+1:]
		case list[0] == '[' || list[0] == ']':
			return nil, "", fmt.Errorf("the bracket at %.20q has no partner", list)
		default:
			if end = strings.IndexAny(list, "[],"); end < 0 {
				end = len(list)
			}
			endings, list = []string{list[:end]}, list[end:]
		}
		if len(names)*len(endings) > MaxHosts {
			return nil, "", errTooManyHosts
		}
		if longest(names)+longest(endings) > maxHostName {
			return nil, "", errLongName
		}
		names = combine(names, endings)
	}
	if names[0] == "" {
		names = nil
	}
	return names, strings.TrimPrefix(list, ","), nil
}

func longest(texts []string) int {
	return len(slices.MaxFunc(texts, func(a, b string) int { return len(a) - len(b) }))
}

func combine(beginnings, endings []string) []string {
	names := make([]string, 0, len(beginnings)*len(endings))
	for _, beginning := range beginnings {
		for _, ending := range endings {
			names = append(names, beginning+ending)
		}
	}
	return names
}

// expandNumbers expands 01-03,07, keeping each range's leading zeros.
func expandNumbers(ranges string) ([]string, error) {
	var numbers []string
	for part := range strings.SplitSeq(ranges, ",") {
		firstText, lastText, isRange := strings.Cut(part, "-")
		if !isRange {
			lastText = firstText
		}
		first, firstErr := strconv.ParseUint(firstText, 10, 63)
		last, lastErr := strconv.ParseUint(lastText, 10, 63)
		if cmp.Or(firstErr, lastErr) != nil || last < first || len(firstText) > maxHostName {
			return nil, fmt.Errorf("%.20q is not a range of numbers", part)
		}
		if uint64(len(numbers))+last-first >= MaxHosts {
			return nil, errTooManyHosts
		}
		for number := first; number <= last; number++ {
			numbers = append(numbers, fmt.Sprintf("%0*d", len(firstText), number))
		}
	}
	return numbers, nil
}
