package results

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Shard is one of several parts of a suite, which together hold each spec once. It is a flag.Value.
type Shard struct{ Number, Of int }

func (s *Shard) String() string { return fmt.Sprintf("%d/%d", s.Number, s.Of) }

// Set reads NUMBER/OF.
func (s *Shard) Set(text string) error {
	first, second, _ := strings.Cut(text, "/")
	number, numberErr := strconv.Atoi(first)
	of, ofErr := strconv.Atoi(second)
	if numberErr != nil || ofErr != nil || number < 1 || number > of {
		return errors.New("want a shard's number and the count of shards, from 1/4 to 4/4 for example")
	}
	*s = Shard{number, of}
	return nil
}

// Pick deals the specs out in the order of their names, which spreads each slow group over all shards.
func (s *Shard) Pick(specs []string) (picked []string) {
	for i, spec := range slices.Sorted(slices.Values(specs)) {
		if i%s.Of == s.Number-1 {
			picked = append(picked, spec)
		}
	}
	return picked
}
