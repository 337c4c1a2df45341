package vitals

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"
)

const formatOne = `{"formatVersion":1,"measured":"2026-03-02T14:00:00Z","disks":[{"path":"/var/lib/kubelet","usedBytes":500,"limitBytes":1000}],
	"etcd":{"usedBytes":100,"limitBytes":2000},"certificatesExpire":"2026-03-30T00:00:00Z"}`

func TestOnlyAKnownFormatIsRead(t *testing.T) {
	report := Parse(formatOne)
	if report == nil || report.Disks[0] != (Disk{"/var/lib/kubelet", Room{500, 1000}}) || report.Etcd != (Room{100, 2000}) || report.CertificatesExpire.Day() != 30 {
		t.Errorf("read %+v", report)
	}
	for _, text := range []string{"", "null", formatOne[:50], `{"formatVersion":2}`, `{"formatVersion":1,"disks":[{}` + strings.Repeat(",{}", MaxDisks) + "]}"} {
		if report := Parse(text); report != nil {
			t.Errorf("%q gave %+v", text, report)
		}
	}
}

func TestOnlyNewsIsWritten(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*Report)
		want   bool
	}{
		"a little later":       {func(r *Report) { r.Measured = r.Measured.Add(4 * time.Minute) }, false},
		"five minutes later":   {func(r *Report) { r.Measured = r.Measured.Add(5 * time.Minute) }, true},
		"the clock went back":  {func(r *Report) { r.Measured = r.Measured.Add(-time.Hour) }, true},
		"a little more disk":   {func(r *Report) { r.Disks[0].UsedBytes += 10 }, false},
		"much more disk":       {func(r *Report) { r.Disks[0].UsedBytes += 11 }, true},
		"a larger disk":        {func(r *Report) { r.Disks[0].LimitBytes *= 2 }, true},
		"a disk is gone":       {func(r *Report) { r.Disks = nil }, true},
		"etcd was tidied":      {func(r *Report) { r.Etcd.UsedBytes = 50 }, true},
		"etcd does not answer": {func(r *Report) { r.Etcd = Room{} }, true},
		"new certificates":     {func(r *Report) { r.CertificatesExpire = r.CertificatesExpire.AddDate(0, 0, 15) }, true},
	} {
		later := Parse(formatOne)
		if test.change(later); later.Outdates(Parse(formatOne)) != test.want {
			t.Errorf("%s: want %t", name, test.want)
		}
	}
}

func TestDisksAreThoseOfDF(t *testing.T) {
	dir := t.TempDir()
	disks := MeasureDisks(dir+"/missing", dir, t.TempDir())
	output, err := exec.Command("df", "--block-size=1", "--output=used,avail", dir).Output()
	if err != nil {
		t.Fatal(err)
	}
	var used, free int64
	_, figures, _ := strings.Cut(string(output), "\n")
	if _, err := fmt.Sscan(figures, &used, &free); err != nil || len(disks) != 1 || disks[0].Path != dir || !disks[0].near(Room{used, used + free}) {
		t.Errorf("measured %+v, while df says %s (%v)", disks, output, err)
	}
}
