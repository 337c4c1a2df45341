package e2e

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"raftup.dev/raftup/internal/monitor/history"
	"raftup.dev/raftup/internal/monitor/row"
	"raftup.dev/raftup/internal/monitor/slurm"
	"raftup.dev/raftup/internal/monitor/why"
	"raftup.dev/raftup/test/harness"
)

var keptHistory = flag.String("keep-history", "", "copy the history that the dashboard shows to this `FILE`")

const (
	sunkAnnotation = "slurm.coreweave.com/job-id"
	slinkyLabel    = "scheduler.slinky.slurm.net/slurm-jobid"
	// analystID is the user who runs `sudo raftup create --monitor`.
	analystID = 65534
	// untilReleased is a job that fails when the test says so, as a job does when its pod dies.
	untilReleased = `until [ -e "release-$SLURM_JOB_ID" ]; do sleep 0.5; done; exit 1`
)

// A lost node is noticed sooner, and so is a full emptyDir.
const impatientCluster = `apiVersion: raftup.dev/v1
kind: Cluster
workers: 2
monitor: true
nodeDefaults:
  kubeletArgs: [--volume-stats-agg-period=2s]
kubernetes:
  controllerManagerArgs: [--node-monitor-grace-period=30s]
`

// slurmLab is a cluster beside a Slurm that has the same workers.
type slurmLab struct {
	*harness.Cluster
	slurm *harness.Slurm
}

func newSlurmLab(t *testing.T) slurmLab {
	lab := slurmLab{slurm: harness.StartSlurm(t, false, "worker-1", "worker-2", "spare")}
	dir, err := os.MkdirTemp(harness.Scratch(), "analyst-")
	harness.Must(t, err)
	config := filepath.Join(dir, "cluster.yaml")
	harness.Must(t, errors.Join(os.Chown(dir, analystID, analystID), os.WriteFile(config, []byte(impatientCluster), 0o644)))
	name := harness.NewName(t)
	create := lab.slurm.Use(harness.Command("create", "--name", name, "--config", config, "--kubeconfig", filepath.Join(dir, "kubeconfig")))
	create.Env = append(create.Env, fmt.Sprint("SUDO_UID=", analystID), fmt.Sprint("SUDO_GID=", analystID))
	harness.Run(create).OK(t)
	lab.Cluster = harness.Attach(t, name)
	return lab
}

// startJob submits a job to a node, and describes a pod there that carries its id.
func (l slurmLab) startJob(t *testing.T, name, node, script string) (string, *corev1.Pod) {
	id := l.slurm.Submit(t, untilReleased, "--job-name", name, "--nodelist", node)
	l.slurm.AwaitJob(t, id, "RUNNING")
	pod := harness.Pod("default", name+"-0", node, script)
	pod.Spec.RestartPolicy, pod.Annotations = corev1.RestartPolicyNever, map[string]string{sunkAnnotation: id}
	return id, pod
}

func (l slurmLab) failJob(t *testing.T, id string) {
	harness.Must(t, os.WriteFile(filepath.Join(l.slurm.Dir, "release-"+id), nil, 0o600))
	l.slurm.AwaitJob(t, id, "FAILED")
}

// asUser runs raftup without root, through a descriptor, since the repository may be closed to others.
func (l slurmLab) asUser(t *testing.T, id uint32, args ...string) harness.Result {
	executable, err := os.Open(harness.Executable())
	harness.Must(t, err)
	defer executable.Close()
	cmd := l.Command(args...)
	cmd.Path, cmd.Dir, cmd.ExtraFiles = "/proc/self/fd/3", "/", []*os.File{executable}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: id, Gid: id}}
	return harness.Run(cmd)
}

