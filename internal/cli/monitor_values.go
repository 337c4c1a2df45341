package cli

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"raftup.dev/raftup/internal/monitor/sink"
)

// durationValue is a flag that also takes days, and bare seconds.
type durationValue struct{ to *time.Duration }

func (durationValue) Type() string { return "duration" }

func (v durationValue) Set(text string) (err error) {
	*v.to, err = sink.ParseDuration(text)
	return err
}

func (v durationValue) String() string {
	const day = 24 * time.Hour
	if *v.to%day == 0 {
		return fmt.Sprintf("%dd", *v.to/day)
	}
	return fmt.Sprintf("%gs", v.to.Seconds())
}

// sizeValue is a flag that takes bytes, with or without a unit.
type sizeValue struct{ to *int }

func (sizeValue) Type() string { return "size" }

func (v sizeValue) Set(text string) (err error) {
	*v.to, err = sink.ParseSize(text)
	return err
}

func (v sizeValue) String() string {
	format := resource.DecimalSI
	if *v.to%1024 == 0 {
		format = resource.BinarySI
	}
	return resource.NewQuantity(int64(*v.to), format).String()
}
