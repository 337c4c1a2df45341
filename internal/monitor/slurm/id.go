package slurm

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// ParseID checks a job id as a person or a pod gives it, and returns it as
// Slurm prints it: 12, 12_3 (an array's task) or 12+1 (a heterogeneous job's
// component). A step, as in 12.batch, stands for its job.
func ParseID(text string) (string, error) {
	id, _, _ := strings.Cut(strings.TrimSpace(text), ".")
	parent := ParentID(id)
	number, err := strconv.ParseUint(parent, 10, 32)
	canonical := strconv.FormatUint(number, 10)
	if err == nil && parent != id {
		number, err = strconv.ParseUint(id[len(parent)+1:], 10, 32)
		canonical += id[len(parent):len(parent)+1] + strconv.FormatUint(number, 10)
	}
	if err != nil {
		return "", fmt.Errorf("%q is not a Slurm job id: use a form like 4812, 4812_3 or 4812+1", text)
	}
	return canonical, nil
}

// ParentID returns the array or heterogeneous job that an id belongs to, or the id itself.
func ParentID(id string) string {
	if end := strings.IndexAny(id, "_+"); end >= 0 {
		return id[:end]
	}
	return id
}

// Is reports whether an id from ParseID names this job, or one of the waiting tasks it stands for.
func (j *Job) Is(id string) bool {
	if id == j.RawID || id == j.ID {
		return true
	}
	array, tasks, isRange := strings.Cut(j.ID, "_[")
	taskText, isTask := strings.CutPrefix(id, array+"_")
	task, err := strconv.Atoi(taskText)
	if !isRange || !isTask || err != nil {
		return false
	}
	tasks, _, _ = strings.Cut(strings.TrimSuffix(tasks, "]"), "%")
	for part := range strings.SplitSeq(tasks, ",") {
		if rangeHolds(part, task) {
			return true
		}
	}
	return false
}

// foldWaitingTasks makes one Job of the tasks that share a record, which are those that have never started.
func foldWaitingTasks(jobs []*Job) []*Job {
	tasks := map[string][]int{}
	jobs = slices.DeleteFunc(jobs, func(job *Job) bool {
		_, number, _ := strings.Cut(job.ID, "_")
		task, err := strconv.Atoi(number)
		if err != nil {
			return false
		}
		tasks[job.RawID] = append(tasks[job.RawID], task)
		return len(tasks[job.RawID]) > 1
	})
	for _, job := range jobs {
		if shared := tasks[job.RawID]; len(shared) > 1 {
			job.ID = ParentID(job.ID) + "_[" + ranges(shared) + "]"
		}
	}
	return jobs
}

// ranges writes numbers as 1,3-5,10-40:10.
func ranges(numbers []int) string {
	slices.Sort(numbers)
	var parts []string
	for numbers = slices.Compact(numbers); len(numbers) > 0; {
		length := min(2, len(numbers))
		step := numbers[length-1] - numbers[0]
		for length < len(numbers) && numbers[length]-numbers[length-1] == step {
			length++
		}
		switch {
		case step == 1:
			parts = append(parts, fmt.Sprint(numbers[0], "-", numbers[length-1]))
		case length > 2:
			parts = append(parts, fmt.Sprint(numbers[0], "-", numbers[length-1], ":", step))
		default:
			parts, length = append(parts, strconv.Itoa(numbers[0])), 1
		}
		numbers = numbers[length:]
	}
	return strings.Join(parts, ",")
}

// rangeHolds reads N, N-M and N-M:STEP.
func rangeHolds(text string, task int) bool {
	span, stepText, _ := strings.Cut(text, ":")
	firstText, lastText, _ := strings.Cut(span, "-")
	first, firstErr := strconv.Atoi(firstText)
	last, lastErr := strconv.Atoi(cmp.Or(lastText, firstText))
	step, stepErr := strconv.Atoi(cmp.Or(stepText, "1"))
	return cmp.Or(firstErr, lastErr, stepErr) == nil && step > 0 && first <= task && task <= last && (task-first)%step == 0
}