func (l slurmLab) awaitWhy(t *testing.T, kind, id string, cause why.Cause, phrase string) (answer why.Answer) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("why %s %s to say %s", kind, id, cause), func() error {
		result := l.asUser(t, analystID, "why", kind, id, "-o", "json")
		if result.Code != 0 {
			return result.Err()
		}
		if answer = harness.DecodeJSON[why.Answer](t, result); answer.Cause != cause || !strings.Contains(answer.Summary, phrase) {
			return fmt.Errorf("want %q, but %s", phrase, l.Raftup("why", kind, id))
		}
		return nil
	})
	return answer
}

func TestWhyNamesEachCauseAsRoot(t *testing.T) {
	t.Parallel()
	lab := newSlurmLab(t)
	lostJob, lostPod := lab.startJob(t, "pretrain", "worker-2", harness.Idle)
	lab.RunPod(t, lostPod)
	lab.Raftup("node", "stop", "worker-2").OK(t)

	oomJob, oomPod := lab.startJob(t, "finetune", "worker-1", "tail /dev/zero")
	oomPod.Spec.Containers[0].Resources.Limits = corev1.ResourceList{"memory": resource.MustParse("32Mi")}
	evictedJob, evictedPod := lab.startJob(t, "tokenize", "worker-1", "head -c 4000000 /dev/zero >/scratch/data; "+harness.Idle)
	evictedPod.Spec.Volumes = []corev1.Volume{{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{SizeLimit: new(resource.MustParse("1Mi"))}}}}
	evictedPod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "scratch", MountPath: "/scratch"}}
	drainedJob, drainedPod := lab.startJob(t, "evaluate", "worker-1", harness.Idle)
	drainedPod.Annotations, drainedPod.Labels[slinkyLabel] = nil, drainedJob
	for _, pod := range []*corev1.Pod{oomPod, evictedPod, drainedPod} {
		lab.CreatePod(t, pod)
	}
	lab.Apply("default", "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: checkpoints}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}").OK(t)
	lab.AwaitPod(t, oomPod, harness.Ended)
	lab.failJob(t, oomJob)
	lab.AwaitPod(t, evictedPod, harness.Ended)
	lab.failJob(t, evictedJob)
	lab.AwaitPod(t, drainedPod, harness.Ready)
	lab.slurm.Run("scontrol", "update", "nodename=worker-1,spare", "state=drain", "reason=fan <GPU3> failed").OK(t)
	lab.awaitWhy(t, "node", "worker-1", why.SlurmDrain, "is draining in Slurm (fan <GPU3> failed), so do not remove it yet: it still runs job "+drainedJob)
	lab.awaitWhy(t, "node", "worker-2", why.NodeLost, "stopped responding")

	rows := monitorRows(t, harness.Run(lab.slurm.Use(lab.Command("monitor", "--once", "--heterogeneous-cluster-v1", "-l", "app="+oomPod.Name))).OK(t))
	if pod := rows[0].Pod; rows[0].DerivedCluster != lab.Name+".gpu" || pod.SlurmJobID != oomJob || pod.SlurmJobState != "FAILED" || pod.SlurmUser != "root" || pod.TerminationReason != "OOMKilled" {
		t.Errorf("the row of %s is %+v in %s", oomPod.Name, pod, rows[0].DerivedCluster)
	}
	if !slices.ContainsFunc(rows, func(r row.Payload) bool {
		return r.NodeCondition != nil && r.NodeCondition.SlurmNodeState == "draining"
	}) {
		t.Error("no row shows the draining node")
	}
	lab.checkDashboard(t, oomJob)

	lab.slurm.Run("scontrol", "update", "nodename=worker-2", "state=down", "reason=unreachable").OK(t)
	lab.slurm.Run("scancel", drainedJob).OK(t)
	lab.awaitWhy(t, "job", drainedJob, why.Cancelled, "was cancelled")
	lab.Kubectl("delete", "pods", "--all", "--force", "--grace-period=0").OK(t)
	lab.awaitWhy(t, "node", "worker-1", why.SlurmDrain, "is drained in Slurm")
	lab.awaitWhy(t, "job", oomJob, why.OOMKilled, "failed because its container main was OOM-killed on worker-1")
	lab.awaitWhy(t, "job", evictedJob, why.Evicted, "failed because its pod default/tokenize-0 was evicted from worker-1")
	lab.awaitWhy(t, "job", lostJob, why.NodeLost, "was requeued because its node worker-2 stopped responding")
	lab.awaitWhy(t, "job", drainedJob, why.Cancelled, "was cancelled")
	lab.awaitWhy(t, "pod", lostPod.Name, why.NodeLost, "ended because")
	lab.awaitWhy(t, "pod", evictedPod.Name, why.Evicted, "exceeds the limit")
	harness.Must(t, harness.Contains(lab.Raftup("why", "job", oomJob).OK(t), "container main exited with code 137 (OOMKilled)"))

	lab.asUser(t, analystID-1, "why", "job", oomJob).Fails(t, "private to the user")
	lab.Raftup("stop").OK(t)
	lab.awaitWhy(t, "pod", oomPod.Name, why.OOMKilled, "OOM-killed")
}

