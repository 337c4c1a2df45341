package bench

import (
	"fmt"
	"os"
	"testing"
	"text/tabwriter"
)

// row is one line of the table. Its figures are in unit, and those that were not measured are 0.
type row struct {
	title, unit    string
	earlier, today float64
	// most is the target, and mostShare the share of release 0.1.0's figure that it stands for. least is a multiple of that figure.
	most, mostShare, least float64
}

// BenchmarkTargets prints the table of what users wait for, and of what a cluster costs them while it runs.
func BenchmarkTargets(b *testing.B) {
	var rows []row
	for _, measure := range []struct {
		name string
		rows func(*testing.B) []row
	}{
		{"floor", floorRows}, {"start", startRows}, {"kubeadm", kubeadmRows}, {"spare", spareRows}, {"idle", idleRows},
		{"large", largeRows}, {"clone", cloneRows}, {"image", imageRows}, {"tunnel", tunnelRows},
	} {
		b.Run(measure.name, func(b *testing.B) {
			b.ReportMetric(0, "ns/op")
			rows = append(rows, measure.rows(b)...)
		})
	}
	fmt.Println("Release 0.1.0 runs as root. Today's runs as an ordinary user, but for the rows about machines.")
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "MEASURE\tUNIT\t0.1.0\tTODAY\tRATIO\tTARGET\tMET")
	for _, r := range rows {
		ratio := 0.0
		if r.earlier > 0 {
			ratio = r.today / r.earlier
		}
		target, met := r.verdict()
		fmt.Fprintf(table, "%s\t%s\t%s\t%.3g\t%s\t%s\t%s\n", r.title, r.unit, figure(r.earlier), r.today, figure(ratio), target, met)
	}
	if err := table.Flush(); err != nil {
		b.Error(err)
	}
}

func figure(value float64) string {
	if value == 0 {
		return "-"
	}
	return fmt.Sprintf("%.3g", value)
}

func (r row) verdict() (target, met string) {
	var holds bool
	switch {
	case r.least > 0:
		target, holds = fmt.Sprintf("a ratio of %g", r.least), r.today >= r.least*r.earlier
	case r.mostShare > 0:
		target, holds = fmt.Sprintf("%g, and a ratio of %.2f", r.most, r.mostShare), r.today <= min(r.most, r.mostShare*r.earlier)
	case r.most > 0:
		target, holds = fmt.Sprint(r.most), r.today <= r.most
	default:
		return "-", "-"
	}
	if holds {
		return target, "yes"
	}
	return target, "no"
}

// per gives a row in another unit, of which one is so many of the present one.
func (r row) per(unit string, size float64) row {
	r.unit, r.earlier, r.today = unit, r.earlier/size, r.today/size
	return r
}

func (r row) target(most, mostShare float64) row {
	r.most, r.mostShare = most, mostShare
	return r
}
