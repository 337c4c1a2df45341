package words

import (
	"regexp"
	"strings"
	"sync"
)

const (
	qosLimits         = "`sacctmgr show qos` lists the limits."
	associationLimits = "`sacctmgr show association` lists the limits."
)

// limitCode takes apart the nearly 200 reasons that name a limit: whose it is, its kind, the resource, its unit of time and its scope.
var limitCode = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(Assoc|QOS|)(Grp|Max|Min)(BB|Billing|Cpu|CPU|Energy|GRES|Jobs|License|Memory|Mem|Node|SubmitJobs?|Unknown|WallDuration|Wall)` +
		`(RunMinutes|RunMins|Minutes|)(PerJob|PerNode|PerUser|PerAccount|)(?:Limit|NotSatisfied|)$`)
})

func limit(reason string) (Wait, bool) {
	parts := limitCode().FindStringSubmatch(reason)
	if parts == nil {
		return Wait{}, false
	}
	owner, kind, unit, scope := parts[1], parts[2], parts[4], parts[5]
	what := resource(parts[3])
	if unit != "" {
		what = "minutes of " + what
	}
	source, next := "its QOS", qosLimits
	if owner == "Assoc" {
		source, next = "its user's or account's association", associationLimits
	}
	switch {
	case kind == "Min":
		return blocked("cannot start, because it asks for less than the minimum of "+what+" that "+source+" demands", "Submit it again with more. "+next), true
	case scope == "PerJob", scope == "PerNode":
		each := strings.ToLower(strings.TrimPrefix(scope, "Per"))
		return blocked("cannot start, because it asks for more "+what+" per "+each+" than "+source+" allows", "Submit it again with less. "+next), true
	case kind == "Grp" && (unit == "Minutes" || parts[3] == "Wall"):
		return blocked("cannot start, because too little is left of the budget of "+what+" that "+source+" has", "Ask for less, or ask an administrator to renew the budget. "+next), true
	case scope != "":
		source += " sets for each " + strings.ToLower(strings.TrimPrefix(scope, "Per"))
	case kind == "Grp":
		source += " sets for all its jobs together"
	default:
		source += " sets"
	}
	return passes("waits for other jobs to end, because of the limit on "+what+" that "+source, next), true
}

func resource(code string) string {
	switch code {
	case "BB":
		return "burst buffer"
	case "Billing":
		return "billing units"
	case "Cpu", "CPU":
		return "CPUs"
	case "Energy":
		return "energy"
	case "GRES":
		return "GPUs or other generic resources"
	case "Jobs":
		return "running jobs"
	case "SubmitJob", "SubmitJobs":
		return "submitted jobs"
	case "License":
		return "licences"
	case "Mem", "Memory":
		return "memory"
	case "Node":
		return "nodes"
	case "Wall", "WallDuration":
		return "running time"
	}
	return "resources of the site's own"
}
