package sink

import (
	"errors"
	"net/url"
	"reflect"
	"time"

	"raftup.dev/raftup/internal/base/printable"
)

// maxComplaint is the most of a receiver's answer that is logged.
const maxComplaint = 1000

// judgeExport tells the Queue what OTLP's specification wants after a failed export of so many rows.
//
// The exporter knows which statuses may be retried, and reads Retry-After and a partial success. But
// it keeps its findings in errors of internal types, so they are read here by their fields' names.
func judgeExport(err error, rows int) error {
	brief := errors.New(printable.Brief(err.Error(), maxComplaint))
	if rejected, partial := numberIn(err, "RejectedItems"); partial {
		return rejection{brief, int(min(max(rejected, 0), int64(rows)))}
	}
	if pause, retryable := numberIn(err, "throttle"); retryable {
		return busy{brief, time.Duration(pause)}
	}
	if _, unanswered := errors.AsType[*url.Error](err); unanswered {
		return brief
	}
	return rejection{brief, rows}
}

// numberIn finds a field in an error, or in those that it joins.
func numberIn(err error, field string) (number int64, found bool) {
	if joined, isJoined := err.(interface{ Unwrap() []error }); isJoined {
		for _, part := range joined.Unwrap() {
			if number, found = numberIn(part, field); found {
				return number, true
			}
		}
	}
	if value := reflect.ValueOf(err); value.Kind() == reflect.Struct && value.FieldByName(field).CanInt() {
		return value.FieldByName(field).Int(), true
	}
	return 0, false
}
