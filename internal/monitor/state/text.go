package state

import (
	"fmt"
	"strings"
	"time"
)

// listed is how many names List shows.
const listed = 8

// List joins the first few names, and counts the rest.
func List(names []string) string {
	if len(names) <= listed {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:listed], ", "), len(names)-listed)
}

// Named gives "job 1" or "jobs 1, 2", and nothing for no names.
func Named(noun string, names []string) string {
	switch len(names) {
	case 0:
		return ""
	case 1:
		return noun + " " + names[0]
	}
	return noun + "s " + List(names)
}

// Text describes the fact in a few words.
func (f Fact) Text() string {
	var text string
	switch f.Topic {
	case TopicContainer:
		text = "container " + f.Part + " " + strings.ToLower(f.State)
	case TopicCondition:
		text = f.Part + "=" + f.State
	case TopicWarning:
		text = "warning"
	case TopicSlurmReason:
		text = "set to " + strings.ToLower(f.State)
	case TopicLife, TopicScheduling:
		if f.State == Terminating {
			return "deletion requested"
		}
		if strings.Count(f.Message, ", ") >= listed && f.State == Started {
			return "started on " + List(f.Nodes())
		}
		return strings.TrimSpace(strings.ToLower(f.State) + " " + f.Message)
	default:
		text = f.State
	}
	if f.ExitCode != 0 {
		text += fmt.Sprint(" with code ", f.ExitCode)
	}
	if f.Reason != "" {
		text += " (" + f.Reason + ")"
	}
	if f.Message != "" {
		text += ": " + strings.TrimSpace(f.Message)
	}
	return text
}

// Duration writes a length of time in its largest fitting unit, such as "3 s" or "12 min".
func Duration(span time.Duration) string {
	switch {
	case span < 2*time.Minute:
		return fmt.Sprintf("%d s", max(0, span/time.Second))
	case span < 2*time.Hour:
		return fmt.Sprintf("%d min", span/time.Minute)
	case span < 48*time.Hour:
		return fmt.Sprintf("%d h", span/time.Hour)
	}
	return fmt.Sprintf("%d days", span/(24*time.Hour))
}
