package operator

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Options are the operator's settings.
type Options struct {
	// Namespace and ServiceName say where the API server finds the webhook.
	Namespace   string
	ServiceName string
	// PodName identifies this replica in leader election. With it, a restarted
	// container takes its own lease back at once.
	PodName string
	// DisableCRDMaintenance leaves the CRD's spec to someone else.
	DisableCRDMaintenance bool
	CertificateLifetime   time.Duration
	WebhookAddress        string
	MetricsAddress        string
}

// DefaultOptions returns the settings that have a default.
func DefaultOptions() Options {
	return Options{CertificateLifetime: 365 * 24 * time.Hour, WebhookAddress: ":8443", MetricsAddress: ":8080"}
}

// minCertificateLifetime leaves several checks between rotation and expiry.
const minCertificateLifetime = 10 * time.Minute

// Validate names every setting that is missing or wrong.
func (o Options) Validate() error {
	problems := []error{
		checkName(o.Namespace, "OPERATOR_NAMESPACE", "--operator-namespace", "the namespace that the operator runs in"),
		checkName(o.ServiceName, "OPERATOR_SERVICE_NAME", "--operator-service-name", "the name of the Service in front of the operator"),
	}
	if o.CertificateLifetime < minCertificateLifetime {
		problems = append(problems, fmt.Errorf("--certificate-lifetime is %s: it must be at least %s", o.CertificateLifetime, minCertificateLifetime))
	}
	return errors.Join(problems...)
}

func checkName(value, variable, flag, meaning string) error {
	if value == "" {
		return fmt.Errorf("%s is not set: set it, or %s, to %s", variable, flag, meaning)
	}
	if problems := validation.IsDNS1123Label(value); len(problems) > 0 {
		return fmt.Errorf("%s (%s) is %q: %s", variable, flag, value, strings.Join(problems, "; "))
	}
	return nil
}

func (o Options) secretName() string { return o.ServiceName + "-certificates" }