func (l slurmLab) checkDashboard(t *testing.T, failedJob string) {
	dashboard := harness.StartBackground(t, l.Command("dashboard"))
	harness.Eventually(t, "the dashboard's address", func() error { return harness.Contains(dashboard.Printed(), "\n") })
	address := strings.TrimSpace(dashboard.Printed())
	if *keptHistory != "" {
		reader, err := history.OpenReader(t.Context(), history.InCluster(l.Folder.ReadableDir()))
		harness.Must(t, err)
		harness.Must(t, errors.Join(reader.CopyTo(t.Context(), *keptHistory), reader.Close()))
	}
	for query, wanted := range map[string][]string{
		"":                  {"stopped responding", "fan &lt;GPU3&gt; failed"},
		"?list=nodes":       {"Slurm still sends jobs to a node that is not ready", ">Draining<", ">Drained<", ">Lost<"},
		"?list=volumes":     {"checkpoints"},
		"?job=" + failedJob: {`class="verdict">job ` + failedJob + " failed because", "finetune-0"},
	} {
		page, err := fetchPage(address+query, harness.Patience)
		harness.Must(t, err)
		for _, want := range wanted {
			harness.Must(t, harness.Contains(page, want))
		}
	}
}

func TestSlurmCommandsReadRealSlurmAsRoot(t *testing.T) {
	lab := harness.StartSlurm(t, true, "gpu08", "gpu09", "gpu10")
	t.Setenv("SLURM_CONF", lab.Config())
	t.Setenv("SQUEUE_USERS", "nobody")
	const oddName = "a|b;c\n9|9|RUNNING|é \x1b[31m"
	began := time.Now()
	lab.Submit(t, "exit 137")
	failed := lab.Submit(t, "exit 3", "--job-name", oddName, "--nodes=3")
	wide := lab.Submit(t, "sleep 600", "--job-name", oddName, "--nodes=3")
	array := lab.Submit(t, "sleep 600", "--array=1-9:2%1")
	mixed := lab.Submit(t, "sleep 600", "--ntasks=1", ":", "--ntasks=1")
	commands := slurm.Commands{Timeout: harness.Patience}
	nodes := []string{"gpu08", "gpu09", "gpu10"}
	holds := func(listing slurm.Listing[*slurm.Job], id string, check func(*slurm.Job) bool) error {
		if len(listing.BadLines) == 0 && slices.ContainsFunc(listing.Items, func(job *slurm.Job) bool { return job.Is(id) && check(job) }) {
			return nil
		}
		return errors.Join(append(listing.BadLines, fmt.Errorf("job %s is not as expected: %s", id, lab.Run("scontrol", "show", "job", id)))...)
	}
	hasFailed := func(job *slurm.Job) bool {
		return job.State == slurm.Failed && job.ExitCode == 3 && job.Name == oddName && slices.Equal(job.Nodes, nodes) && !job.Ended.Before(began.Truncate(time.Second))
	}
	isRunning := func(job *slurm.Job) bool {
		return job.State == slurm.Running && job.User == "root" && job.Partition == "gpu"
	}
	harness.Eventually(t, "squeue", func() error {
		jobs, err := commands.Jobs(t.Context())
		return errors.Join(err, holds(jobs, failed, hasFailed), holds(jobs, wide, isRunning), holds(jobs, array+"_1", isRunning), holds(jobs, mixed+"+1", isRunning),
			holds(jobs, array+"_7", func(job *slurm.Job) bool { return job.State == slurm.Pending }))
	})
	harness.Eventually(t, "sacct", func() error {
		jobs, err := commands.EndedJobs(t.Context(), began, time.Now())
		return errors.Join(err, holds(jobs, failed, hasFailed))
	})
	checkRequeuedTask(t, lab, array+"_1")
	checkLedger(t, lab)
	lab.Run("scontrol", "update", "nodename=gpu09", "state=drain", "reason=fan | 2").OK(t)
	listing, err := commands.Nodes(t.Context())
	harness.Must(t, errors.Join(append(listing.BadLines, err)...))
	got := listing.Items[1]
	want := &slurm.Node{Name: "gpu09", State: slurm.Draining, Flags: got.Flags, Partitions: []string{"gpu"}, Reason: "fan | 2", ReasonUser: "root", ReasonTime: got.ReasonTime}
	if len(listing.Items) != len(nodes) || !reflect.DeepEqual(got, want) || got.ReasonTime.IsZero() {
		t.Errorf("sinfo gave %d nodes, and %+v", len(listing.Items), got)
	}
}

