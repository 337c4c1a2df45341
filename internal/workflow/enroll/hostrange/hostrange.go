// Package hostrange expands ranges in host names, as Slurm and Ansible write them.
package hostrange

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"raftup.dev/raftup/internal/monitor/slurm"
)

// Max is the most hosts that a pattern or an inventory may stand for. It is more than a cluster takes, since --limit picks from them.
const Max = 10_000

const maxLength = 255

// ErrTooMany is for more than Max hosts.
var ErrTooMany = fmt.Errorf("more than %d hosts are named, which is the limit", Max)

// Expand lists the names that gpu[01-04,07], gpu[01:16:2] or rack[a:f] stands for. An IPv6 address in brackets stays as it is.
func Expand(pattern string) ([]string, error) {
	names, err := expand(pattern)
	if err != nil {
		return nil, fmt.Errorf("%.80q: %w", pattern, err)
	}
	return names, nil
}

func expand(rest string) ([]string, error) {
	if len(rest) > 16*maxLength {
		return nil, errors.New("it is too long for a host")
	}
	names := []string{""}
	for rest != "" {
		plain, after, opened := strings.Cut(rest, "[")
		inside, after, closed := strings.Cut(after, "]")
		if opened != closed || strings.Contains(plain, "]") || strings.Contains(inside, "[") {
			return nil, errors.New("a bracket has no partner: write a range as in gpu[01-04,07], without spaces")
		}
		endings := []string{""}
		if opened {
			var err error
			if endings, err = expandBracket(inside); err != nil {
				return nil, err
			}
		}
		if len(names)*len(endings) > Max {
			return nil, ErrTooMany
		}
		var longer []string
		for _, name := range names {
			for _, ending := range endings {
				if len(name)+len(plain)+len(ending) > maxLength {
					return nil, fmt.Errorf("a name is longer than %d bytes", maxLength)
				}
				longer = append(longer, name+plain+ending)
			}
		}
		names, rest = longer, after
	}
	return names, nil
}

func expandBracket(inside string) ([]string, error) {
	if address, err := netip.ParseAddr(inside); err == nil && address.Is6() {
		return []string{"[" + inside + "]"}, nil
	} else if strings.Contains(inside, ":") {
		return expandBounds(inside)
	}
	return slurm.ExpandHosts("[" + inside + "]")
}

// expandBounds reads Ansible's FIRST:LAST[:STRIDE].
func expandBounds(inside string) (items []string, err error) {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	from, rest, _ := strings.Cut(inside, ":")
	to, by, _ := strings.Cut(rest, ":")
	first, firstErr := strconv.ParseUint(cmp.Or(from, "0"), 10, 32)
	last, lastErr := strconv.ParseUint(to, 10, 32)
	stride, strideErr := strconv.ParseUint(cmp.Or(by, "1"), 10, 32)
	format := func(number uint64) string { return fmt.Sprintf("%0*d", len(from), number) }
	if len(from) == 1 && len(to) == 1 && strings.Contains(letters, from) && strings.Contains(letters, to) {
		first, last, firstErr, lastErr = uint64(strings.Index(letters, from)), uint64(strings.Index(letters, to)), nil, nil
		format = func(index uint64) string { return letters[index : index+1] }
	}
	if cmp.Or(firstErr, lastErr, strideErr) != nil || last < first || stride == 0 {
		return nil, errors.New("write a range as FIRST:LAST or FIRST:LAST:STRIDE, going up, as in [01:16] or [a:f]")
	} else if (last-first)/stride >= Max {
		return nil, ErrTooMany
	}
	for at := first; at <= last; at += stride {
		items = append(items, format(at))
	}
	return items, nil
}
