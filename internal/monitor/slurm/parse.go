package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// The free-text field, which may hold newlines, comes last in each list.
var (
	squeueFields = []string{"JobID", "JobArrayID", "State", "Reason", "UserName", "Partition", "NodeList", "exit_code", "SubmitTime", "StartTime", "EndTime", "ReqNodes", "RestartCnt", "Dependency", "Name"}
	sacctFields  = []string{"JobIDRaw", "JobID", "State", "Reason", "User", "Partition", "NodeList", "ExitCode", "Submit", "Start", "End", "JobName"}
	sinfoFields  = []string{"NodeList", "StateComplete", "Partition", "TimeStamp", "User", "Reason"}
)

// Listing is what a command reported.
type Listing[T any] struct {
	Items []T
	// BadLines describes each line that could not be read and was left out.
	BadLines []error
}

// parseRecords reads records of count fields, each of which ends in the separator.
func parseRecords[T any](command, output, separator string, count int, parse func(fields []string) (T, error)) Listing[T] {
	var listing Listing[T]
	lines := strings.Split(output, "\n")
	for index := 0; index < len(lines); index++ {
		first := index
		if strings.TrimSpace(lines[first]) == "" {
			continue
		}
		if strings.Count(lines[first], separator) == count-1 {
			index = endOfLastField(lines, first, separator)
		}
		fields := strings.Split(strings.Join(lines[first:index+1], "\n"), separator)
		var item T
		var err error
		if len(fields) == count+1 {
			item, err = parse(fields[:count])
		} else {
			err = fmt.Errorf("has %d of %d fields", len(fields)-1, count)
		}
		if err != nil {
			listing.BadLines = append(listing.BadLines, fmt.Errorf("%s, line %d: %w: %.200q", command, first+1, err, strings.Join(fields, "|")))
			continue
		}
		listing.Items = append(listing.Items, item)
	}
	return listing
}

// endOfLastField finds the line that ends the record begun on line first.
// If another record begins before that, the first one was cut off.
func endOfLastField(lines []string, first int, separator string) int {
	for index := first + 1; index < len(lines); index++ {
		if _, after, found := strings.Cut(lines[index], separator); found {
			if after == "" {
				return index
			}
			break
		}
	}
	return first
}

// parseJob reads the fields that squeue and sacct share.
func parseJob(fields []string) (*Job, error) {
	// sacct prints "CANCELLED by 1000".
	state, canceller, _ := strings.Cut(fields[2], " by ")
	job := &Job{ID: fields[1], State: JobState(state), Reason: unlessAbsent(fields[3]), User: fields[4], Partition: fields[5], Name: fields[len(fields)-1]}
	if canceller != "" {
		job.Reason = "by user " + canceller
	}
	var errs [6]error
	job.RawID, errs[0] = ParseID(fields[0])
	job.Nodes, errs[1] = ExpandHosts(unlessAbsent(fields[6]))
	job.Submitted, errs[2] = parseTime(fields[8])
	// Before they have happened, a start and an end are only forecasts.
	if !job.State.Waits() && len(job.Nodes) > 0 {
		job.Started, errs[3] = parseTime(fields[9])
	}
	if job.State.Ended() {
		job.Ended, errs[4] = parseTime(fields[10])
	}
	if state == "" {
		errs[5] = errors.New("has no state")
	}
	return job, cmp.Or(errs[:]...)
}

func parseQueuedJob(fields []string) (*Job, error) {
	job, err := parseJob(fields)
	if err != nil {
		return nil, err
	}
	if job.RequiredNodes, err = ExpandHosts(unlessAbsent(fields[11])); err != nil {
		return nil, err
	}
	requeues, err := strconv.ParseUint(fields[12], 10, 16)
	if err != nil {
		return nil, fmt.Errorf("%.20q is not a count of requeues", fields[12])
	}
	job.Requeues, job.Dependency = int(requeues), unlessAbsent(fields[13])
	return job, job.setExit(fields[7])
}

func parseAccountedJob(fields []string) (*Job, error) {
	job, err := parseJob(fields)
	if err != nil {
		return nil, err
	}
	job.Accounted = true
	var errs [2]error
	if job.State == Requeued {
		job.Started, errs[0] = parseTime(fields[9])
		job.Ended, errs[1] = parseTime(fields[10])
	}
	return job, cmp.Or(errs[0], errs[1], job.setExit(fields[7]))
}

// setExit reads CODE:SIGNAL, or the bare wait status that older squeues print.
func (j *Job) setExit(text string) error {
	codeText, signalText, isPair := strings.Cut(cmp.Or(unlessAbsent(text), "0"), ":")
	code, codeErr := strconv.ParseInt(codeText, 10, 64)
	signal, signalErr := strconv.Atoi(cmp.Or(signalText, "0"))
	switch status := syscall.WaitStatus(code); {
	case codeErr != nil || signalErr != nil:
		return fmt.Errorf("%.20q is not an exit code", text)
	case isPair:
		j.ExitCode, j.Signal = int(code), signal
	case status.Exited():
		j.ExitCode = status.ExitStatus()
	case status.Signaled() && code <= 0xffff:
		j.Signal = int(status.Signal())
	}
	return nil
}

func parseNode(fields []string) (*Node, error) {
	if fields[0] == "" || fields[1] == "" {
		return nil, errors.New("has no name or no state")
	}
	node := &Node{Name: fields[0], Flags: strings.Split(strings.ToLower(fields[1]), "+"), Reason: unlessAbsent(fields[5])}
	node.State = summarize(node.Flags)
	// A star marks the default partition.
	if partition := unlessAbsent(strings.TrimSuffix(fields[2], "*")); partition != "" {
		node.Partitions = []string{partition}
	}
	if node.Reason == "" {
		return node, nil
	}
	var err error
	node.ReasonUser = unlessAbsent(fields[4])
	node.ReasonTime, err = parseTime(fields[3])
	return node, err
}

func parseTime(text string) (time.Time, error) {
	if unlessAbsent(text) == "" {
		return time.Time{}, nil
	}
	seconds, err := strconv.ParseUint(text, 10, 36)
	if err != nil {
		return time.Time{}, fmt.Errorf("%.30q is not a time", text)
	}
	return time.Unix(int64(seconds), 0).UTC(), nil
}

// unlessAbsent turns Slurm's many words for "no value" into an empty string.
func unlessAbsent(text string) string {
	switch text {
	case "N/A", "n/a", "None", "none", "NONE", "None assigned", "Unknown", "(null)":
		return ""
	}
	return text
}
