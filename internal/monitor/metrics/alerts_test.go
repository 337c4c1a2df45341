package metrics

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

const alertTests = "testdata/alerts_test.yaml"

func TestPromtoolPassesTheAlerts(t *testing.T) {
	for _, args := range [][]string{{"check", "rules", "alerts.yaml"}, {"test", "rules", alertTests}} {
		if output, err := exec.Command("promtool", args...).CombinedOutput(); err != nil {
			t.Errorf("promtool %s: %v\n%s", args, err, output)
		}
	}
}

func TestEveryAlertIsTestedBothWaysAndDocumented(t *testing.T) {
	type check struct {
		Alert    string     `json:"alertname"`
		Expected []struct{} `json:"exp_alerts"`
	}
	var file struct {
		Tests []struct {
			Checks []check `json:"alert_rule_test"`
		} `json:"tests"`
	}
	text, err := os.ReadFile(alertTests)
	if err != nil {
		t.Fatal(err)
	} else if err := yaml.Unmarshal(text, &file); err != nil {
		t.Fatal(err)
	}
	var checks []check
	for _, test := range file.Tests {
		checks = append(checks, test.Checks...)
	}
	docs, err := os.ReadFile("../../../docs/monitoring.md")
	alerts := regexp.MustCompile(`- alert: (\w+)`).FindAllStringSubmatch(Alerts, -1)
	if err != nil || len(alerts) == 0 {
		t.Fatalf("found %d alerts, %v", len(alerts), err)
	}
	for _, alert := range alerts {
		for _, fires := range []bool{true, false} {
			if !slices.ContainsFunc(checks, func(c check) bool { return c.Alert == alert[1] && len(c.Expected) > 0 == fires }) {
				t.Errorf("%s has no test in which its firing is %t", alert[1], fires)
			}
		}
		if !strings.Contains(string(docs), "`"+alert[1]+"`") {
			t.Errorf("the docs lack %s", alert[1])
		}
	}
}