func checkRequeuedTask(t *testing.T, lab *harness.Slurm, task string) {
	lab.Run("scontrol", "requeue", task).OK(t)
	harness.Eventually(t, task+" to be pending, apart from the others", func() error {
		jobs, err := slurm.Commands{Timeout: harness.Patience}.Jobs(t.Context())
		if err == nil && !slices.ContainsFunc(jobs.Items, func(job *slurm.Job) bool { return job.ID == task && job.State == slurm.Pending && job.Requeues == 1 }) {
			return errors.New(lab.Run("squeue").String())
		}
		return err
	})
}

// checkLedger catches up on two days as an ordinary user, whom MaxQueryTimeRange holds to less.
func checkLedger(t *testing.T, lab *harness.Slurm) {
	sacct, err := exec.LookPath("sacct")
	harness.Must(t, err)
	wrappers := t.TempDir()
	wrapper := fmt.Sprintf("#!/bin/sh\nexec setpriv --reuid %d --regid %[1]d --clear-groups %s \"$@\"\n", analystID, sacct)
	harness.Must(t, errors.Join(os.WriteFile(wrappers+"/sacct", []byte(wrapper), 0o755), os.Chmod(lab.Dir, 0o755), os.Chmod(lab.Config(), 0o644)))
	t.Setenv("PATH", wrappers+":"+os.Getenv("PATH"))
	commands, stopped := slurm.Commands{Timeout: harness.Patience}, time.Now().Add(-48*time.Hour)
	if _, err := commands.EndedJobs(t.Context(), stopped, time.Now()); !errors.Is(err, slurm.ErrTooWide) {
		t.Errorf("two days at once gave %v", err)
	}
	ledger := slurm.NewLedger(commands.EndedJobs, stopped)
	harness.Eventually(t, "the job that exited with 137, and the requeued run", func() error {
		runs, err := ledger.Read(t.Context())
		harness.Must(t, errors.Join(append(runs.BadLines, err)...))
		if !slices.ContainsFunc(runs.Items, func(job *slurm.Job) bool { return job.ExitCode == 137 || job.ExitCode == 137-128 && job.ExitCodeFolded }) ||
			!slices.ContainsFunc(runs.Items, func(job *slurm.Job) bool { return job.State == slurm.Requeued && !job.Ended.IsZero() }) {
			return fmt.Errorf("it has got to %s, with %d runs", ledger.Through, len(runs.Items))
		}
		return nil
	})
}
