package words

import (
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	fixture "raftup.dev/raftup/internal/monitor/history/historytest"
	"raftup.dev/raftup/internal/monitor/slurm"
	"raftup.dev/raftup/internal/monitor/state"
)

// reasons.txt has the codes of Slurm 22.05 and 26.05.
func TestEveryPendingReasonHasASentence(t *testing.T) {
	codes, err := os.ReadFile("testdata/reasons.txt")
	if err != nil {
		t.Fatal(err)
	}
	for code := range strings.FieldsSeq(string(codes)) {
		if wait := PendingReason(code); wait == PendingReason("SomethingNew") || wait.Level.Trouble() && wait.Next == "" {
			t.Errorf("%s gives %+v", code, wait)
		}
	}
	if wait := PendingReason("SomethingNew"); !strings.Contains(wait.Text, "does not know") || wait.Level.Trouble() {
		t.Errorf("an unknown reason gives %+v", wait)
	}
}

func TestReasonsThatPassAndThoseThatDoNot(t *testing.T) {
	for reason, want := range map[string]struct {
		says    string
		blocked bool
	}{
		"QOSMaxJobsPerUserLimit":                     {"the limit on running jobs that its QOS sets for each user", false},
		"AssocGrpGRES":                               {"GPUs or other generic resources that its user's or account's association sets for all its jobs together", false},
		"MaxCpuRunMinsPerAccount":                    {"minutes of CPUs that its QOS sets for each account", false},
		"AssocGrpCPUMinutesLimit":                    {"budget of minutes of CPUs", true},
		"QOSMaxMemoryPerNode":                        {"more memory per node than its QOS allows", true},
		"QOSMinCpuNotSatisfied":                      {"less than the minimum of CPUs", true},
		"launch failed requeued held":                {"could not be launched", true},
		"ReqNodeNotAvail, UnavailableNodes:gpu[1-2]": {"down, drained or reserved", false},
		"ReqNodeNotAvail, Reserved for maintenance":  {"maintenance", false},
		"Nodes required for job are DOWN, DRAINED or reserved for jobs in higher priority partitions": {"down, drained or reserved", false},
		"Job's QOS not permitted to use this partition (gpu allows high not low)":                     {"its QOS", true},
	} {
		if wait := PendingReason(reason); !strings.Contains(wait.Text, want.says) || wait.Level.Trouble() != want.blocked {
			t.Errorf("%s gives %+v", reason, wait)
		}
	}
}

func TestEveryJobStateHasASentence(t *testing.T) {
	for name := range strings.FieldsSeq(`BOOT_FAIL CANCELLED COMPLETED DEADLINE FAILED NODE_FAIL OUT_OF_MEMORY PENDING PREEMPTED RUNNING SUSPENDED TIMEOUT
		COMPLETING CONFIGURING EXPEDITING LAUNCH_FAILED POWER_UP_NODE RECONFIG_FAIL REQUEUED REQUEUE_FED REQUEUE_HOLD RESIZING RESV_DEL_HOLD REVOKED
		SIGNALING SPECIAL_EXIT STAGE_OUT STOPPED UPDATE_DB`) {
		if meaning := JobState(slurm.JobState(name)); strings.Contains(meaning.Text, name) || meaning.Level.Trouble() && meaning.Next == "" {
			t.Errorf("%s gives %+v", name, meaning)
		}
	}
}

func TestNodeConditions(t *testing.T) {
	for condition, says := range map[string]string{
		"GcmXidErrorsProblem": "Xid", "GcmSmiEccProblem": "memory errors", "GcmSmiDisconnectedProblem": "fewer GPUs", "GcmProcZombieProblem": "dead processes",
		"GcmDcgmiNvlinkStatusProblem": "NVLink", "GcmDcgmiDiagProblem": "DCGM", "NPDSmiEccProblem": "memory errors", "DiskPressure": "low on disk space",
	} {
		bad, good := NodeCondition(state.Condition{Type: condition, Status: corev1.ConditionTrue}), NodeCondition(state.Condition{Type: condition, Status: corev1.ConditionFalse})
		if !strings.Contains(bad.Text, says) || bad.Next == "" || !bad.Level.Trouble() || good.Level != Fine {
			t.Errorf("%s gives %+v, and else %+v", condition, bad, good)
		}
	}
	if meaning := NodeCondition(state.Condition{Type: "SlurmRunning", Status: corev1.ConditionTrue}); meaning.Level != Fine {
		t.Errorf("a node that SUNK reports as busy gives %+v", meaning)
	}
}

func TestAPodThatWasStoppedHasNotFailed(t *testing.T) {
	for asked, want := range map[int]string{99: "Stopped", 100: "Stopped", 101: "Stopped", 120: "Failed"} {
		pod := fixture.FailedPod("a", 100, 143, "Error")
		if pod.Terminating = fixture.At(asked); Pod(pod).Label != want || Pod(pod).Level.Trouble() != (want == "Failed") {
			t.Errorf("deleted at second %d, it is %+v", asked, Pod(pod))
		}
	}
}
