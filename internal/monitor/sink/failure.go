package sink

import "time"

// rejection is a sink's last word on a chunk, which is not sent again.
type rejection struct {
	error
	// rows is how many of its rows the sink did not take. With none, it is only a warning.
	rows int
}

// busy is a failure with the time for which the sink wants to be left alone.
type busy struct {
	error
	pause time.Duration
}
